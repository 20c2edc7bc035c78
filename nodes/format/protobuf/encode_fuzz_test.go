package protobuf

import (
	"testing"

	"github.com/dataflow/dataflow/engine/event"
)

func FuzzEncode(f *testing.F) {
	m := mustParse(f, logFields+`google.protobuf.Value v = 13; google.protobuf.Duration d = 14; confluent.type.Decimal n = 15; map<sint64, M> k = 16;`)
	decode, encode := m.NewDecoder(), m.NewEncoder()
	f.Add([]byte(logJSON))
	f.Add([]byte(`{"v":{"a":[1,"b",null]},"d":"-1.5s","n":1.25e-3,"k":{"1":{}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if body = event.ValidUTF8(event.TrimJSON(body)); event.Validate(body) != nil {
			return
		}
		if written, err := encode(nil, body, nil); err == nil {
			if _, err := decode(nil, written); err != nil {
				t.Fatalf("it is written as %x: %v", written, err)
			}
		}
	})
}
