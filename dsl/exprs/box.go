package exprs

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/dataflow/dataflow/engine/event"
)

// boxer converts between event.Value and the VM's values. It remembers the JSON
// that each list and object came from: the VM never changes one, so one that
// comes back keeps its key order and its digits.
type boxer struct {
	arena     *event.Arena
	originals map[identity]origin
}

// origin is the JSON of a list or object, or the keys of one that an expression wrote.
type origin struct {
	raw  []byte
	keys []string
}

type identity struct {
	address unsafe.Pointer
	length  int
}

func identityOf(v reflect.Value) identity { return identity{v.UnsafePointer(), v.Len()} }

func (b *boxer) box(value event.Value) any {
	switch value.Type {
	case event.Bool:
		return value.Bool()
	case event.Int:
		return int(value.Int())
	case event.Float:
		return value.Float()
	case event.String:
		return event.Borrow(value.Bytes())
	case event.Time:
		return value.Time()
	case event.List:
		list := []any{}
		for element := range event.Elements(value.Bytes()) {
			list = append(list, b.box(event.ValueOf(element, b.arena)))
		}
		return b.remember(list, origin{raw: value.Bytes()})
	case event.Object:
		object := map[string]any{}
		for member := range event.Members(value.Bytes()) {
			object[event.Borrow(member.Name())] = b.box(event.ValueOf(member.Value, b.arena))
		}
		return b.remember(object, origin{raw: value.Bytes()})
	default:
		return nil
	}
}

func (b *boxer) remember(boxed any, from origin) any {
	if id := identityOf(reflect.ValueOf(boxed)); id.length > 0 {
		if b.originals == nil {
			b.originals = map[identity]origin{}
		}
		b.originals[id] = from
	}
	return boxed
}

func (b *boxer) unbox(boxed any) (event.Value, error) {
	switch v := boxed.(type) {
	case nil:
		return event.Value{}, nil
	case bool:
		return event.BoolValue(v), nil
	case string:
		return event.StringValue(v), nil
	case []byte:
		return event.TextValue(v), nil
	case time.Time:
		return event.TimeValue(v), nil
	case time.Duration, *time.Location:
		return event.StringValue(fmt.Sprint(v)), nil
	}
	switch v := reflect.ValueOf(boxed); {
	case v.CanInt():
		return event.IntValue(v.Int()), nil
	case v.CanUint():
		return event.IntValue(int64(v.Uint())), nil
	case v.CanFloat():
		return event.FloatValue(v.Float()), nil
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Map || v.Kind() == reflect.Array:
		raw, err := b.composite(v)
		return event.ValueOf(raw, nil), err
	default:
		return event.Value{}, fmt.Errorf("an event cannot hold a %T", boxed)
	}
}

func (b *boxer) composite(v reflect.Value) ([]byte, error) {
	var from origin
	if v.Kind() != reflect.Array {
		if from = b.originals[identityOf(v)]; from.raw != nil {
			return from.raw, nil
		}
	}
	var values []reflect.Value
	keys, brackets := from.keys, "{}"
	if keys != nil {
		for _, key := range keys {
			values = append(values, v.MapIndex(reflect.ValueOf(key)))
		}
	} else if v.Kind() == reflect.Map {
		name := func(key reflect.Value) string { return fmt.Sprint(key.Interface()) }
		sorted := v.MapKeys()
		slices.SortFunc(sorted, func(a, b reflect.Value) int { return strings.Compare(name(a), name(b)) })
		for _, key := range sorted {
			keys, values = append(keys, name(key)), append(values, v.MapIndex(key))
		}
	} else {
		brackets = "[]"
		for i := range v.Len() {
			values = append(values, v.Index(i))
		}
	}
	raw := append(b.arena.Alloc(256), brackets[0])
	for i, part := range values {
		value, err := b.unbox(part.Interface())
		if err != nil {
			return nil, err
		}
		if raw = event.AppendComma(raw); keys != nil {
			raw = event.AppendKey(raw, keys[i])
		}
		raw = value.AppendJSON(raw)
	}
	return append(raw, brackets[1]), nil
}
