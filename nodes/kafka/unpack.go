package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	// A batch for the pipeline ends at whichever of these comes first.
	sendBytes  = 256 << 10
	sendEvents = 4096
	// windowBytes is how much is inflated at a time, unless a record needs more.
	windowBytes = 256 << 10
	// maxHeaders is the most headers of one record.
	maxHeaders = 1 << 16
	// recordSlack is the room for a record's key and headers, beyond max_event_bytes.
	recordSlack = 1 << 20
)

var (
	errMalformed = errors.New("the record is malformed")
	errCutShort  = errors.New("it ends in the middle of a record")
)

// unpacker turns record batches into events. It inflates a compressed batch
// through a window, so its memory depends on the largest record alone.
type unpacker struct {
	maxEventBytes int
	inflater      inflater
	window        []byte

	// The events that have not been sent point into the reply or the window.
	pending      engine.Batch
	pendingBytes int
	headers      []event.Header

	origin *event.Origin
	next   int64 // the offset after the last record taken
	send   func(batch *engine.Batch, next int64) error
	err    error // from send
}

// unpack sends a haul's records, and last of all the offset that follows it,
// which covers any markers and gaps at its end. It stops at send's first error.
func (u *unpacker) unpack(h haul, send func(batch *engine.Batch, next int64) error) error {
	u.origin, u.next, u.send, u.err = h.claim.origin, h.from, send, nil
	transactions := newAbortFilter(h.aborted)
	for rest := recordBatch(h.batches); len(rest) > 0 && u.err == nil; rest = rest[rest.size():] {
		if b := rest[:rest.size()]; transactions.keeps(b) && b.lastOffset() >= u.next {
			u.unpackBatch(b)
		}
	}
	u.next = h.to
	u.flush()
	u.window = trimmed(u.window)
	return u.err
}

func (u *unpacker) unpackBatch(b recordBatch) {
	var err error
	if records, codec := b[batchHeaderBytes:], codec(b.attributes()&codecMask); codec != uncompressed && len(records) > 0 {
		var stream io.Reader
		if stream, err = u.inflater.open(codec, records); err == nil {
			err = u.takeStream(b, stream)
		}
	} else if len(u.takeRecords(b, records)) > 0 {
		err = errCutShort
	}
	if err != nil {
		u.reject(event.Event{Body: b, Origin: u.origin, Offset: max(u.next, b.firstOffset())},
			fmt.Errorf("the record batch cannot be read from here to offset %d: %w", b.lastOffset(), err))
	}
}

func (u *unpacker) takeStream(b recordBatch, stream io.Reader) error {
	for rest := []byte(nil); u.err == nil; {
		if len(u.window) == cap(u.window) {
			u.makeRoom(rest)
		}
		n, err := stream.Read(u.window[len(u.window):cap(u.window)])
		start := len(u.window) - len(rest)
		u.window = u.window[:len(u.window)+n]
		rest = u.takeRecords(b, u.window[start:])
		if len(rest) > u.maxEventBytes+recordSlack && err == nil {
			rest, err = nil, u.skipRecord(b, rest, stream)
		}
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return err
		case len(rest) > 0:
			return errCutShort
		default:
			return nil
		}
	}
	return nil
}

// makeRoom empties the window but for the start of a record at its end.
func (u *unpacker) makeRoom(rest []byte) {
	if u.pendingBytes > 0 {
		u.flush()
	}
	if size := max(min(2*len(rest), u.maxEventBytes+recordSlack+1), windowBytes); size > cap(u.window) {
		u.window = make([]byte, 0, size)
	}
	u.window = append(u.window[:0], rest...)
}

// skipRecord rejects a record of which the window holds only the start.
func (u *unpacker) skipRecord(b recordBatch, start []byte, stream io.Reader) error {
	size, n := binary.Varint(start)
	if n <= 0 || size < 0 {
		return errMalformed
	}
	var e event.Event
	if u.parse(b, start[n:], &e); e.Offset >= u.next {
		e.Body, u.next = e.Body[:min(len(e.Body), u.maxEventBytes)], e.Offset+1
		u.reject(e, fmt.Errorf("the record inflates to %d bytes, over the limit of %s (max_event_bytes), and %w", size, dsl.Size(u.maxEventBytes), engine.ErrTruncated))
	}
	_, err := io.CopyN(io.Discard, stream, size-int64(len(start)-n))
	if errors.Is(err, io.EOF) {
		return errCutShort
	}
	return err
}

// takeRecords takes the whole records at the start of data, and returns the rest.
func (u *unpacker) takeRecords(b recordBatch, data []byte) []byte {
	for cold := len(data); u.err == nil; {
		if len(data) <= cold {
			cold = max(len(data)-warmBytes, 0)
			warm(data[:len(data)-cold])
		}
		size, n := binary.Varint(data)
		if n <= 0 || size < 0 || size > int64(len(data)-n) {
			break
		}
		record, last := data[n:n+int(size)], len(u.pending.Events)
		data = data[n+int(size):]
		u.pending.Events = append(u.pending.Events, event.Event{})
		e := &u.pending.Events[last]
		switch whole := u.parse(b, record, e); {
		case e.Offset < u.next && whole:
			// A fetch from the middle of a batch returns all of it.
			u.pending.Events = u.pending.Events[:last]
		case whole:
			u.next = e.Offset + 1
		default:
			u.reject(event.Event{Body: record, Origin: u.origin, Offset: e.Offset}, errMalformed)
			u.pending.Events = u.pending.Events[:last]
		}
		if u.pendingBytes += n + int(size); u.pendingBytes >= sendBytes || last+len(u.pending.Rejected) >= sendEvents || len(u.headers) >= maxHeaders {
			u.flush()
		}
	}
	return data
}

const warmBytes, cacheLine = 16 << 10, 64

// warm brings data into the CPU's cache. Its loads overlap, while each hop from
// one record to the next would wait for memory in turn.
//
//go:noinline
func warm(data []byte) (sum byte) {
	for i := 0; i < len(data); i += cacheLine {
		sum += data[i]
	}
	return sum
}

// parse reads as much of a record as there is, and reports whether it is sound.
func (u *unpacker) parse(b recordBatch, record []byte, e *event.Event) bool {
	r := kbin.Reader{Src: record}
	r.Int8() // the attributes, which are unused
	millis, delta := b.int64At(firstTimestampAt)+r.Varlong(), r.Varint()
	if b.attributes()&logAppendTime != 0 {
		millis = b.int64At(maxTimestampAt)
	}
	stamp(e, millis)
	if e.Origin, e.Offset = u.origin, b.firstOffset(); delta < 0 || delta > b.int32At(lastDeltaAt) {
		return false
	}
	e.Offset, e.Key = e.Offset+int64(delta), r.VarintBytes()
	if size := int(r.Varint()); size > len(r.Src) {
		e.Body = r.Src
		return false
	} else if size >= 0 {
		e.Body = r.Span(size)
	}
	count := r.Varint()
	if count > maxHeaders {
		return false
	} else if count > 0 {
		first := len(u.headers)
		for ; count > 0 && r.Ok(); count-- {
			u.headers = append(u.headers, event.Header{Name: r.VarintBytes(), Value: r.VarintBytes()})
		}
		e.Headers = slices.Clip(u.headers[first:])
	}
	return r.Ok()
}

// stamp gives an event its record's timestamp, if it has one that fits.
func stamp(e *event.Event, millis int64) {
	if millis >= 0 && millis <= math.MaxInt64/int64(time.Millisecond) {
		e.Timestamp = millis * int64(time.Millisecond)
		e.SetTime(e.Timestamp)
	}
}

func (u *unpacker) reject(e event.Event, err error) {
	u.pending.Rejected = append(u.pending.Rejected, engine.Rejection{Event: e, Err: err})
	u.pendingBytes += len(e.Body) + 1
}

func (u *unpacker) flush() {
	if u.err == nil {
		u.err = u.send(&u.pending, u.next)
	}
	u.pending, u.pendingBytes, u.headers = engine.Batch{Events: u.pending.Events[:0]}, 0, u.headers[:0]
}
