package transport

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
)

// recorder is an outlet that keeps its records, and counts its rejections.
type recorder struct {
	engine.Outlet
	records  []string
	rejected int
}

func (r *recorder) Send(_ context.Context, batch *engine.Batch) error {
	for _, e := range batch.Events {
		r.records = append(r.records, string(e.Body))
	}
	r.rejected += len(batch.Rejected)
	return nil
}

func FuzzFramingIgnoresHowBytesArrive(f *testing.F) {
	f.Add([]byte("one\r\n5 <1>\n\n3 <2>two\x00 \n99 <3>cut"), uint8(20), true)
	f.Add([]byte("a line that is too long\nshort\n12 <is too long>4 <ok>"), uint8(7), true)
	f.Fuzz(func(t *testing.T, stream []byte, limit uint8, counted bool) {
		listener := &Listener{MaxEventBytes: dsl.Size(limit) + 1, Framing: Framing{Delimiters: "\n\x00", Counted: counted}}
		frame := func(from io.Reader) *recorder {
			out, relay := new(recorder), new(Relay)
			relay.begin(&shift{source: &source{Listener: listener}, out: out})
			(&framer{relay: relay}).readAll(from, func(bool) {})
			return out
		}
		whole, bytewise := frame(bytes.NewReader(stream)), frame(iotest.OneByteReader(bytes.NewReader(stream)))
		if !slices.Equal(whole.records, bytewise.records) || whole.rejected != bytewise.rejected {
			t.Errorf("at once, %q and %d rejections; byte by byte, %q and %d", whole.records, whole.rejected, bytewise.records, bytewise.rejected)
		}
	})
}
