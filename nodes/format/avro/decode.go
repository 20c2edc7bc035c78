package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"uuid"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// NewDecoder returns what appends a datum as JSON. It must be the whole of data.
func (s *Schema) NewDecoder() func(dst, data []byte) ([]byte, error) { return s.appendJSON }

func (s *Schema) appendJSON(dst, data []byte) ([]byte, error) {
	d := decoder{data: data, limit: len(dst) + transcode.Limit(len(data))}
	dst, err := d.value(dst, s.root, 0)
	if rest := len(data) - d.at; err == nil && rest > 0 {
		err = fmt.Errorf("%d of its %d bytes remain after the datum, so the `framing` or the schema is wrong", rest, len(data))
	}
	return dst, err
}

type decoder struct {
	data  []byte
	at    int
	limit int
}

func (d *decoder) value(dst []byte, n *node, depth int) ([]byte, error) {
	switch n.kind {
	case nullKind:
		return append(dst, "null"...), nil
	case stringKind:
		text, err := d.sized()
		return event.AppendString(dst, text), err
	case intKind, timeKind:
		return d.integer(dst, n)
	case enumKind:
		i, err := d.index(len(n.symbols), "symbol")
		if err != nil {
			return dst, err
		}
		return append(dst, n.symbols[i]...), nil
	case unionKind:
		i, err := d.index(len(n.branches), "branch")
		if err != nil {
			return dst, err
		}
		return d.value(dst, n.branches[i], depth)
	case recordKind:
		return d.record(dst, n, depth+1)
	case arrayKind:
		dst, err := d.blocks(append(dst, '['), n, depth+1)
		return append(dst, ']'), err
	case mapKind:
		dst, err := d.blocks(append(dst, '{'), n, depth+1)
		return append(dst, '}'), err
	case boolKind, floatKind, doubleKind:
		return d.fixedWidth(dst, n.kind)
	default:
		return d.binary(dst, n)
	}
}

func (d *decoder) integer(dst []byte, n *node) ([]byte, error) {
	switch value, err := d.long(); {
	case err != nil:
		return dst, err
	case n.bits == 32 && int64(int32(value)) != value:
		return dst, errors.New("an int has more than 32 bits")
	case n.kind == timeKind:
		return n.clock.appendJSON(dst, value), nil
	default:
		return strconv.AppendInt(dst, value, 10), nil
	}
}

var widths = [...]int64{boolKind: 1, floatKind: 4, doubleKind: 8}

func (d *decoder) fixedWidth(dst []byte, k kind) ([]byte, error) {
	switch data, err := d.take(widths[k]); {
	case err != nil:
		return dst, err
	case k == doubleKind:
		return event.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(data))), nil
	case k == floatKind:
		return transcode.AppendFloat32(dst, math.Float32frombits(binary.LittleEndian.Uint32(data))), nil
	case data[0] > 1:
		return dst, errors.New("a boolean is neither 0 nor 1")
	default:
		return strconv.AppendBool(dst, data[0] == 1), nil
	}
}

func (d *decoder) binary(dst []byte, n *node) (_ []byte, err error) {
	var data []byte
	switch n.size {
	case withLength:
		data, err = d.sized()
	case toTheEnd:
		data, d.at = d.data[d.at:], len(d.data)
	default:
		data, err = d.take(int64(n.size))
	}
	switch {
	case err != nil:
		return dst, err
	case n.kind == decimalKind:
		return transcode.AppendDecimal(dst, data, n.scale)
	case n.kind == uuidKind:
		return event.AppendString(dst, event.BytesOf(uuid.UUID(data).String())), nil
	default:
		return transcode.AppendBase64(dst, data), nil
	}
}

func (d *decoder) checkLimits(dst []byte, depth int) error {
	if depth > transcode.MaxDepth {
		return transcode.ErrTooDeep
	}
	if len(dst) > d.limit {
		return transcode.ErrTooLarge
	}
	return nil
}

func (d *decoder) record(dst []byte, n *node, depth int) ([]byte, error) {
	err := d.checkLimits(dst, depth)
	if err != nil {
		return dst, err
	}
	dst = append(dst, '{')
	for i := range n.fields {
		f := &n.fields[i]
		if dst, err = d.value(append(dst, f.key...), f.node, depth); err != nil {
			return dst, transcode.In(f.name, err)
		}
	}
	return append(dst, '}'), nil
}

// blocks appends the elements of an array or the entries of a map. Nothing is
// allocated by a count, so a false one runs into the record's end or the limit.
func (d *decoder) blocks(dst []byte, n *node, depth int) ([]byte, error) {
	if err := d.checkLimits(dst, depth); err != nil {
		return dst, err
	}
	for {
		count, err := d.long()
		if count < 0 {
			// The block's size in bytes follows, for readers that skip it.
			_, err = d.long()
		}
		if err != nil || count == 0 {
			return dst, err
		}
		for range uint64(max(count, -count)) {
			if dst, err = d.element(event.AppendComma(dst), n, depth); err != nil {
				return dst, err
			}
		}
	}
}

func (d *decoder) element(dst []byte, n *node, depth int) ([]byte, error) {
	if len(dst) > d.limit {
		return dst, transcode.ErrTooLarge
	}
	if n.kind == mapKind {
		key, err := d.sized()
		if err != nil {
			return dst, err
		}
		dst = event.AppendKey(dst, event.Borrow(key))
	}
	return d.value(dst, n.elem, depth)
}

func (d *decoder) long() (int64, error) {
	value, size := binary.Varint(d.data[d.at:])
	if size == 0 {
		return 0, transcode.ErrTruncated
	}
	if size < 0 {
		return 0, errors.New("a number has more than 64 bits")
	}
	d.at += size
	return value, nil
}

func (d *decoder) index(count int, of string) (int64, error) {
	i, err := d.long()
	if err == nil && uint64(i) >= uint64(count) {
		err = fmt.Errorf("it names %s %d, but the schema has %d", of, i, count)
	}
	return i, err
}

func (d *decoder) sized() ([]byte, error) {
	size, err := d.long()
	if err != nil {
		return nil, err
	}
	return d.take(size)
}

func (d *decoder) take(size int64) ([]byte, error) {
	if size < 0 {
		return nil, errors.New("a length is negative")
	}
	if size > int64(len(d.data)-d.at) {
		return nil, transcode.ErrTruncated
	}
	d.at += int(size)
	return d.data[d.at-int(size) : d.at], nil
}
