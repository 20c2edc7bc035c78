package exprs

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/dataflow/dataflow/dsl/regex"
	"github.com/dataflow/dataflow/engine/event"
)

const maxArguments = 3

// call is one of our own functions at one place in an expression. It serves both
// the VM and lowered code. Arguments that were left out are nil.
type call func(arena *event.Arena, a, b, c event.Value) (event.Value, error)

// function adds a function to the language, or replaces one of the library's.
type function struct {
	usage       string
	least, most int
	// strings lists the arguments that must be strings.
	strings []int
	result  reflect.Type
	// bind does once whatever depends only on constant arguments.
	bind func(c *compilation, args []ast.Node) call
}

var (
	anyType    = reflect.TypeFor[any]()
	stringType = reflect.TypeFor[string]()
	timeType   = reflect.TypeFor[time.Time]()
)

var functions = map[string]function{
	"sha256":        {"sha256(value)", 1, 1, nil, stringType, always(nilToNil(hashText))},
	"regex_replace": {"regex_replace(text, pattern, replacement)", 3, 3, []int{0, 1, 2}, stringType, bindRegexReplace},
	"regex_extract": {"regex_extract(text, pattern[, group])", 2, 3, []int{1}, stringType, bindRegexExtract},
	"parse_time":    {"parse_time(value, layout[, zone])", 2, 3, []int{1, 2}, timeType, bindParseTime},
	"format_time":   {"format_time(time, layout[, zone])", 2, 3, []int{1, 2}, anyType, bindFormatTime},
	"url_shape":     {"url_shape(request[, patterns[, query_keys]])", 1, 3, nil, anyType, always(urlShape)},
	"values_at":     {"values_at(object, names)", 2, 2, nil, anyType, always(nilToNil(valuesAt))},
	"merge":         {"merge(object, overlay[, prefix])", 2, 3, []int{2}, anyType, always(nilToNil(mergeObjects))},
	"text_or_nil":   {"text_or_nil(value)", 1, 1, nil, anyType, always(textOrNil)},
	"list_or_nil":   {"list_or_nil(value)", 1, 1, nil, anyType, always(listOrNil)},
	"count_or_nil":  {"count_or_nil(value)", 1, 1, nil, anyType, always(countOrNil)},
	"fromJSON":      {"fromJSON(text)", 1, 1, []int{0}, anyType, always(nilToNil(fromJSON))},
	"toJSON":        {"toJSON(value)", 1, 1, nil, stringType, always(nilToNil(toJSON))},
	"string":        {"string(value)", 1, 1, nil, stringType, always(nilToNil(toString))},
	"type":          {"type(value)", 1, 1, nil, stringType, always(typeName)},
	"now":           {"now()", 0, 0, nil, timeType, bindNow},
}

// FunctionNames lists every function that an expression can call.
func FunctionNames() []string {
	names := slices.Concat(builtin.Names, slices.Collect(maps.Keys(functions)), []string{"env", "secret", "hostname"})
	slices.Sort(names)
	return slices.Compact(names)
}

func (f function) validate(args []reflect.Type) (reflect.Type, error) {
	for _, i := range f.strings {
		if i < len(args) && args[i] != nil && args[i] != anyType && args[i] != stringType {
			return anyType, fmt.Errorf("argument %d of %s must be a string, not %s", i+1, f.usage, args[i])
		}
	}
	return f.result, nil
}

func always(f call) func(*compilation, []ast.Node) call {
	return func(*compilation, []ast.Node) call { return f }
}

func nilToNil(f call) call {
	return func(arena *event.Arena, a, b, c event.Value) (event.Value, error) {
		if a.IsNil() {
			return a, nil
		}
		return f(arena, a, b, c)
	}
}

// prepared returns how to get what a string argument stands for, such as a
// compiled pattern. If the argument is a constant, that is done and checked now.
func prepared[T any](c *compilation, args []ast.Node, i int, prepare func(string) (T, error)) func(event.Value) (T, error) {
	text, constant := "", i >= len(args)
	if !constant {
		text, constant = stringConstant(args[i])
	}
	if !constant {
		return func(value event.Value) (T, error) { return prepare(string(value.Text(nil))) }
	}
	ready, err := prepare(text)
	if err != nil {
		c.errorf(args[i], "%v", err)
	}
	return func(event.Value) (T, error) { return ready, nil }
}

func hashText(arena *event.Arena, a, _, _ event.Value) (event.Value, error) {
	sum := sha256.Sum256(a.Text(arena))
	return event.TextValue(hex.AppendEncode(arena.Alloc(2*len(sum)), sum[:])), nil
}

func bindRegexReplace(c *compilation, args []ast.Node) call {
	patternOf := prepared(c, args, 1, regex.Compile)
	return nilToNil(func(arena *event.Arena, text, pattern, replacement event.Value) (event.Value, error) {
		if text.Type != event.String || pattern.Type != event.String || replacement.Type != event.String {
			return event.Value{}, fmt.Errorf("regex_replace takes strings, not %s, %s and %s", text.Type, pattern.Type, replacement.Type)
		}
		compiled, err := patternOf(pattern)
		if err != nil {
			return event.Value{}, err
		}
		size := len(text.Bytes()) + len(replacement.Bytes())
		replaced, err := compiled.AppendReplaced(arena.Alloc(size), text.Bytes(), replacement.Bytes(), memoryBudget(size))
		return event.TextValue(replaced), err
	})
}

func fromJSON(arena *event.Arena, a, _, _ event.Value) (event.Value, error) {
	if a.Type != event.String {
		return event.Value{}, fmt.Errorf("fromJSON takes a string, not %s", a.Type)
	}
	raw := event.ValidUTF8(event.TrimJSON(a.Bytes()))
	if err := event.Validate(raw); err != nil {
		return event.Value{}, err
	}
	return event.ValueOf(raw, arena), nil
}

func toJSON(arena *event.Arena, a, _, _ event.Value) (event.Value, error) {
	raw := a.JSON(arena)
	return event.TextValue(event.AppendCompact(arena.Alloc(len(raw)), raw)), nil
}

func toString(arena *event.Arena, a, _, _ event.Value) (event.Value, error) {
	return event.TextValue(a.Text(arena)), nil
}

// typeName uses the names that expr's own type() gives.
func typeName(_ *event.Arena, a, _, _ event.Value) (event.Value, error) {
	return event.StringValue([...]string{"nil", "bool", "int", "float", "string", "time.Time", "array", "map"}[a.Type]), nil
}

func bindNow(c *compilation, _ []ast.Node) call {
	now := c.Now
	return func(_ *event.Arena, _, _, _ event.Value) (event.Value, error) { return event.TimeValue(now()), nil }
}
