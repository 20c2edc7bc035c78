package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// spell writes records with kmsg, which shares no code with the parser.
func spell(records ...kmsg.Record) (data []byte) {
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		data = r.AppendTo(data)
	}
	return data
}

// seal makes a batch with a right checksum of any payload.
func seal(header kmsg.RecordBatch, payload []byte) []byte {
	header.Magic, header.Records, header.Length = batchMagic, payload, int32(batchHeaderBytes-lengthCountsFrom+len(payload))
	b := recordBatch(header.AppendTo(nil))
	binary.BigEndian.PutUint32(b[crcAt:], b.checksum())
	return b
}

func squeeze(c codec, data []byte) []byte {
	if c == uncompressed {
		return data
	}
	return appendCompressed(nil, c, data)
}

type unpacked struct {
	events   []string
	rejected []error
	next     int64
}

func describeRecord(offset int64, key, value []byte, headers int) string {
	return fmt.Sprintf("%d %v %x %v %x %d", offset, key == nil, key, value == nil, value, headers)
}

func unpackAll(t interface{ Fatalf(string, ...any) }, u *unpacker, data []byte, from int64) (got unpacked) {
	batches, to, err := wholeBatches(data, from)
	if err != nil {
		return unpacked{rejected: []error{err}, next: from}
	}
	got.next = from
	_ = u.unpack(haul{claim: &claim{origin: &event.Origin{}}, from: from, to: to, batches: batches}, func(b *engine.Batch, next int64) error {
		for _, e := range b.Events {
			if e.Offset < got.next || e.Offset >= next {
				t.Fatalf("offset %d is in the batch from %d to %d", e.Offset, got.next, next)
			}
			got.events = append(got.events, describeRecord(e.Offset, e.Key, e.Body, len(e.Headers)))
		}
		for _, r := range b.Rejected {
			got.rejected = append(got.rejected, r.Err)
		}
		got.next = next
		return nil
	})
	return got
}

func TestUnpackingReturnsWhatWasWritten(t *testing.T) {
	t.Parallel()
	u := &unpacker{maxEventBytes: 1 << 20}
	content := rapid.Custom(func(t *rapid.T) []byte {
		if size := rapid.SampledFrom([]int{-1, 0, 1, 5, 70, 70, 300, 300, 100_000}).Draw(t, "size"); size >= 0 {
			return bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, size)
		}
		return nil
	})
	rapid.Check(t, func(t *rapid.T) {
		var data []byte
		var want []string
		from, next, end := rapid.Int64Range(0, 10).Draw(t, "from"), int64(0), int64(0)
		for range rapid.IntRange(1, 4).Draw(t, "batches") {
			var records []kmsg.Record
			first := next
			for range rapid.IntRange(0, 20).Draw(t, "records") {
				next += rapid.Int64Range(0, 2).Draw(t, "gap")
				r := kmsg.Record{OffsetDelta: int32(next - first), Key: content.Draw(t, "key"), Value: content.Draw(t, "value")}
				r.Headers = make([]kmsg.Header, rapid.IntRange(0, 2).Draw(t, "headers"))
				if records = append(records, r); next >= from {
					want = append(want, describeRecord(next, r.Key, r.Value, len(r.Headers)))
				}
				next++
			}
			next += rapid.Int64Range(1, 3).Draw(t, "compacted")
			c := codec(rapid.IntRange(0, 4).Draw(t, "codec"))
			data = append(data, seal(kmsg.RecordBatch{FirstOffset: first, LastOffsetDelta: int32(next - first - 1), Attributes: int16(c)}, squeeze(c, spell(records...)))...)
			end = max(next, from)
		}
		torn := seal(kmsg.RecordBatch{FirstOffset: next}, spell(kmsg.Record{}))
		got := unpackAll(t, u, append(data, torn[:rapid.IntRange(0, len(torn)-1).Draw(t, "torn")]...), from)
		if !slices.Equal(got.events, want) || got.rejected != nil || got.next != end {
			t.Fatalf("got %d events, %v and offset %d; want %d events and offset %d", len(got.events), got.rejected, got.next, len(want), end)
		}
	})
}

func TestARecordThatInflatesPastTheLimitCostsOnlyItself(t *testing.T) {
	t.Parallel()
	records := spell(kmsg.Record{Value: []byte("a")}, kmsg.Record{OffsetDelta: 1, Value: make([]byte, 20<<20)}, kmsg.Record{OffsetDelta: 2, Value: []byte("b")})
	for c := gzipCodec; c <= zstdCodec; c++ {
		u := &unpacker{maxEventBytes: 1000}
		got := unpackAll(t, u, seal(kmsg.RecordBatch{LastOffsetDelta: 2, Attributes: int16(c)}, squeeze(c, records)), 0)
		same(t, "events", got.events, []string{describeRecord(0, nil, []byte("a"), 0), describeRecord(2, nil, []byte("b"), 0)})
		if len(got.rejected) != 1 || !errors.Is(got.rejected[0], engine.ErrTruncated) || cap(u.window) > 2*recordSlack {
			t.Errorf("codec %d: got %v with a window of %d bytes", c, got.rejected, cap(u.window))
		}
	}
}

func TestBadBatches(t *testing.T) {
	t.Parallel()
	one := spell(kmsg.Record{Value: []byte("a")})
	good, damaged, ancient := seal(kmsg.RecordBatch{FirstOffset: 1}, one), seal(kmsg.RecordBatch{}, one), seal(kmsg.RecordBatch{}, one)
	damaged[len(damaged)-2]++
	ancient[magicAt] = 1
	for want, test := range map[string]struct {
		batch []byte
		next  int64
	}{
		"fails its checksum":   {damaged, 0},
		"before Kafka 0.11":    {ancient, 0},
		"unknown codec":        {seal(kmsg.RecordBatch{Attributes: 7}, one), 2},
		"gzip: invalid header": {seal(kmsg.RecordBatch{Attributes: int16(gzipCodec)}, []byte("this is not gzip")), 2},
		"corrupt input":        {seal(kmsg.RecordBatch{Attributes: int16(snappyCodec)}, []byte("\xff\xff\xff\x7f")), 2},
		"middle of a record":   {seal(kmsg.RecordBatch{}, one[:3]), 2},
		"record is malformed":  {seal(kmsg.RecordBatch{}, spell(kmsg.Record{OffsetDelta: 9})), 2},
	} {
		got := unpackAll(t, &unpacker{maxEventBytes: 1000}, slices.Concat(test.batch, good), 0)
		contains(t, fmt.Sprint(got.rejected), want)
		same(t, want+": offset and events", []int{int(got.next), len(got.events)}, []int{int(test.next), int(test.next / 2)})
	}
}

func FuzzUnpack(f *testing.F) {
	records := spell(kmsg.Record{Key: []byte("k"), Value: []byte("v"), Headers: []kmsg.Header{{Key: "h"}}}, kmsg.Record{OffsetDelta: 1})
	for c := range zstdCodec + 1 {
		f.Add(int16(c), squeeze(c, records))
	}
	f.Add(int16(0), seal(kmsg.RecordBatch{}, records))
	u := &unpacker{maxEventBytes: 1000}
	f.Fuzz(func(t *testing.T, attributes int16, payload []byte) {
		if got := unpackAll(t, u, seal(kmsg.RecordBatch{LastOffsetDelta: 9, Attributes: attributes}, payload), 0); got.next != 10 {
			t.Fatalf("the offset is %d", got.next)
		}
		unpackAll(t, u, payload, 0)
	})
}

func BenchmarkUnpack(b *testing.B) {
	var records []kmsg.Record
	for i := range int32(1000) {
		records = append(records, kmsg.Record{OffsetDelta: i, Value: fmt.Appendf(nil, "%450d", i)})
	}
	for name, c := range codecs {
		data := seal(kmsg.RecordBatch{LastOffsetDelta: 999, Attributes: int16(c)}, squeeze(c, spell(records...)))
		b.Run(name, func(b *testing.B) {
			u, from := &unpacker{maxEventBytes: 1000}, &claim{}
			for b.Loop() {
				batches, to, _ := wholeBatches(data, 0)
				_ = u.unpack(haul{claim: from, to: to, batches: batches}, func(*engine.Batch, int64) error { return nil })
			}
		})
	}
}
