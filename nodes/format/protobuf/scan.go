package protobuf

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// Fields may come in any order and any number of times, but JSON wants each one
// once. So a message is first scanned into a frame: one slot for each field of its
// plan, then one for each oneof, each the head of a list of occurrences.

// occurrence is one appearance of a field on the wire.
type occurrence struct {
	// value is a number's bits, or where a payload lies: its start<<32 | its end.
	value  uint64
	next   int32 // 0 ends the list
	packed bool
}

func payload(start, end int) uint64 { return uint64(start)<<32 | uint64(end) }

func (d *decoder) bytesOf(value uint64) []byte { return d.data[value>>32 : uint32(value)] }

// slot holds the two ends of a list of occurrences. That of a oneof holds, as
// first, the position plus one of the field that is set.
type slot struct{ first, last int32 }

// open scans a message. Where a field that holds one message occurs several times,
// its parts are merged: the list from rest holds those after the first.
func (d *decoder) open(p *plan, value uint64, rest int32) (frame []slot, err error) {
	base, size := len(d.slots), len(p.fields)+p.oneofs
	d.slots = slices.Grow(d.slots, size)[:base+size]
	frame = d.slots[base:]
	clear(frame)
	for err = d.scan(p, frame, value); err == nil && rest != 0; rest = d.occurrences[rest].next {
		err = d.scan(p, frame, d.occurrences[rest].value)
	}
	return frame, err
}

func (d *decoder) scan(p *plan, frame []slot, span uint64) error {
	at, data := int(span>>32), d.data[:uint32(span)]
	for at < len(data) {
		number, wire, size := protowire.Number(data[at]>>3), protowire.Type(data[at]&7), 1
		if data[at] >= 0x80 || number == 0 {
			if number, wire, size = protowire.ConsumeTag(data[at:]); size < 0 {
				return wireError(size)
			}
		}
		value, end, err := consume(data, at+size, number, wire)
		if i := p.position(number); i >= 0 {
			if err == nil {
				err = d.note(p, frame, i, wire, value)
			}
			if err != nil {
				return transcode.In(p.fields[i].name, err)
			}
		} else if err != nil {
			return err
		}
		at = end
	}
	return nil
}

// consume reads the value that starts at data[at].
func consume(data []byte, at int, number protowire.Number, wire protowire.Type) (value uint64, end int, err error) {
	var size int
	switch wire {
	case protowire.VarintType:
		value, size = protowire.ConsumeVarint(data[at:])
	case protowire.Fixed64Type:
		value, size = protowire.ConsumeFixed64(data[at:])
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data[at:])
		value = uint64(bits)
	case protowire.BytesType:
		var content []byte
		content, size = protowire.ConsumeBytes(data[at:])
		value = payload(at+size-len(content), at+size)
	case protowire.StartGroupType:
		var content []byte
		content, size = protowire.ConsumeGroup(number, data[at:])
		value = payload(at, at+len(content))
	default:
		return 0, 0, fmt.Errorf("wire type %d cannot start a field, so the `framing` may be wrong", wire)
	}
	if size < 0 {
		return 0, 0, wireError(size)
	}
	return value, at + size, nil
}

func wireError(code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return transcode.ErrTruncated
	}
	return errors.New("a tag or number is malformed, so the `framing` may be wrong")
}

func (d *decoder) note(p *plan, frame []slot, i int, wire protowire.Type, value uint64) error {
	f, s := &p.fields[i], &frame[i]
	packed := wire != f.wire
	if packed && (!f.repeated || wire != protowire.BytesType || f.message != nil) {
		return fmt.Errorf("it has wire type %d, which a %s cannot have, so the schema may be wrong", wire, f.kind)
	}
	if f.oneof != 0 {
		chosen := &frame[len(p.fields)+f.oneof-1].first
		if *chosen != 0 && int(*chosen) != i+1 {
			frame[*chosen-1] = slot{}
		}
		*chosen = int32(i + 1)
	}
	if s.first != 0 && !f.repeated && f.message == nil {
		d.occurrences[s.first].value = value // the last one wins
		return nil
	}
	added := int32(len(d.occurrences))
	d.occurrences = append(d.occurrences, occurrence{value: value, packed: packed})
	if s.first == 0 {
		s.first = added
	} else {
		d.occurrences[s.last].next = added
	}
	s.last = added
	return nil
}
