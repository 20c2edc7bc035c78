package protobuf

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// keptOccurrences is the most scratch space that outlives a record.
const keptOccurrences = 1 << 14

// NewDecoder returns what appends a record as JSON, for one goroutine.
func (m *Message) NewDecoder() func(dst, data []byte) ([]byte, error) {
	var d decoder
	return func(dst, data []byte) ([]byte, error) {
		d.data, d.limit = data, len(dst)+transcode.Limit(len(data))
		d.slots, d.occurrences = d.slots[:0], append(d.occurrences[:0], occurrence{})
		dst, err := d.message(dst, m.root, payload(0, len(data)), 0, 1)
		if d.data = nil; cap(d.occurrences) > keptOccurrences {
			d.occurrences = nil
		}
		return dst, err
	}
}

type decoder struct {
	data  []byte
	limit int
	// Both are stacks, which hold the messages that are open. The first occurrence
	// is a zero value, which stands for any field that is absent.
	slots       []slot
	occurrences []occurrence
}

func (d *decoder) message(dst []byte, p *plan, value uint64, rest int32, depth int) ([]byte, error) {
	if depth > transcode.MaxDepth {
		return dst, transcode.ErrTooDeep
	}
	slots, occurrences := len(d.slots), len(d.occurrences)
	frame, err := d.open(p, value, rest)
	switch {
	case err != nil:
	case p.form == objectForm:
		dst, err = d.object(dst, p, frame, depth)
	default:
		dst, err = d.wellKnown(dst, p, frame, depth)
	}
	d.slots, d.occurrences = d.slots[:slots], d.occurrences[:occurrences]
	if err == nil && len(dst) > d.limit {
		err = transcode.ErrTooLarge
	}
	return dst, err
}

func (d *decoder) object(dst []byte, p *plan, frame []slot, depth int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := range p.fields {
		f := &p.fields[i]
		if dst, err = d.field(append(dst, f.key...), f, frame[i].first, depth); err != nil {
			return dst, transcode.In(f.name, err)
		}
	}
	return append(dst, '}'), nil
}

func (d *decoder) field(dst []byte, f *field, first int32, depth int) ([]byte, error) {
	switch {
	case first == 0:
		return append(dst, f.absent...), nil
	case !f.repeated:
		return d.value(dst, f, d.occurrences[first].value, d.occurrences[first].next, depth)
	case f.isMap():
		dst, err := d.elements(append(dst, '{'), f, first, depth)
		return append(dst, '}'), err
	default:
		dst, err := d.elements(append(dst, '['), f, first, depth+1)
		return append(dst, ']'), err
	}
}

func (d *decoder) elements(dst []byte, f *field, next int32, depth int) (_ []byte, err error) {
	for next != 0 && err == nil {
		switch o := d.occurrences[next]; {
		case len(dst) > d.limit:
			err = transcode.ErrTooLarge
		case o.packed:
			dst, err = d.packed(dst, f, d.bytesOf(o.value))
		case f.isMap():
			dst, err = d.entry(event.AppendComma(dst), f.message, o.value, depth+1)
		default:
			dst, err = d.value(event.AppendComma(dst), f, o.value, 0, depth)
		}
		next = d.occurrences[next].next
	}
	return dst, err
}

func (d *decoder) packed(dst []byte, f *field, data []byte) ([]byte, error) {
	for at := 0; at < len(data); {
		bits, end, err := consume(data, at, f.number, f.wire)
		if err != nil {
			return dst, err
		}
		if dst, at = f.appendNumber(event.AppendComma(dst), bits), end; len(dst) > d.limit {
			return dst, transcode.ErrTooLarge
		}
	}
	return dst, nil
}

// entry appends one member of a map. Its key and value default to zero.
func (d *decoder) entry(dst []byte, p *plan, value uint64, depth int) ([]byte, error) {
	slots, occurrences := len(d.slots), len(d.occurrences)
	frame, err := d.open(p, value, 0)
	if err != nil {
		return dst, err
	}
	key, bits := &p.fields[0], d.occurrences[frame[0].first].value
	if key.kind == protoreflect.StringKind {
		dst = event.AppendString(dst, d.bytesOf(bits))
	} else {
		dst = append(key.appendNumber(append(dst, '"'), bits), '"')
	}
	o := d.occurrences[frame[1].first]
	dst, err = d.value(append(dst, ':'), &p.fields[1], o.value, o.next, depth)
	d.slots, d.occurrences = d.slots[:slots], d.occurrences[:occurrences]
	return dst, err
}

func (d *decoder) value(dst []byte, f *field, value uint64, rest int32, depth int) ([]byte, error) {
	switch f.kind {
	case protoreflect.StringKind:
		return event.AppendString(dst, d.bytesOf(value)), nil
	case protoreflect.BytesKind:
		return transcode.AppendBase64(dst, d.bytesOf(value)), nil
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return d.message(dst, f.message, value, rest, depth+1)
	default:
		return f.appendNumber(dst, value), nil
	}
}

func (f *field) appendNumber(dst []byte, bits uint64) []byte {
	switch f.kind {
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, bits != 0)
	case protoreflect.EnumKind:
		if symbol := f.symbols[int32(bits)]; symbol != nil {
			return append(dst, symbol...)
		}
		return strconv.AppendInt(dst, int64(int32(bits)), 10)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return strconv.AppendInt(dst, int64(int32(bits)), 10)
	case protoreflect.Sint32Kind:
		return strconv.AppendInt(dst, protowire.DecodeZigZag(bits&math.MaxUint32), 10)
	case protoreflect.Sint64Kind:
		return strconv.AppendInt(dst, protowire.DecodeZigZag(bits), 10)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return strconv.AppendUint(dst, bits&math.MaxUint32, 10)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return strconv.AppendUint(dst, bits, 10)
	case protoreflect.FloatKind:
		return transcode.AppendFloat32(dst, math.Float32frombits(uint32(bits)))
	case protoreflect.DoubleKind:
		return event.AppendFloat(dst, math.Float64frombits(bits))
	default:
		return strconv.AppendInt(dst, int64(bits), 10)
	}
}
