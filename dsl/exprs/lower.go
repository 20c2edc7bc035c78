package exprs

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// lowered evaluates a node without boxing, or gives askVM.
type lowered func(*event.View) event.Value

// unsure is the type of askVM, the answer to anything unusual, errors included.
const unsure event.Type = 255

var askVM = event.Value{Type: unsure}

// lower returns nil if any part of the node has a shape that only the VM runs.
func (c *compilation) lower(node ast.Node) lowered {
	if value, ok := constantOf(node); ok {
		return func(*event.View) event.Value { return value }
	}
	if v := c.variableOf(node); v != nil {
		if field := v.field; v.typ.Kind != types.FloatKind && v.typ.Kind != types.TimeKind {
			return func(view *event.View) event.Value { return view.Get(field) }
		}
		return v.read
	}
	switch n := node.(type) {
	case *ast.UnaryNode:
		return c.lowerCall(unaryOperators[n.Operator], n.Node)
	case *ast.BinaryNode:
		return c.lowerBinary(n)
	case *ast.ConditionalNode:
		return c.lowerConditional(n)
	case *ast.MemberNode:
		if !n.Method {
			return c.lowerCall(quickMember, n.Node, n.Property)
		}
	case *ast.ArrayNode:
		return c.lowerComposite(n, "[]", nil, n.Nodes)
	case *ast.MapNode:
		return c.lowerMap(n)
	case *ast.BuiltinNode:
		if f, ok := quickBuiltins[n.Name]; ok && f.arguments == len(n.Arguments) {
			return c.lowerCall(func(arena *event.Arena, a, b, c event.Value) event.Value {
				if a.IsNil() {
					return a
				}
				return f.operation(arena, a, b, c)
			}, n.Arguments...)
		}
	case *ast.CallNode:
		if f := c.calls[n]; f != nil {
			return c.lowerCall(f.quick, n.Arguments...)
		}
	}
	return nil
}

func (c *compilation) lowerAll(nodes ...ast.Node) []lowered {
	all := make([]lowered, len(nodes))
	for i, node := range nodes {
		if all[i] = c.lower(node); all[i] == nil {
			return nil
		}
	}
	return all
}

// operation computes a value from up to three others, or gives askVM.
type operation func(arena *event.Arena, a, b, c event.Value) event.Value

func (f call) quick(arena *event.Arena, a, b, c event.Value) event.Value {
	if value, err := f(arena, a, b, c); err == nil {
		return value
	}
	return askVM
}

func (c *compilation) lowerCall(f operation, nodes ...ast.Node) lowered {
	args := c.lowerAll(nodes...)
	if f == nil || args == nil {
		return nil
	}
	second, onlyFirstVaries := event.Value{}, len(args) == 1
	if len(args) == 2 {
		second, onlyFirstVaries = constantOf(nodes[1])
	}
	if onlyFirstVaries {
		first := args[0]
		return func(v *event.View) event.Value {
			if value := first(v); value.Type != unsure {
				return f(v.Arena, value, second, event.Value{})
			}
			return askVM
		}
	}
	return func(v *event.View) event.Value {
		var values [maxArguments]event.Value
		for i, arg := range args {
			if values[i] = arg(v); values[i].Type == unsure {
				return askVM
			}
		}
		return f(v.Arena, values[0], values[1], values[2])
	}
}

func (c *compilation) lowerBinary(n *ast.BinaryNode) lowered {
	switch n.Operator {
	case "and", "&&", "or", "||", "??":
		return c.lowerShortCircuit(n)
	case "==", "!=":
		if text, ok := stringConstant(n.Right); ok {
			return equalsString(c.lower(n.Left), text, n.Operator == "==")
		}
	case "in":
		if choices := constantList(n.Right); choices != nil {
			return c.lowerCall(inConstants(choices), n.Left)
		}
	case "matches":
		if pattern, ok := stringConstant(n.Right); ok {
			return c.lowerCall(matching(pattern), n.Left)
		}
	}
	return c.lowerCall(binaryOperators[n.Operator], n.Left, n.Right)
}

// equalsString is the commonest condition of all.
func equalsString(left lowered, text string, want bool) lowered {
	if left == nil {
		return nil
	}
	return func(v *event.View) event.Value {
		value := left(v)
		if value.Type == unsure {
			return askVM
		}
		return event.BoolValue(want == (value.Type == event.String && string(value.Bytes()) == text))
	}
}

func constantList(node ast.Node) (values []event.Value) {
	if list, ok := node.(*ast.ArrayNode); ok {
		for _, item := range list.Nodes {
			value, ok := constantOf(item)
			if !ok {
				return nil
			}
			values = append(values, value)
		}
	}
	return values
}

func (c *compilation) lowerShortCircuit(n *ast.BinaryNode) lowered {
	sides := c.lowerAll(n.Left, n.Right)
	if sides == nil {
		return nil
	}
	left, right := sides[0], sides[1]
	if n.Operator == "??" {
		return func(v *event.View) event.Value {
			if value := left(v); !value.IsNil() {
				return value
			}
			return right(v)
		}
	}
	decisive := n.Operator == "or" || n.Operator == "||"
	return func(v *event.View) event.Value {
		value := left(v)
		if value.Type <= event.Bool && value.Bool() != decisive {
			value = right(v)
		}
		if value.Type > event.Bool {
			return askVM
		}
		return event.BoolValue(value.Bool())
	}
}

func (c *compilation) lowerConditional(n *ast.ConditionalNode) lowered {
	parts := c.lowerAll(n.Cond, n.Exp1, n.Exp2)
	if parts == nil {
		return nil
	}
	return func(v *event.View) event.Value {
		switch condition := parts[0](v); {
		case condition.Type > event.Bool:
			return askVM
		case condition.Bool():
			return parts[1](v)
		default:
			return parts[2](v)
		}
	}
}

func (c *compilation) lowerMap(n *ast.MapNode) lowered {
	var names []string
	var values []ast.Node
	for _, pair := range n.Pairs {
		name, ok := stringConstant(pair.(*ast.PairNode).Key)
		if !ok || slices.Contains(names, name) {
			return nil
		}
		names, values = append(names, name), append(values, pair.(*ast.PairNode).Value)
	}
	return c.lowerComposite(n, "{}", names, values)
}

func (c *compilation) lowerComposite(whole ast.Node, brackets string, names []string, nodes []ast.Node) lowered {
	parts := c.lowerAll(nodes...)
	// JSON would turn a time into a string before the rest of the expression saw it.
	holdsTime := slices.ContainsFunc(nodes, func(node ast.Node) bool { return c.typeOf(node).Kind == types.TimeKind })
	if parts == nil || holdsTime && whole != c.tree.Node {
		return nil
	}
	keys := make([][]byte, len(parts))
	for i, name := range names {
		keys[i] = event.AppendKey(nil, name)
	}
	return func(v *event.View) event.Value {
		raw := append(v.Arena.Alloc(64*len(parts)+2), brackets[0])
		for i, part := range parts {
			value := part(v)
			if value.Type == unsure {
				return askVM
			}
			raw = value.AppendJSON(append(event.AppendComma(raw), keys[i]...))
		}
		return event.ValueOf(append(raw, brackets[1]), nil)
	}
}
