package avro

import (
	"errors"
	"testing"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// A registry supplies schemas, so they are input as much as events are.
func FuzzSchemaAndEncode(f *testing.F) {
	f.Add(logSchema, []byte(logJSON))
	f.Add(chain, []byte(`{"next":{"next":null}}`))
	f.Add(money, []byte("-1.25e1"))
	f.Add(logical("long", "time-micros"), []byte(`"01:02:03.5"`))
	f.Fuzz(func(t *testing.T, schema string, body []byte) {
		s, err := Parse(schema)
		if err != nil {
			return
		}
		if read, err := s.appendJSON(nil, body); err == nil && event.Validate(read) != nil {
			t.Fatalf("read as Avro, it gives %s", read)
		}
		if body = event.ValidUTF8(event.TrimJSON(body)); event.Validate(body) != nil {
			return
		}
		if written, err := s.NewEncoder()(nil, body, nil); err == nil {
			if _, err := s.appendJSON(nil, written); err != nil && !errors.Is(err, transcode.ErrTooLarge) {
				t.Fatalf("it is written as %x: %v", written, err)
			}
		}
	})
}
