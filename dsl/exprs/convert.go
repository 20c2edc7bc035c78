package exprs

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/dataflow/dataflow/engine/event"
)

func init() {
	functions["cast"] = function{"cast(value, type)", 2, 2, []int{1}, anyType, bindCast}
	functions["flatten_keys"] = function{"flatten_keys(object, delimiter)", 2, 2, []int{1}, anyType, always(nilToNil(flattenKeys))}
}

type conversion func(*event.Arena, event.Value) (event.Value, error)

// bindCast binds cast(value, type), which turns any number, string or bool into another.
func bindCast(c *compilation, args []ast.Node) call {
	conversionTo := prepared(c, args, 1, conversionNamed)
	return nilToNil(func(arena *event.Arena, value, name, _ event.Value) (event.Value, error) {
		convert, err := conversionTo(name)
		if err != nil {
			return event.Value{}, err
		}
		if !value.IsNumber() && value.Type != event.String && value.Type != event.Bool {
			return event.Value{}, fmt.Errorf("cast takes a number, a string or a bool, not %s", value.Type)
		}
		return convert(arena, value)
	})
}

func conversionNamed(name string) (conversion, error) {
	integers, floats := []string{"int8", "int16", "int32", "int64"}, []string{"float32", "float64"}
	switch {
	case slices.Contains(integers, name):
		return castToInt(8 << slices.Index(integers, name)), nil
	case slices.Contains(floats, name):
		return castToFloat(32 << slices.Index(floats, name)), nil
	case name == "bool":
		return castToBool, nil
	case name == "string":
		return castToString, nil
	}
	return nil, fmt.Errorf("`%s` is not one of int8, int16, int32, int64, float32, float64, bool and string", name)
}

func castToInt(bits int) conversion {
	return func(arena *event.Arena, value event.Value) (event.Value, error) {
		text := string(numeric(value).Text(arena))
		if value.Type == event.Float {
			text = strconv.FormatFloat(math.Trunc(value.Float()), 'f', 0, 64)
		}
		n, err := strconv.ParseInt(text, 10, bits)
		if err != nil {
			return event.Value{}, fmt.Errorf("cannot cast the %s to int%d: %w", value.Type, bits, errors.Unwrap(err))
		}
		return event.IntValue(n), nil
	}
}

func castToFloat(bits int) conversion {
	return func(arena *event.Arena, value event.Value) (event.Value, error) {
		f, err := strconv.ParseFloat(strings.TrimSpace(string(numeric(value).Text(arena))), bits)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return event.Value{}, fmt.Errorf("cannot cast the %s to float%d", value.Type, bits)
		}
		// Going through its shortest digits keeps a float32's 0.1 from becoming 0.10000000149.
		f, err = strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, bits), 64)
		return event.FloatValue(f), err
	}
}

// numeric makes a bool 1 or 0.
func numeric(value event.Value) event.Value {
	switch {
	case value.Bool():
		return event.IntValue(1)
	case value.Type == event.Bool:
		return event.IntValue(0)
	}
	return value
}

func castToString(arena *event.Arena, value event.Value) (event.Value, error) {
	if value.Type == event.Float {
		// However it was spelt, 2.50 is 2.5 and 1e0 is 1.0.
		return event.TextValue(event.AppendFloat(nil, value.Float())), nil
	}
	return event.TextValue(value.Text(arena)), nil
}

func castToBool(_ *event.Arena, value event.Value) (event.Value, error) {
	if value.Type == event.String {
		return event.BoolValue(strings.EqualFold(event.Borrow(value.Bytes()), "true")), nil
	}
	return event.BoolValue(math.Abs(numeric(value).Float()) >= 1), nil
}

// maxFlattened bounds what flatten_keys makes, since it repeats a name for each member below it.
const maxFlattened = 64 << 20

// flattenKeys lifts the members of nested objects to the top, under their joined names.
func flattenKeys(arena *event.Arena, object, delimiter, _ event.Value) (event.Value, error) {
	if object.Type != event.Object {
		return event.Value{}, fmt.Errorf("flatten_keys takes an object, not %s", object.Type)
	}
	flat := appendFlat(append(arena.Alloc(2*len(object.Bytes())), '{'), object.Bytes(), nil, delimiter.Text(arena))
	if len(flat) > maxFlattened {
		return event.Value{}, errors.New("flatten_keys would make more than 64MiB")
	}
	return event.ValueOf(append(flat, '}'), nil), nil
}

func appendFlat(flat, object, prefix, delimiter []byte) []byte {
	for member := range event.Members(object) {
		switch name := append(prefix, member.Name()...); { //nolint:gocritic // prefix is a stack, whose top each member reuses
		case len(flat) > maxFlattened:
			return flat
		case event.IsObject(member.Value):
			flat = appendFlat(flat, member.Value, append(name, delimiter...), delimiter)
		default:
			flat = append(event.AppendKey(event.AppendComma(flat), event.Borrow(name)), member.Value...)
		}
	}
	return flat
}
