package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// record is the sink's item: a timestamp in milliseconds, and then the key, value
// and headers as Kafka spells them. The rest of a record depends on its batch.
type record []byte

const timestampBytes = 8

func (r record) timestamp() int64 { return int64(binary.BigEndian.Uint64(r)) }
func (r record) key() []byte      { return (&kbin.Reader{Src: r[timestampBytes:]}).VarintBytes() }

func (r record) appendTo(batch []byte, index int, firstTimestamp int64) []byte {
	age, content := r.timestamp()-firstTimestamp, r[timestampBytes:]
	batch = binary.AppendVarint(batch, int64(1+kbin.VarlongLen(age)+kbin.VarlongLen(int64(index))+len(content)))
	batch = binary.AppendVarint(binary.AppendVarint(append(batch, 0), age), int64(index))
	return append(batch, content...)
}

// appendBatch appends a record batch of some of a request's records. scratch
// holds them while they are compressed.
func appendBatch(dst []byte, scratch *[]byte, r *engine.Request, positions []int32, c codec, at lane) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, batchHeaderBytes)...)
	records := dst
	if c != uncompressed {
		records = trimmed(*scratch)
	}
	first := record(r.Item(int(positions[0]))).timestamp()
	newest := first
	for i, position := range positions {
		item := record(r.Item(int(position)))
		records, newest = item.appendTo(records, i, first), max(newest, item.timestamp())
	}
	if c == uncompressed {
		dst = records
	} else {
		dst, *scratch = appendCompressed(dst, c, records), records
	}

	b, be := recordBatch(dst[start:]), binary.BigEndian
	header := be.AppendUint32(b[:lengthAt], uint32(len(b)-lengthCountsFrom))
	header = be.AppendUint32(header, ^uint32(0)) // the leader's epoch, which the broker sets
	header = be.AppendUint16(append(header, batchMagic)[:attributesAt], uint16(c))
	header = be.AppendUint32(header, uint32(len(positions)-1))
	header = be.AppendUint64(be.AppendUint64(header, uint64(first)), uint64(newest))
	header = be.AppendUint16(be.AppendUint64(header, uint64(at.producer)), uint16(at.epoch))
	be.AppendUint32(be.AppendUint32(header, uint32(at.sequence)), uint32(len(positions)))
	be.PutUint32(b[crcAt:], b.checksum())
	return dst
}

// recordShape is a sink's compiled templates.
type recordShape struct {
	topic, key *exprs.Expr
	headers    headersFunc
}

// headersFunc appends an event's headers.
type headersFunc func(dst []event.Header, v *event.View) ([]event.Header, error)

// compileHeaders keeps header values out of JSON where it can, since JSON cannot
// hold binary ones.
func compileHeaders(c *spec.Context, setting dsl.Template) headersFunc {
	whole := c.Setting("headers", setting, types.ObjectKind)
	if whole == nil {
		return nil
	}
	if setting.Kind == dsl.Map {
		return namedHeaders(c, setting.Entries)
	}
	passOn := strings.Join(strings.Fields(setting.Text), "") == "{{$meta.headers}}"
	return func(dst []event.Header, v *event.View) ([]event.Header, error) {
		if passOn && event.Lookup(v.Extra, "headers") == nil {
			return append(dst, v.Headers...), nil
		}
		object, err := whole.JSON(v)
		if object != nil && !event.IsObject(object) {
			return dst, fmt.Errorf("it gave a value of type %s, not an object", event.ValueOf(object, v.Arena).Type)
		}
		for member := range event.Members(object) {
			if !event.IsNull(member.Value) {
				dst = append(dst, event.Header{Name: member.Name(), Value: event.ValueOf(member.Value, v.Arena).Text(v.Arena)})
			}
		}
		return dst, err
	}
}

func namedHeaders(c *spec.Context, entries []dsl.Entry) headersFunc {
	values := make([]*exprs.Expr, len(entries))
	for i, entry := range entries {
		values[i] = c.Template(dsl.Template{Node: entry.Value})
	}
	return func(dst []event.Header, v *event.View) ([]event.Header, error) {
		for i, entry := range entries {
			value, err := values[i].Text(v)
			if err != nil {
				return dst, err
			} else if value != nil {
				dst = append(dst, event.Header{Name: event.BytesOf(entry.Key.Text), Value: value})
			}
		}
		return dst, nil
	}
}

var metaKey = []string{"key"}

type recordEncoder struct {
	recordShape
	format format.Encoder
	now    func() time.Time

	checked    string // the last topic whose name was found valid
	value      []byte
	headerList []event.Header
}

func (e *recordEncoder) Encode(v *event.View, item *engine.Item) error {
	if err := e.encodeTopic(v, item); err != nil {
		return fmt.Errorf("`topic`: %w", err)
	}
	nanos := v.Time
	if !v.HasTime {
		nanos = e.now().UnixNano()
	} else if nanos < 0 {
		return errors.New("$meta.time is before 1970, which a Kafka timestamp cannot be")
	}
	key, err := e.encodeKey(v)
	if err != nil {
		return fmt.Errorf("`key`: %w", err)
	}
	value, err := e.encodeValue(v)
	if err != nil {
		return err
	}
	if e.headers != nil {
		if e.headerList, err = e.headers(e.headerList[:0], v); err != nil {
			return fmt.Errorf("`headers`: %w", err)
		}
	}

	body := binary.BigEndian.AppendUint64(item.Body, uint64(nanos/int64(time.Millisecond)))
	body = binary.AppendVarint(kbin.AppendVarintBytes(kbin.AppendVarintBytes(body, key), value), int64(len(e.headerList)))
	for _, header := range e.headerList {
		body = kbin.AppendVarintBytes(kbin.AppendVarintString(body, event.Borrow(header.Name)), header.Value)
	}
	if len(body) > maxRecordBytes {
		return fmt.Errorf("the record has %d bytes, over the limit of %s", len(body), dsl.Size(maxRecordBytes))
	}
	item.Body = body
	return nil
}

func (e *recordEncoder) encodeTopic(v *event.View, item *engine.Item) error {
	topic, err := e.topic.Text(v)
	if err != nil {
		return err
	} else if topic == nil {
		return errors.New("it is nil for this event: give it a default with ??")
	}
	item.Destination, item.FromEvent = append(item.Destination, topic...), e.topic.FromEvent(topic)
	// A bad name from the file is left for the producer, which holds its events.
	if item.FromEvent && (string(topic) != e.checked || len(topic) == 0) {
		if err := checkTopicName(string(topic)); err != nil {
			return err
		}
		e.checked = string(topic)
	}
	return nil
}

func (e *recordEncoder) encodeKey(v *event.View) ([]byte, error) {
	if e.key != nil {
		return e.key.Text(v)
	} else if v.Extra == nil {
		return v.Key, nil
	} else if key := v.Meta(metaKey, v.Arena); !key.IsNil() {
		return key.Text(v.Arena), nil
	}
	return nil, nil
}

// encodeValue returns nil only for a tombstone.
func (e *recordEncoder) encodeValue(v *event.View) ([]byte, error) {
	if v.Kind == event.Bytes && v.Body == nil && v.Wire == nil {
		return nil, nil
	}
	if e.value = trimmed(e.value); e.value == nil {
		e.value = []byte{}
	}
	value, err := e.format(e.value, v)
	if err == nil {
		e.value = value
	}
	return value, err
}
