package exprs

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// variable is a path that an expression reads.
type variable struct {
	path      event.Path
	locations []file.Location // of each key
	field     *event.Field
	typ       *types.Type
}

// read gives the value the type that was declared for it, where JSON has no
// spelling of its own for that.
func (v *variable) read(view *event.View) event.Value {
	switch value := view.Get(v.field); v.typ.Kind {
	case types.FloatKind:
		return value.AsFloat()
	case types.TimeKind:
		return value.AsTime()
	default:
		return value
	}
}

func (c *compilation) variableOf(node ast.Node) *variable {
	if identifier, ok := node.(*ast.IdentifierNode); ok {
		return c.variables[identifier.Value]
	}
	return nil
}

// resolveFields replaces each longest run of names, such as http.status, with
// one identifier, so that only that value is picked from the event.
func (c *compilation) resolveFields() {
	notFields := c.boundNames()
	replace := func(node *ast.Node, v *variable) {
		// No expression can spell this name.
		name := "·" + strconv.Itoa(len(c.variables))
		c.variables[name] = v
		ast.Patch(node, &ast.IdentifierNode{Value: name})
	}
	walk(&c.tree.Node, func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.IdentifierNode:
			switch {
			case notFields[n] || c.variableOf(n) != nil:
			case n.Value == "$event" || n.Value == "$meta":
				replace(node, &variable{path: event.Path{Meta: n.Value == "$meta"}})
			case n.Value == "null": // as JSON and YAML spell it
				ast.Patch(node, &ast.NilNode{})
			case n.Value[0] == '$':
				problem := c.errorf(n, "unknown name `%s`", n.Value)
				if meant, ok := dsl.Closest(n.Value, []string{"$event", "$meta"}); ok {
					problem.Hint("did you mean `%s`?", meant)
				}
				problem.Hint("a field is a bare name, and a variable is env(%q)", variableMeant(n.Value))
			case literals[n.Value] != "" && !slices.Contains(c.Port.Body.Names(), n.Value):
				c.errorf(n, "`%s` would name a field", n.Value).Hint("write `%s`, or $event[%q] for the field", literals[n.Value], n.Value)
			default:
				replace(node, &variable{path: event.BodyPath(n.Value), locations: []file.Location{n.Location()}})
			}
		case *ast.MemberNode:
			if key, ok := stringConstant(n.Property); ok && !n.Method && c.variableOf(n.Node) != nil {
				parent := c.variableOf(n.Node)
				replace(node, &variable{path: parent.path.Child(key), locations: append(slices.Clip(parent.locations), n.Property.Location())})
			}
		case *ast.BinaryNode:
			c.checkUnquoted(n)
		case *ast.ChainNode:
			// Every member access allows nil, so `?.` adds nothing.
			*node = n.Node
		}
	})

	used := map[string]*variable{}
	walk(&c.tree.Node, func(node *ast.Node) {
		if v := c.variableOf(*node); v != nil && v.field == nil {
			v.field = c.Index.Field(v.path)
			v.typ = c.typeAt(v.path, func(depth int) dsl.Span { return c.at(v.locations[depth]) })
			used[(*node).(*ast.IdentifierNode).Value] = v
		}
	})
	c.variables = used
}

// variableMeant names the variable behind a shell's $NAME, or expr's own $env.
func variableMeant(written string) string {
	if written == "$env" {
		return "NAME"
	}
	return written[1:]
}

var looksLikeWord = regexp.MustCompile(`^[A-Z]{2,}$`)

// checkUnquoted catches level == ERROR, which with no schema would just never hold.
func (c *compilation) checkUnquoted(n *ast.BinaryNode) {
	left, right := c.variableOf(n.Left), c.variableOf(n.Right)
	if n.Operator != "==" && n.Operator != "!=" || left == nil || right == nil {
		return
	}
	word := right.path.String()
	at := c.at(n.Right.Location())
	if !looksLikeWord.MatchString(word) || c.span.Node.Text[at.From:at.To] != word || slices.Contains(c.Port.Body.Names(), word) {
		return
	}
	if c.Port.At(right.path) != nil {
		c.Doc.Report(dsl.Warning, at, "`%s` names a field, not a string", word).Hint("write %q for the string, or $event.%[1]s for the field", word)
		return
	}
	c.errorf(n.Right, "unknown field `%s`", word).Hint("a string goes in quotes: %q", word)
	n.Right = &ast.StringNode{Value: word}
}

// boundNames finds the identifiers that name a function or a `let` variable.
func (c *compilation) boundNames() map[*ast.IdentifierNode]bool {
	bound := map[*ast.IdentifierNode]bool{}
	walk(&c.tree.Node, func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.CallNode:
			if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
				bound[callee] = true
			}
		case *ast.VariableDeclaratorNode:
			walk(&n.Expr, func(inner *ast.Node) {
				if use, ok := (*inner).(*ast.IdentifierNode); ok && use.Value == n.Name {
					bound[use] = true
				}
			})
		}
	})
	return bound
}
