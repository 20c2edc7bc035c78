package exprs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/dataflow/dataflow/engine/event"
)

// machineVariable passes the running machine to our own functions.
const machineVariable = "·machine"

// machine is the reusable state of one evaluation on the VM.
type machine struct {
	vm.VM
	boxer
	variables map[string]any
}

var machines = sync.Pool{New: func() any { return &machine{variables: map[string]any{}} }}

// compileForVM rewrites the tree so that the library gives nil our meaning, and
// compiles it with no types, since any declared field may be absent.
func (c *compilation) compileForVM() (func(*event.View) (event.Value, error), error) {
	r := rewriter{calls: c.calls, functions: map[string]*builtin.Function{}}
	walk(&c.tree.Node, r.rewrite)
	config := newConfig()
	config.Functions = r.functions
	config.WithEnv(map[string]any{})
	program, err := compiler.Compile(c.tree, config)
	variables, text, secret := c.variables, strings.Join(strings.Fields(c.text), " "), c.usesSecret
	for _, v := range variables {
		secret = secret || c.Port.Secrets.Touches(v.path)
	}

	return func(v *event.View) (event.Value, error) {
		m := machines.Get().(*machine)
		defer m.release()
		m.arena, m.variables[machineVariable] = v.Arena, m
		for name, variable := range variables {
			m.variables[name] = m.box(variable.read(v))
		}
		m.MemoryBudget = uint(memoryBudget(v.Size()))
		result, err := m.Run(program, m.variables)
		if located, ok := errors.AsType[*file.Error](err); ok {
			message, _ := reword(located.Message, "")
			if secret {
				// The message may quote a part of the secret, which masking would not know.
				message = "the expression failed on a secret"
			}
			return event.Value{}, fmt.Errorf("%s, in `%s`", message, text)
		} else if err != nil {
			return event.Value{}, err
		}
		return m.unbox(result)
	}, err
}

// memoryBudget is for runaway ranges, repeats and replacements, not for a large event.
func memoryBudget(inputBytes int) int { return 1<<20 + 8*inputBytes }

func (m *machine) release() {
	clear(m.variables)
	clear(m.originals)
	m.arena = nil
	machines.Put(m)
}

type rewriter struct {
	calls     map[*ast.CallNode]call
	functions map[string]*builtin.Function
	names     int
}

func (r *rewriter) newName() string {
	r.names++
	return "·f" + strconv.Itoa(r.names)
}

// callOf makes a node that calls f.
func (r *rewriter) callOf(f func(...any) (any, error), args ...ast.Node) ast.Node {
	name := r.newName()
	r.functions[name] = &builtin.Function{Name: name, Func: f}
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args}
}

// unlessNil makes node nil if the operand, which is a part of it, is nil.
func (r *rewriter) unlessNil(node, operand *ast.Node) {
	name, value := r.newName(), *operand
	*operand = &ast.IdentifierNode{Value: name}
	ast.Patch(node, &ast.VariableDeclaratorNode{Name: name, Value: value, Expr: &ast.ConditionalNode{
		Cond: &ast.BinaryNode{Operator: "==", Left: *operand, Right: &ast.NilNode{}},
		Exp1: &ast.NilNode{}, Exp2: *node,
	}})
}

var (
	orderings = map[string]func(a, b any) bool{
		"<": runtime.Less, ">": runtime.More, "<=": runtime.LessOrEqual, ">=": runtime.MoreOrEqual,
	}
	takesCondition = map[string]bool{
		"all": true, "none": true, "any": true, "one": true, "filter": true, "count": true,
		"find": true, "findIndex": true, "findLast": true, "findLastIndex": true,
	}
)

func (r *rewriter) rewrite(node *ast.Node) {
	(*node).SetNature(nature.Nature{})
	switch n := (*node).(type) {
	case *ast.ConstantNode:
		ast.Patch(node, &ast.NilNode{})
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			n.Node = r.callOf(truth, n.Node)
		}
	case *ast.ConditionalNode:
		n.Cond = r.callOf(truth, n.Cond)
	case *ast.BinaryNode:
		r.rewriteBinary(node, n)
	case *ast.MemberNode:
		if n.Optional = false; !n.Method {
			ast.Patch(node, r.callOf(member, n.Node, n.Property))
		}
	case *ast.SliceNode:
		from, to := cmp.Or[ast.Node](n.From, &ast.IntegerNode{}), cmp.Or[ast.Node](n.To, &ast.IntegerNode{Value: math.MaxInt})
		ast.Patch(node, r.callOf(slice, n.Node, from, to))
	case *ast.MapNode:
		args := []ast.Node{&ast.IdentifierNode{Value: machineVariable}}
		for _, pair := range n.Pairs {
			args = append(args, pair.(*ast.PairNode).Key, pair.(*ast.PairNode).Value)
		}
		ast.Patch(node, r.callOf(object, args...))
	case *ast.BuiltinNode:
		if len(n.Arguments) == 2 && takesCondition[n.Name] {
			if predicate, ok := n.Arguments[1].(*ast.PredicateNode); ok {
				predicate.Node = r.callOf(truth, predicate.Node)
			}
		}
		if len(n.Arguments) > 0 {
			r.unlessNil(node, &n.Arguments[0])
		}
	case *ast.CallNode:
		if f := r.calls[n]; f != nil {
			ast.Patch(node, r.callOf(f.boxed, append([]ast.Node{&ast.IdentifierNode{Value: machineVariable}}, n.Arguments...)...))
		} else if method, ok := n.Callee.(*ast.MemberNode); ok {
			r.unlessNil(node, &method.Node)
		}
	}
}

func (r *rewriter) rewriteBinary(node *ast.Node, n *ast.BinaryNode) {
	switch n.Operator {
	case "and", "&&", "or", "||":
		n.Left, n.Right = r.callOf(truth, n.Left), r.callOf(truth, n.Right)
	case "+", "-", "*":
		ast.Patch(node, r.callOf(exactOperators[n.Operator].boxed, n.Left, n.Right))
	case "in":
		ast.Patch(node, r.callOf(within, n.Left, n.Right))
	case "<", ">", "<=", ">=":
		ordered := orderings[n.Operator]
		ast.Patch(node, r.callOf(func(args ...any) (any, error) {
			return args[0] != nil && args[1] != nil && ordered(args[0], args[1]), nil
		}, n.Left, n.Right))
	}
}

func truth(args ...any) (any, error) {
	if _, ok := args[0].(bool); !ok && args[0] != nil {
		return nil, fmt.Errorf("a condition must be a bool, not %T", args[0])
	}
	return args[0] == true, nil
}

func within(args ...any) (any, error) {
	if object, ok := args[1].(map[string]any); ok {
		key, isString := args[0].(string)
		_, found := object[key]
		return isString && found, nil
	}
	return runtime.In(args[0], args[1]), nil
}

// member is nil wherever there is no such member.
func member(args ...any) (any, error) {
	name, byName := args[1].(string)
	switch from := args[0].(type) {
	case nil, bool, int, float64, string:
		return nil, nil
	case map[string]any:
		if !byName {
			return nil, nil
		}
		return from[name], nil
	case []any, []string, []int:
		i, byIndex := args[1].(int)
		if n := runtime.Len(from); !byIndex || i < -n || i >= n {
			return nil, nil
		}
	}
	return runtime.Fetch(args[0], args[1]), nil
}

// slice counts a string's bytes, as indexOf does, but never cuts a character in two.
func slice(args ...any) (any, error) {
	text, isString := args[0].(string)
	if args[0] == nil {
		return nil, nil
	} else if !isString {
		return runtime.Slice(args[0], args[1], args[2]), nil
	}
	boundary := func(position any) int {
		i := runtime.ToInt(position)
		if i < 0 {
			i = max(i+len(text), 0)
		}
		for i > 0 && i < len(text) && !utf8.RuneStart(text[i]) {
			i--
		}
		return i
	}
	return runtime.Slice(text, boundary(args[1]), boundary(args[2])), nil
}

// object makes a map that keeps its written order. It takes the machine, then keys and values in turn.
func object(args ...any) (any, error) {
	members, keys := map[string]any{}, []string{}
	for pair := range slices.Chunk(args[1:], 2) {
		key, ok := pair[0].(string)
		if !ok {
			return nil, fmt.Errorf("the key of an object must be a string, not %T", pair[0])
		}
		if _, repeated := members[key]; !repeated {
			keys = append(keys, key)
		}
		members[key] = pair[1]
	}
	return args[0].(*machine).remember(members, origin{keys: keys}), nil
}

// boxed calls the function from the VM. The first argument is the machine.
func (f call) boxed(args ...any) (any, error) {
	m := args[0].(*machine)
	var values [maxArguments]event.Value
	for i, arg := range args[1:] {
		var err error
		if values[i], err = m.unbox(arg); err != nil {
			return nil, err
		}
	}
	result, err := f(m.arena, values[0], values[1], values[2])
	return m.box(result), err
}
