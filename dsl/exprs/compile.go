package exprs

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// compilation is the work on one expression.
type compilation struct {
	Scope
	span dsl.Span
	text string
	tree *parser.Tree
	// variables are the paths in the tree, by the identifier that replaced each.
	variables map[string]*variable
	// calls are the tree's calls of our own functions.
	calls      map[*ast.CallNode]call
	usesSecret bool
	failed     bool
}

var variableInExpression = regexp.MustCompile(`\$\{([A-Z][A-Z0-9_]+)(:-[^}]*)?\}`)

func (s Scope) compile(span dsl.Span) *Expr {
	c := &compilation{
		Scope: s, span: span, text: span.Node.Text[span.From:span.To],
		variables: map[string]*variable{}, calls: map[*ast.CallNode]call{},
	}
	if !c.parse() {
		return broken()
	}
	c.resolveFields()
	walk(&c.tree.Node, c.bindCall)
	if c.failed || !c.check() {
		return broken()
	}
	e := c.describe()
	if e.constant != nil {
		return e
	}
	e.quick = c.lower(c.tree.Node)
	var err error
	if e.general, err = c.compileForVM(); err != nil {
		c.report(err)
		return broken()
	}
	return e
}

func (c *compilation) parse() bool {
	if match := variableInExpression.FindStringSubmatchIndex(c.text); match != nil {
		c.Doc.Report(dsl.Error, c.bytes(match[0], match[1]), "${…} is not expanded inside an expression").
			Hint("write env(%q)", c.text[match[2]:match[3]])
		return false
	}
	if strings.TrimSpace(c.text) == "" {
		c.Doc.Report(dsl.Error, c.span, "the expression is empty")
		return false
	}
	var err error
	if c.tree, err = parser.ParseWithConfig(c.text, newConfig()); err != nil {
		c.report(err)
	}
	return err == nil
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// walk visits children before their parents.
func walk(root *ast.Node, visit func(*ast.Node)) { ast.Walk(root, visitor(visit)) }

func (c *compilation) bytes(from, to int) dsl.Span {
	return dsl.Span{Node: c.span.Node, From: c.span.From + from, To: c.span.From + to}
}

// at turns the library's offsets, which count characters, into a span.
func (c *compilation) at(location file.Location) dsl.Span {
	runes := []rune(c.text)
	offset := func(i int) int { return len(string(runes[:min(max(i, 0), len(runes))])) }
	return c.bytes(offset(location.From), offset(max(location.To, location.From+1)))
}

func (c *compilation) errorf(node ast.Node, format string, args ...any) *dsl.Diagnostic {
	c.failed = true
	return c.Doc.Report(dsl.Error, c.at(node.Location()), format, args...)
}

// report words an error from the library for people who write pipelines.
func (c *compilation) report(err error) {
	span, message := c.span, err.Error()
	if located, ok := errors.AsType[*file.Error](err); ok {
		span, message = c.at(located.Location), located.Message
	}
	message, hint := reword(message, c.span.Node.Text[span.From:c.span.To])
	if problem := c.Doc.Report(dsl.Error, span, "%s", message); hint != "" {
		problem.Hint("%s", hint)
	}
}

// bindCall folds a call whose value is known now, and prepares any other.
func (c *compilation) bindCall(node *ast.Node) {
	if builtin, ok := (*node).(*ast.BuiltinNode); ok {
		c.tryConstantCall(builtin)
	}
	called, ok := (*node).(*ast.CallNode)
	if !ok {
		return
	}
	callee, ok := called.Callee.(*ast.IdentifierNode)
	if !ok {
		return
	}
	switch name := callee.Value; name {
	case "env", "secret", "hostname":
		ast.Patch(node, c.fold(name, called))
	default:
		if f, ok := functions[name]; !ok {
			c.errorf(callee, "unknown function `%s`", name).Suggest(name, FunctionNames())
		} else if n := len(called.Arguments); n < f.least || n > f.most {
			c.errorf(callee, "wrong number of arguments to `%s`", name).Hint("write %s", f.usage)
		} else {
			c.calls[called] = f.bind(c, called.Arguments)
		}
	}
}

// tryConstantCall reports a duration, date or zone that is written wrong.
func (c *compilation) tryConstantCall(called *ast.BuiltinNode) {
	varies := func(arg ast.Node) bool { _, constant := stringConstant(arg); return !constant }
	if !slices.Contains([]string{"duration", "date", "timezone"}, called.Name) || len(called.Arguments) == 0 || slices.ContainsFunc(called.Arguments, varies) {
		return
	}
	_, err := expr.Eval(called.String(), nil)
	if failure, ok := errors.AsType[*file.Error](err); ok {
		c.errorf(called.Arguments[0], "%s", strings.TrimPrefix(failure.Message, "time: "))
	}
}

// fold reads the environment once, at compile time, so that no event can choose
// what is read.
func (c *compilation) fold(name string, called *ast.CallNode) ast.Node {
	args := called.Arguments
	if name == "hostname" {
		host, err := os.Hostname()
		if err != nil {
			c.errorf(called.Callee, "cannot tell the host's name: %v", err)
		} else if len(args) > 0 {
			c.errorf(called.Callee, "`hostname` takes no arguments")
		}
		return &ast.StringNode{Value: host}
	}
	key, ok := "", len(args) == 1 || name == "env" && len(args) == 2
	if ok {
		key, ok = stringConstant(args[0])
	}
	if !ok {
		c.errorf(called.Callee, "`%s` takes a name in quotes", name).Hint(`write env("NAME", "default") or secret("NAME")`)
		return &ast.NilNode{}
	}
	if name == "secret" {
		value, _ := c.Doc.Require(c.at(args[0].Location()), key)
		c.Doc.Secrets.Add(value)
		c.usesSecret = true
		return &ast.StringNode{Value: value}
	}
	value, set := c.Doc.LookupEnv(key)
	switch {
	case value == "" && len(args) == 2:
		return args[1]
	case !set:
		// It is a string where it is set, so it must not be checked as nil.
		return &ast.ConstantNode{}
	}
	return &ast.StringNode{Value: value}
}

func stringConstant(node ast.Node) (string, bool) {
	if s, ok := node.(*ast.StringNode); ok {
		return s.Value, true
	}
	return "", false
}

func constantOf(node ast.Node) (event.Value, bool) {
	switch n := node.(type) {
	case *ast.NilNode, *ast.ConstantNode:
		return event.Value{}, true
	case *ast.BoolNode:
		return event.BoolValue(n.Value), true
	case *ast.IntegerNode:
		return event.IntValue(int64(n.Value)), true
	case *ast.FloatNode:
		return event.FloatValue(n.Value), true
	case *ast.StringNode:
		return event.StringValue(n.Value), true
	}
	return event.Value{}, false
}

// describe gathers what is known about the expression without running it.
func (c *compilation) describe() *Expr {
	e := &Expr{Type: c.typeOf(c.tree.Node)}
	if value, ok := constantOf(c.tree.Node); ok && !value.IsNil() {
		e = constantExpr(value)
	}
	walk(&c.tree.Node, func(node *ast.Node) {
		if value, ok := constantOf(*node); ok && !value.IsNil() {
			e.fixed = append(e.fixed, value.Text(nil))
		} else if v := c.variableOf(*node); v != nil {
			e.reads = append(e.reads, v.path)
		}
	})
	if v := c.variableOf(c.tree.Node); v != nil {
		e.field = v.field
	}
	e.secrets = c.secretsOf(c.tree.Node, event.Path{})
	if c.usesSecret {
		e.secrets = event.Mask{{}}
	}
	return e
}

// secretsOf lists the secret parts of a node's value, which lies at a path. A
// value that is copied keeps its secrets in place; one that is computed from a
// secret is secret as a whole, unless it is a mere bool.
func (c *compilation) secretsOf(node ast.Node, at event.Path) (secrets event.Mask) {
	if v := c.variableOf(node); v != nil {
		return c.Port.Secrets.Moved(v.path, at)
	}
	if branches := branchesOf(node); branches != nil {
		return c.secretsOf(branches[0], at).With(c.secretsOf(branches[1], at)...)
	}
	walk(&node, func(part *ast.Node) {
		if v := c.variableOf(*part); v != nil && c.Port.Secrets.Touches(v.path) && c.typeOf(node) != types.Bool {
			secrets = event.Mask{at}
		}
	})
	return secrets
}

// branchesOf returns the two values between which a node chooses, if it does.
func branchesOf(node ast.Node) []ast.Node {
	switch n := node.(type) {
	case *ast.ConditionalNode:
		return []ast.Node{n.Exp1, n.Exp2}
	case *ast.BinaryNode:
		if n.Operator == "??" {
			return []ast.Node{n.Left, n.Right}
		}
	}
	return nil
}
