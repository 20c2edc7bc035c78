// Package event defines what flows through a pipeline: bytes, and metadata
// beside them. It reads fields from JSON and rewrites it without ever building
// a map.
package event

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"unsafe"
)

// Kind says how to read an event's body.
type Kind uint8

// The kinds of body. A record that no format has decoded yet is Bytes.
const (
	Bytes Kind = iota
	Text
	JSON // always valid JSON in valid UTF-8
)

func (k Kind) String() string { return [...]string{"bytes", "text", "json"}[k] }

// Event is one record. The bytes it points to are never changed in place, and
// belong to whoever passed the event: copy what must outlive the call.
type Event struct {
	// Body is nil for a tombstone, and for a Wire that nothing has read yet.
	Body []byte
	// Wire holds the original bytes of a non-JSON format until the first edit.
	Wire *Wire

	Origin  *Origin
	Key     []byte
	Headers []Header
	// Extra is a JSON object of further metadata. It hides the fields above.
	Extra []byte

	Offset     int64 // Kafka offset, or line number in Origin.Path
	Timestamp  int64 // Kafka timestamp in Unix nanoseconds; 0 if none
	Time       int64 // $meta.time in Unix nanoseconds, if HasTime
	SampleRate int64 // 0 means 1; read it with Weight
	HasTime    bool
	Kind       Kind
}

// Origin is the immutable metadata that a source's events share.
type Origin struct {
	Topic     string
	Partition int32
	Path      string
	Peer      string
}

// Header is a Kafka or HTTP header.
type Header struct{ Name, Value []byte }

// Wire is an event as it arrived, kept so that a sink with the same format can
// pass it on untouched.
type Wire struct {
	Format *WireFormat
	Bytes  []byte
}

// WireFormat describes the bytes of a Wire.
type WireFormat struct {
	// Name is equal for two formats only if their bytes are interchangeable.
	Name string
	// AppendJSON converts bytes that have been validated. It is needed only by
	// formats that leave Body nil.
	AppendJSON func(dst, wire []byte) []byte
}

// SetTime sets $meta.time.
func (e *Event) SetTime(unixNano int64) { e.Time, e.HasTime = unixNano, true }

// Weight is the number of original events that this one stands for.
func (e *Event) Weight() int64 { return max(e.SampleRate, 1) }

// Size is the length of the event's content, as the byte counters report it.
func (e *Event) Size() int {
	if e.Wire != nil {
		return len(e.Wire.Bytes)
	}
	return len(e.Body)
}

// Place says where the event was read, or is empty if that is not known.
func (e *Event) Place() string {
	switch o := e.Origin; {
	case o == nil:
		return ""
	case o.Topic != "":
		return fmt.Sprintf("topic %s, partition %d, offset %d", o.Topic, o.Partition, e.Offset)
	case o.Path != "" && e.Offset > 0:
		return fmt.Sprintf("%s, line %d", o.Path, e.Offset)
	case o.Path != "":
		return o.Path
	default:
		return o.Peer
	}
}

// AppendJSON appends the body as a JSON value: text as a string, and bytes as a
// base64 string.
func (e *Event) AppendJSON(dst []byte) []byte {
	switch {
	case e.lazy():
		return e.Wire.Format.AppendJSON(dst, e.Wire.Bytes)
	case e.Kind == JSON:
		return append(dst, e.Body...)
	case e.Kind == Text:
		return AppendString(dst, e.Body)
	default:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), e.Body), '"')
	}
}

// AppendJSONLine is AppendJSON with no raw line break in what it appends.
func (e *Event) AppendJSONLine(dst []byte) []byte {
	if e.Kind == JSON && (bytes.IndexByte(e.Body, '\n') >= 0 || bytes.IndexByte(e.Body, '\r') >= 0) {
		return AppendCompact(dst, e.Body)
	}
	return e.AppendJSON(dst)
}

// AppendText appends the body as plain text: a JSON string without its quotes,
// other JSON on one line, and text or bytes as they are.
func (e *Event) AppendText(dst []byte) []byte {
	switch {
	case e.Kind != JSON:
		return append(dst, e.Body...)
	case len(e.Body) > 0 && e.Body[0] == '"':
		return AppendUnquoted(dst, e.Body)
	default:
		return e.AppendJSONLine(dst)
	}
}

func (e *Event) lazy() bool { return e.Body == nil && e.Wire != nil }

// Borrow views bytes as a string without copying. The string is valid only as
// long as the bytes are, so it must not be stored.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// BytesOf views a string as bytes without copying. They must not be changed.
func BytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
