package avro

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"uuid"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// NewEncoder returns what appends valid JSON as a datum, for one goroutine.
func (s *Schema) NewEncoder() func(dst, json []byte, arena *event.Arena) ([]byte, error) {
	var e encoder
	return func(dst, json []byte, arena *event.Arena) ([]byte, error) {
		e.arena, e.members, e.retries = arena, e.members[:0], 1<<20+64*len(json)
		return e.value(dst, json, s.root, 0)
	}
}

type encoder struct {
	arena   *event.Arena
	members transcode.Members
	// retries is how much JSON may still be read again for another branch of a
	// union. Without it, unions of records inside each other take exponential time.
	retries int
}

var errAmbiguous = errors.New("too many branches of its unions had to be tried")

func (e *encoder) value(dst, raw []byte, n *node, depth int) ([]byte, error) {
	if depth > transcode.MaxDepth {
		return dst, transcode.ErrTooDeep
	}
	switch n.kind {
	case nullKind:
		if !event.IsNull(raw) {
			return dst, transcode.Mismatch("null", raw)
		}
		return dst, nil
	case boolKind:
		value, err := transcode.Bool(raw)
		return append(dst, value), err
	case intKind:
		value, err := transcode.Int(raw, n.bits)
		return binary.AppendVarint(dst, value), err
	case timeKind:
		value, err := n.clock.ticks(raw, n.bits, e.arena)
		return binary.AppendVarint(dst, value), err
	case floatKind:
		value, err := transcode.Float(raw, 32)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(value))), err
	case doubleKind:
		value, err := transcode.Float(raw, 64)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value)), err
	case stringKind:
		text, err := transcode.Text(raw, e.arena)
		return appendSized(dst, text), err
	case enumKind:
		text, err := transcode.Text(raw, e.arena)
		ordinal, known := n.ordinals[string(text)]
		if err == nil && !known {
			err = errors.New("the string is not a symbol of the schema's enum")
		}
		return binary.AppendVarint(dst, ordinal), err
	case recordKind:
		return e.record(dst, raw, n, depth+1)
	case arrayKind:
		return e.array(dst, raw, n, depth+1)
	case mapKind:
		return e.entries(dst, raw, n, depth+1)
	case unionKind:
		return e.union(dst, raw, n, depth)
	default:
		return e.binary(dst, raw, n)
	}
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

func (e *encoder) binary(dst, raw []byte, n *node) ([]byte, error) {
	switch data, err := e.bytesOf(raw, n); {
	case err != nil:
		return dst, err
	case n.size == withLength:
		return appendSized(dst, data), nil
	case n.size != toTheEnd && len(data) != n.size:
		return dst, fmt.Errorf("the schema wants %d bytes, not %d", n.size, len(data))
	default:
		return append(dst, data...), nil
	}
}

func (e *encoder) bytesOf(raw []byte, n *node) ([]byte, error) {
	switch n.kind {
	case decimalKind:
		unscaled, err := transcode.Unscaled(raw, n.scale)
		if err != nil {
			return nil, err
		}
		if unscaled.CmpAbs(n.bound) >= 0 {
			return nil, errors.New("the number has more digits than the schema's precision")
		}
		return transcode.TwosComplement(unscaled, n.size), nil
	case uuidKind:
		id, err := uuid.Parse(string(bytes.Trim(raw, `"`)))
		if err != nil || raw[0] != '"' {
			return nil, transcode.Mismatch("a UUID", raw)
		}
		return id[:], nil
	default:
		return transcode.Binary(raw, e.arena)
	}
}

func (e *encoder) record(dst, raw []byte, n *node, depth int) ([]byte, error) {
	values, err := e.members.Push(raw, &n.names)
	if err != nil {
		return dst, err
	}
	defer e.members.Pop(values)
	for i, value := range values {
		f := &n.fields[i]
		if value != nil {
			dst, err = e.value(dst, value, f.node, depth)
		} else {
			dst, err = e.absent(dst, f)
		}
		if err != nil {
			return dst, transcode.In(f.name, err)
		}
	}
	return dst, nil
}

// absent writes a field that the event lacks as its default, or else as null.
func (e *encoder) absent(dst []byte, f *field) ([]byte, error) {
	if f.fallback != nil {
		data, err := f.fallback()
		return append(dst, data...), err
	}
	dst, err := e.value(dst, []byte("null"), f.node, 0)
	if err != nil {
		return dst, transcode.ErrMissing
	}
	return dst, nil
}

func (e *encoder) array(dst, raw []byte, n *node, depth int) (_ []byte, err error) {
	if !event.IsList(raw) {
		return dst, transcode.Mismatch("a list", raw)
	}
	start, count := len(dst), 0
	for element := range event.Elements(raw) {
		if dst, err = e.value(dst, element, n.elem, depth); err != nil {
			return dst, err
		}
		count++
	}
	return closeBlock(dst, start, count), nil
}

func (e *encoder) entries(dst, raw []byte, n *node, depth int) (_ []byte, err error) {
	if !event.IsObject(raw) {
		return dst, transcode.Mismatch("an object", raw)
	}
	start, count := len(dst), 0
	for member := range event.Members(raw) {
		if dst, err = e.value(appendSized(dst, member.Name()), member.Value, n.elem, depth); err != nil {
			return dst, transcode.In(string(member.Name()), err)
		}
		count++
	}
	return closeBlock(dst, start, count), nil
}

// closeBlock puts the count before the items that begin at start, and the end after them.
func closeBlock(dst []byte, start, count int) []byte {
	if count > 0 {
		var room [binary.MaxVarintLen64]byte
		dst = slices.Insert(dst, start, binary.AppendVarint(room[:0], int64(count))...)
	}
	return append(dst, 0)
}

// union writes the first branch that takes the value, of those that suit it best.
func (e *encoder) union(dst, raw []byte, n *node, depth int) ([]byte, error) {
	var first error
	for rank := range unsuited {
		for i, branch := range n.branches {
			if branch.suits(raw) != rank {
				continue
			}
			if first != nil {
				if e.retries -= len(raw); e.retries < 0 {
					return dst, errAmbiguous
				}
			}
			written, err := e.value(binary.AppendVarint(dst, int64(i)), raw, branch, depth)
			if err == nil {
				return written, nil
			}
			first = cmp.Or(first, err)
		}
	}
	if first == nil {
		first = transcode.Mismatch("another type in its union", raw)
	}
	return dst, first
}

type suitability int

const (
	exact      suitability = iota // the branch would be read back as this very JSON
	converted                     // it keeps the value, in another spelling
	rounded                       // it may lose digits
	lastResort                    // 5.0 as an integer
	unsuited
)

func (n *node) suits(raw []byte) suitability {
	switch k := n.kind; {
	case transcode.IsNumber(raw):
		return n.suitsNumber(!bytes.ContainsAny(raw, ".eE"))
	case raw[0] == '"' && (k == stringKind || k == enumKind || k == timeKind || k == uuidKind),
		raw[0] == 'n' && k == nullKind,
		(raw[0] == 't' || raw[0] == 'f') && k == boolKind,
		raw[0] == '[' && k == arrayKind,
		raw[0] == '{' && (k == recordKind || k == mapKind):
		return exact
	case raw[0] == '"' && (k == bytesKind || k == floatKind || k == doubleKind):
		return converted
	default:
		return unsuited
	}
}

func (n *node) suitsNumber(whole bool) suitability {
	switch k := n.kind; {
	case k == decimalKind, k == intKind && whole, k == doubleKind && !whole:
		return exact
	case k == doubleKind, k == timeKind:
		return converted
	case k == floatKind:
		return rounded
	case k == intKind:
		return lastResort
	default:
		return unsuited
	}
}
