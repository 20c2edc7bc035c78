package protobuf

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// NewEncoder returns what appends valid JSON as a record, for one goroutine.
func (m *Message) NewEncoder() func(dst, json []byte, arena *event.Arena) ([]byte, error) {
	var e encoder
	return func(dst, json []byte, arena *event.Arena) ([]byte, error) {
		e.arena, e.members = arena, e.members[:0]
		return e.message(dst, json, m.root, 1)
	}
}

type encoder struct {
	arena   *event.Arena
	members transcode.Members
}

func (e *encoder) message(dst, raw []byte, p *plan, depth int) ([]byte, error) {
	if depth > transcode.MaxDepth {
		return dst, transcode.ErrTooDeep
	}
	if p.form != objectForm && p.form != entryForm {
		return e.wellKnown(dst, raw, p, depth)
	}
	values, err := e.members.Push(raw, &p.names)
	if err != nil {
		return dst, err
	}
	defer e.members.Pop(values)
	for i, value := range values {
		switch f := &p.fields[i]; {
		case !event.IsNull(value):
			if err = p.checkOneof(f, values[:i]); err == nil {
				dst, err = e.field(dst, value, f, depth)
			}
		case f.required:
			err = errors.New("it is missing, and the schema requires it")
		}
		if err != nil {
			return dst, transcode.In(p.fields[i].name, err)
		}
	}
	return dst, nil
}

func (p *plan) checkOneof(f *field, earlier [][]byte) error {
	for i := 0; f.oneof != 0 && i < len(earlier); i++ {
		if p.fields[i].oneof == f.oneof && !event.IsNull(earlier[i]) {
			return fmt.Errorf("it is in a oneof with %s, which is also set", p.fields[i].name)
		}
	}
	return nil
}

func (e *encoder) field(dst, raw []byte, f *field, depth int) ([]byte, error) {
	switch {
	case f.isMap():
		return e.entries(dst, raw, f, depth)
	case f.repeated:
		return e.elements(dst, raw, f, depth+1)
	}
	tagged := protowire.AppendTag(dst, f.number, f.wire)
	written, err := e.value(tagged, raw, f, depth)
	// The zero value of every type is all zero bytes, an empty string's length too.
	if f.implicit && !slices.ContainsFunc(written[len(tagged):], func(b byte) bool { return b != 0 }) {
		return written[:len(dst)], err
	}
	return written, err
}

func (e *encoder) elements(dst, raw []byte, f *field, depth int) (_ []byte, err error) {
	if !event.IsList(raw) {
		return dst, transcode.Mismatch("a list", raw)
	}
	start := 0
	for element := range event.Elements(raw) {
		if !f.packed {
			dst = protowire.AppendTag(dst, f.number, f.wire)
		} else if start == 0 {
			dst, start = openSized(protowire.AppendTag(dst, f.number, protowire.BytesType))
		}
		if dst, err = e.value(dst, element, f, depth); err != nil {
			return dst, err
		}
	}
	if start != 0 {
		dst = closeSized(dst, start)
	}
	return dst, nil
}

func (e *encoder) entries(dst, raw []byte, f *field, depth int) (_ []byte, err error) {
	if !event.IsObject(raw) {
		return dst, transcode.Mismatch("an object", raw)
	}
	key, value := &f.message.fields[0], &f.message.fields[1]
	for member := range event.Members(raw) {
		var start int
		name := member.Key
		if key.kind != protoreflect.StringKind {
			if name = member.Name(); event.Validate(name) != nil || len(event.TrimJSON(name)) != len(name) {
				name = member.Key
			}
		}
		dst, start = openSized(protowire.AppendTag(dst, f.number, protowire.BytesType))
		if dst, err = e.tagged(dst, name, key, depth); err == nil {
			dst, err = e.tagged(dst, member.Value, value, depth+1)
		}
		if err != nil {
			return dst, transcode.In(string(member.Name()), err)
		}
		dst = closeSized(dst, start)
	}
	return dst, nil
}

// openSized leaves one byte for a length, which is enough for most.
func openSized(dst []byte) (_ []byte, start int) { return append(dst, 0), len(dst) + 1 }

func closeSized(dst []byte, start int) []byte {
	size := uint64(len(dst) - start)
	if size < 0x80 {
		dst[start-1] = byte(size)
		return dst
	}
	var room [10]byte
	return slices.Replace(dst, start-1, start, protowire.AppendVarint(room[:0], size)...)
}

func (e *encoder) tagged(dst, raw []byte, f *field, depth int) ([]byte, error) {
	return e.value(protowire.AppendTag(dst, f.number, f.wire), raw, f, depth)
}

func (e *encoder) value(dst, raw []byte, f *field, depth int) ([]byte, error) {
	switch f.kind {
	case protoreflect.StringKind:
		text, err := transcode.Text(raw, e.arena)
		return protowire.AppendBytes(dst, text), err
	case protoreflect.BytesKind:
		data, err := transcode.Binary(raw, e.arena)
		return protowire.AppendBytes(dst, data), err
	case protoreflect.MessageKind:
		dst, start := openSized(dst)
		dst, err := e.message(dst, raw, f.message, depth+1)
		return closeSized(dst, start), err
	case protoreflect.GroupKind:
		dst, err := e.message(dst, raw, f.message, depth+1)
		return protowire.AppendTag(dst, f.number, protowire.EndGroupType), err
	default:
		switch bits, err := e.bits(raw, f); f.wire {
		case protowire.Fixed32Type:
			return protowire.AppendFixed32(dst, uint32(bits)), err
		case protowire.Fixed64Type:
			return protowire.AppendFixed64(dst, bits), err
		default:
			return protowire.AppendVarint(dst, bits), err
		}
	}
}

func (e *encoder) bits(raw []byte, f *field) (uint64, error) {
	if f.kind == protoreflect.EnumKind && raw[0] == '"' {
		number, known := f.numbers[string(event.ValueOf(raw, e.arena).Bytes())]
		if !known {
			return 0, errors.New("the string is not a value of the schema's enum")
		}
		return uint64(number), nil
	}
	switch f.kind {
	case protoreflect.BoolKind:
		value, err := transcode.Bool(raw)
		return uint64(value), err
	case protoreflect.FloatKind:
		value, err := transcode.Float(raw, 32)
		return uint64(math.Float32bits(float32(value))), err
	case protoreflect.DoubleKind:
		value, err := transcode.Float(raw, 64)
		return math.Float64bits(value), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return transcode.Uint(raw, 32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return transcode.Uint(raw, 64)
	case protoreflect.Sint32Kind:
		value, err := transcode.Int(raw, 32)
		return protowire.EncodeZigZag(value), err
	case protoreflect.Sint64Kind:
		value, err := transcode.Int(raw, 64)
		return protowire.EncodeZigZag(value), err
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		value, err := transcode.Int(raw, 64)
		return uint64(value), err
	default:
		value, err := transcode.Int(raw, 32)
		return uint64(value), err
	}
}
