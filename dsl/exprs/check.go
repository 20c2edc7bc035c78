package exprs

import (
	"reflect"
	"sync"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/conf"
	exprtypes "github.com/expr-lang/expr/types"

	"github.com/dataflow/dataflow/dsl/types"
)

// The tables in the base config are only read, so every config can share them.
var baseConfig = sync.OnceValue(func() *conf.Config {
	config := conf.CreateNew()
	for name, f := range functions {
		config.Functions[name] = &builtin.Function{Name: name, Validate: f.validate}
	}
	return config
})

func newConfig() *conf.Config {
	base := baseConfig()
	return &conf.Config{ShortCircuit: true, MaxNodes: base.MaxNodes, Functions: base.Functions, Builtins: base.Builtins}
}

// check has the library check the expression against the types of its fields.
func (c *compilation) check() bool {
	env := exprtypes.Map{}
	for name, v := range c.variables {
		env[name] = checkedType(v.typ, true)
	}
	config := newConfig()
	config.WithEnv(env)
	_, err := checker.Check(c.tree, config)
	if err != nil {
		c.report(err)
	}
	return err == nil
}

func checkedType(t *types.Type, outermost bool) exprtypes.Type {
	switch t.Kind {
	case types.StringKind:
		return exprtypes.String
	case types.IntKind:
		return exprtypes.Int
	case types.FloatKind:
		return exprtypes.Float64
	case types.BoolKind:
		return exprtypes.Bool
	case types.TimeKind:
		// Inside a list or object that is taken whole, a time stays a string.
		if outermost {
			return exprtypes.TypeOf(time.Time{})
		}
		return exprtypes.String
	case types.ListKind:
		return exprtypes.Array(checkedType(t.Elem, false))
	case types.ObjectKind:
		fields := exprtypes.Map{}
		for _, f := range t.Fields {
			fields[f.Name] = checkedType(f.Type, false)
		}
		if t.Elem != nil {
			fields[exprtypes.Extra] = exprtypes.Any
		}
		return fields
	default:
		return exprtypes.Any
	}
}

// typeOf is the type of a checked node. The library's own answer is enough for
// scalars; where a value passes through whole, ours keeps its fields.
func (c *compilation) typeOf(node ast.Node) *types.Type {
	if v := c.variableOf(node); v != nil {
		return v.typ
	}
	if branches := branchesOf(node); branches != nil {
		return types.Unify(c.typeOf(branches[0]), c.typeOf(branches[1]))
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return types.Nil
	case *ast.ArrayNode:
		elem := types.Nil
		for _, item := range n.Nodes {
			elem = types.Unify(elem, c.typeOf(item))
		}
		return types.ListOf(storable(elem))
	case *ast.MapNode:
		object := types.Object()
		for _, pair := range n.Pairs {
			key, ok := stringConstant(pair.(*ast.PairNode).Key)
			if !ok {
				return types.MapOf(types.Any)
			}
			object = object.With([]string{key}, storable(c.typeOf(pair.(*ast.PairNode).Value)))
		}
		return object
	case *ast.MemberNode:
		if list := c.typeOf(n.Node); list.Kind == types.ListKind && list.Elem.Kind != types.TimeKind {
			return list.Elem
		}
	}
	return fromGoType(node.Type())
}

func storable(t *types.Type) *types.Type {
	if t.Kind == types.NilKind {
		return types.Any
	}
	return t
}

func fromGoType(t reflect.Type) *types.Type {
	switch t {
	case reflect.TypeFor[string]():
		return types.String
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		return types.Int
	case reflect.TypeFor[float64]():
		return types.Float
	case reflect.TypeFor[bool]():
		return types.Bool
	case reflect.TypeFor[time.Time]():
		return types.Time
	}
	switch t.Kind() {
	case reflect.Slice:
		return types.ListOf(fromGoType(t.Elem()))
	case reflect.Map:
		return types.MapOf(types.Any)
	default:
		return types.Any
	}
}
