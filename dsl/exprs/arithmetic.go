package exprs

import (
	"errors"
	"math"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/dataflow/dataflow/engine/event"
)

var errOverflow = errors.New("the result does not fit in a 64-bit integer")

// exactOperator is arithmetic that refuses to wrap around, as the library's does.
type exactOperator struct {
	ints    func(a, b int64) (result int64, fits bool)
	floats  func(a, b float64) float64
	general func(a, b any) any
}

var exactOperators = map[string]exactOperator{
	"+": {
		func(a, b int64) (int64, bool) { return a + b, a+b > a == (b > 0) },
		func(a, b float64) float64 { return a + b }, runtime.Add,
	},
	"-": {
		func(a, b int64) (int64, bool) { return a - b, a-b < a == (b > 0) },
		func(a, b float64) float64 { return a - b }, runtime.Subtract,
	},
	"*": {
		func(a, b int64) (int64, bool) { return a * b, b == 0 || a*b/b == a && (b != -1 || a != math.MinInt64) },
		func(a, b float64) float64 { return a * b }, runtime.Multiply,
	},
}

func (o exactOperator) quick(_ *event.Arena, a, b, _ event.Value) event.Value {
	if a.Type == event.Int && b.Type == event.Int {
		if n, fits := o.ints(a.Int(), b.Int()); fits {
			return event.IntValue(n)
		}
	} else if a.IsNumber() && b.IsNumber() {
		return event.FloatValue(o.floats(a.Float(), b.Float()))
	}
	return askVM
}

func (o exactOperator) boxed(args ...any) (any, error) {
	a, isInt := args[0].(int)
	if b, both := args[1].(int); isInt && both {
		if _, fits := o.ints(int64(a), int64(b)); !fits {
			return nil, errOverflow
		}
	}
	return o.general(args[0], args[1]), nil
}

var addNumbers = exactOperators["+"].quick

func add(arena *event.Arena, a, b, c event.Value) event.Value {
	if a.Type == event.String && b.Type == event.String {
		return event.TextValue(append(append(arena.Alloc(len(a.Bytes())+len(b.Bytes())), a.Bytes()...), b.Bytes()...))
	}
	return addNumbers(arena, a, b, c)
}

func divide(_ *event.Arena, a, b, _ event.Value) event.Value {
	if !a.IsNumber() || !b.IsNumber() {
		return askVM
	}
	return event.FloatValue(a.Float() / b.Float())
}

func remainder(_ *event.Arena, a, b, _ event.Value) event.Value {
	if a.Type != event.Int || b.Type != event.Int || b.Int() == 0 {
		return askVM
	}
	return event.IntValue(a.Int() % b.Int())
}
