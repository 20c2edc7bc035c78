package exprs

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/dataflow/dataflow/dsl/regex"
	"github.com/dataflow/dataflow/engine/event"
)

// The operations here mirror the library's for the types that they name.

var unaryOperators = map[string]operation{
	"!": negate, "not": negate,
	"-": func(_ *event.Arena, a, _, _ event.Value) event.Value {
		switch a.Type {
		case event.Int:
			return event.IntValue(-a.Int())
		case event.Float:
			return event.FloatValue(-a.Float())
		default:
			return askVM
		}
	},
}

func negate(_ *event.Arena, a, _, _ event.Value) event.Value {
	if a.Type > event.Bool {
		return askVM
	}
	return event.BoolValue(!a.Bool())
}

var binaryOperators = map[string]operation{
	"==": func(_ *event.Arena, a, b, _ event.Value) event.Value { return equal(a, b) },
	"!=": func(_ *event.Arena, a, b, _ event.Value) event.Value { return negate(nil, equal(a, b), a, b) },
	"<":  ordering(func(order int) bool { return order < 0 }),
	">":  ordering(func(order int) bool { return order > 0 }),
	"<=": ordering(func(order int) bool { return order <= 0 }),
	">=": ordering(func(order int) bool { return order >= 0 }),
	"in": quickIn,

	"contains":   textTest(bytes.Contains),
	"startsWith": textTest(bytes.HasPrefix),
	"endsWith":   textTest(bytes.HasSuffix),

	"+": add, "-": exactOperators["-"].quick, "*": exactOperators["*"].quick, "/": divide, "%": remainder,
}

// compare orders two scalars of the same sort.
func compare(a, b event.Value) (order int, ok bool) {
	switch {
	case a.Type == b.Type && (a.Type == event.Int || a.Type == event.Time):
		return cmp.Compare(a.Int(), b.Int()), true
	case a.Type == event.String && b.Type == event.String:
		return bytes.Compare(a.Bytes(), b.Bytes()), true
	case a.IsNumber() && b.IsNumber():
		return cmp.Compare(a.Float(), b.Float()), !math.IsNaN(a.Float()) && !math.IsNaN(b.Float())
	default:
		return 0, false
	}
}

func equal(a, b event.Value) event.Value {
	if order, ok := compare(a, b); ok {
		return event.BoolValue(order == 0)
	}
	if a.Type == b.Type && a.Type > event.Bool {
		return askVM
	}
	return event.BoolValue(a.Type == b.Type && a.Bool() == b.Bool())
}

func ordering(holds func(order int) bool) operation {
	return func(_ *event.Arena, a, b, _ event.Value) event.Value {
		if order, ok := compare(a, b); ok || a.IsNil() || b.IsNil() {
			return event.BoolValue(ok && holds(order))
		}
		return askVM
	}
}

func inConstants(choices []event.Value) operation {
	texts := map[string]bool{}
	for _, choice := range choices {
		if choice.Type == event.String {
			texts[string(choice.Bytes())] = true
		}
	}
	return func(_ *event.Arena, a, _, _ event.Value) event.Value {
		if a.Type == event.String {
			return event.BoolValue(texts[string(a.Bytes())])
		}
		for _, choice := range choices {
			if same := equal(a, choice); same.Type == unsure || same.Bool() {
				return same
			}
		}
		return event.BoolValue(false)
	}
}

func quickIn(arena *event.Arena, a, b, _ event.Value) event.Value {
	switch b.Type {
	case event.Object:
		return event.BoolValue(a.Type == event.String && event.Lookup(b.Bytes(), event.Borrow(a.Bytes())) != nil)
	case event.List:
		for element := range event.Elements(b.Bytes()) {
			if same := equal(a, event.ValueOf(element, arena)); same.Type == unsure || same.Bool() {
				return same
			}
		}
	case event.Nil:
	default:
		return askVM
	}
	return event.BoolValue(false)
}

func textTest(test func(a, b []byte) bool) operation {
	return func(_ *event.Arena, a, b, _ event.Value) event.Value {
		switch {
		case a.Type == event.String && b.Type == event.String:
			return event.BoolValue(test(a.Bytes(), b.Bytes()))
		case a.IsNil() || b.IsNil():
			return event.BoolValue(false)
		default:
			return askVM
		}
	}
}

func matching(pattern string) operation {
	compiled, err := regex.Compile(pattern)
	if err != nil {
		return nil
	}
	test := textTest(func(text, _ []byte) bool { return compiled.Match(text) })
	return func(arena *event.Arena, a, _, _ event.Value) event.Value {
		return test(arena, a, event.StringValue(pattern), event.Value{})
	}
}

func quickMember(arena *event.Arena, from, key, _ event.Value) event.Value {
	switch {
	case from.Type == event.Object && key.Type == event.String:
		return event.ValueOf(event.Lookup(from.Bytes(), event.Borrow(key.Bytes())), arena)
	case from.Type == event.List && key.Type == event.Int && key.Int() >= 0:
		skip := key.Int()
		for element := range event.Elements(from.Bytes()) {
			if skip--; skip < 0 {
				return event.ValueOf(element, arena)
			}
		}
	case from.Type == event.List || from.Type == event.Time:
		return askVM
	}
	return event.Value{}
}

// quickBuiltins never see a nil first argument.
var quickBuiltins = map[string]struct {
	arguments int
	operation operation
}{
	"lower":      {1, changeCase('A', 'Z')},
	"upper":      {1, changeCase('a', 'z')},
	"trim":       {1, textOperation(1, func(a, _, _ []byte) event.Value { return event.TextValue(bytes.TrimSpace(a)) })},
	"trimPrefix": {2, textOperation(2, func(a, b, _ []byte) event.Value { return event.TextValue(bytes.TrimPrefix(a, b)) })},
	"trimSuffix": {2, textOperation(2, func(a, b, _ []byte) event.Value { return event.TextValue(bytes.TrimSuffix(a, b)) })},
	"hasPrefix":  {2, textOperation(2, func(a, b, _ []byte) event.Value { return event.BoolValue(bytes.HasPrefix(a, b)) })},
	"hasSuffix":  {2, textOperation(2, func(a, b, _ []byte) event.Value { return event.BoolValue(bytes.HasSuffix(a, b)) })},
	"indexOf":    {2, textOperation(2, func(a, b, _ []byte) event.Value { return event.IntValue(int64(bytes.Index(a, b))) })},
	"replace":    {3, textOperation(3, replace)},
	"split":      {2, split},
	"len":        {1, length},
	"int":        {1, toInt},
	"float":      {1, toFloat},
	"floor":      {1, rounding(math.Floor)},
	"ceil":       {1, rounding(math.Ceil)},
	"round":      {1, rounding(math.Round)},
}

func textOperation(arguments int, f func(a, b, c []byte) event.Value) operation {
	return func(_ *event.Arena, a, b, c event.Value) event.Value {
		if a.Type != event.String || arguments > 1 && b.Type != event.String || arguments > 2 && c.Type != event.String {
			return askVM
		}
		return f(a.Bytes(), b.Bytes(), c.Bytes())
	}
}

// replace leaves a result that may be huge to the VM, which has a budget.
func replace(text, old, with []byte) event.Value {
	if len(text)*(len(with)-len(old)) > memoryBudget(len(text)) {
		return askVM
	}
	return event.TextValue(bytes.ReplaceAll(text, old, with))
}

// changeCase flips the ASCII letters from first to last.
func changeCase(first, last byte) operation {
	return func(arena *event.Arena, a, _, _ event.Value) event.Value {
		if a.Type != event.String {
			return askVM
		}
		changed := arena.Alloc(len(a.Bytes()))
		for _, c := range a.Bytes() {
			if c >= utf8.RuneSelf {
				return askVM
			} else if first <= c && c <= last {
				c ^= 'a' - 'A'
			}
			changed = append(changed, c)
		}
		return event.TextValue(changed)
	}
}

func split(arena *event.Arena, a, b, _ event.Value) event.Value {
	if a.Type != event.String || b.Type != event.String || !utf8.Valid(a.Bytes()) {
		return askVM
	}
	list := append(arena.Alloc(2*len(a.Bytes())+16), '[')
	for part := range bytes.SplitSeq(a.Bytes(), b.Bytes()) {
		list = event.AppendString(event.AppendComma(list), part)
	}
	return event.ValueOf(append(list, ']'), nil)
}

func length(_ *event.Arena, a, _, _ event.Value) event.Value {
	var n int64
	switch a.Type {
	case event.String:
		n = int64(utf8.RuneCount(a.Bytes()))
	case event.List:
		for range event.Elements(a.Bytes()) {
			n++
		}
	default:
		return askVM
	}
	return event.IntValue(n)
}

func toInt(_ *event.Arena, a, _, _ event.Value) event.Value {
	switch {
	case a.Type == event.Int:
		return event.IntValue(a.Int())
	case a.Type == event.Float && math.Abs(a.Float()) < 1<<62:
		return event.IntValue(int64(a.Float()))
	case a.Type == event.String:
		if n, ok := event.ParseInt(a.Bytes()); ok {
			return event.IntValue(n)
		}
	}
	return askVM
}

func toFloat(_ *event.Arena, a, _, _ event.Value) event.Value {
	if a.IsNumber() {
		return event.FloatValue(a.Float())
	}
	if f, err := strconv.ParseFloat(event.Borrow(a.Bytes()), 64); err == nil {
		return event.FloatValue(f)
	}
	return askVM
}

func rounding(f func(float64) float64) operation {
	return func(_ *event.Arena, a, _, _ event.Value) event.Value {
		if !a.IsNumber() {
			return askVM
		}
		return event.FloatValue(f(a.Float()))
	}
}
