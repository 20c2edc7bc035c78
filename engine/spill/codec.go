package spill

import (
	"encoding/binary"
	"errors"

	"github.com/dataflow/dataflow/engine/event"
)

// The flags that start each event. Its kind is in the two bits above them.
const (
	hasTime = 1 << iota
	hasWire
	hasOrigin
	sameOrigin // as the event before it
	kindShift  = iota
)

func appendEvents(dst []byte, events []event.Event) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(events)))
	var origin *event.Origin
	for i := range events {
		e := &events[i]
		flags, body := byte(e.Kind)<<kindShift, e.Body
		if e.HasTime {
			flags |= hasTime
		}
		if e.Wire != nil {
			// The JSON is stored too, so that reading needs no knowledge of the format.
			if flags |= hasWire; body == nil {
				body = e.AppendJSON(nil)
			}
		}
		if e.Origin == origin {
			flags |= sameOrigin
		} else if origin = e.Origin; origin != nil {
			flags |= hasOrigin
		}
		dst = appendBytes(append(dst, flags), body, e.Key, e.Extra)
		dst = appendInts(dst, e.Offset, e.Timestamp, e.Time, e.SampleRate, int64(len(e.Headers)))
		for _, h := range e.Headers {
			dst = appendBytes(dst, h.Name, h.Value)
		}
		if flags&hasWire != 0 {
			dst = appendBytes(dst, []byte(e.Wire.Format.Name), e.Wire.Bytes)
		}
		if flags&hasOrigin != 0 {
			dst = appendInts(appendBytes(dst, []byte(origin.Topic), []byte(origin.Path), []byte(origin.Peer)), int64(origin.Partition))
		}
	}
	return dst
}

// appendBytes writes each length, or -1 for nil, and then the bytes.
func appendBytes(dst []byte, all ...[]byte) []byte {
	for _, b := range all {
		if b == nil {
			dst = binary.AppendVarint(dst, -1)
		} else {
			dst = append(binary.AppendVarint(dst, int64(len(b))), b...)
		}
	}
	return dst
}

func appendInts(dst []byte, all ...int64) []byte {
	for _, n := range all {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

var errMalformed = errors.New("the record is malformed")

// decoder reads a payload. After a fault it gives zeros, and bad is set.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) int() int64 {
	value, n := binary.Varint(d.rest)
	if n <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

func (d *decoder) bytes() []byte {
	n := d.int()
	if d.bad = d.bad || n < -1 || n > int64(len(d.rest)); d.bad || n == -1 {
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func decodeEvents(payload []byte) (*event.Block, error) {
	count, n := binary.Uvarint(payload)
	if n <= 0 || count == 0 {
		return nil, errMalformed
	}
	d, block := decoder{rest: payload[n:]}, event.NewBlock(len(payload))
	var origin *event.Origin
	var headers []event.Header
	var wire event.Wire
	for ; count > 0 && len(d.rest) > 0 && !d.bad; count-- {
		flags := d.rest[0]
		d.rest = d.rest[1:]
		e := event.Event{Kind: event.Kind(flags >> kindShift), HasTime: flags&hasTime != 0}
		e.Body, e.Key, e.Extra = d.bytes(), d.bytes(), d.bytes()
		e.Offset, e.Timestamp, e.Time, e.SampleRate = d.int(), d.int(), d.int(), d.int()
		headers = headers[:0]
		for left := d.int(); left > 0 && !d.bad; left-- {
			headers = append(headers, event.Header{Name: d.bytes(), Value: d.bytes()})
			e.Headers = headers
		}
		if flags&hasWire != 0 {
			if name := d.bytes(); wire.Format == nil || wire.Format.Name != string(name) {
				wire.Format = &event.WireFormat{Name: string(name)}
			}
			wire.Bytes, e.Wire = d.bytes(), &wire
		}
		if flags&hasOrigin != 0 {
			origin = &event.Origin{Topic: string(d.bytes()), Path: string(d.bytes()), Peer: string(d.bytes()), Partition: int32(d.int())}
		} else if flags&sameOrigin == 0 {
			origin = nil
		}
		e.Origin = origin
		d.bad = d.bad || e.Kind > event.JSON || e.Kind == event.JSON && len(e.Body) == 0
		block.Add(&e)
	}
	if d.bad || count > 0 || len(d.rest) > 0 {
		block.Release()
		return nil, errMalformed
	}
	return block, nil
}
