package event_test

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/dataflow/dataflow/engine/event"
)

func FuzzParsePath(f *testing.F) {
	f.Add(`a["b.c"]['d'].e`)
	f.Add(`$meta.headers["\u00e9\\"]`)
	f.Fuzz(func(t *testing.T, text string) {
		if path, err := event.ParsePath(text); err == nil {
			if again, err := event.ParsePath(path.String()); err != nil || !again.Equal(path) {
				t.Errorf("%q is spelt %s, which reads as %q, %v", path.Keys, path, again.Keys, err)
			}
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, text := range []string{"0", "-9223372036854775808", "9223372036854775808", "999999999999999999", "-", "1.0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		if got, ok := event.ParseInt([]byte(text)); ok != (err == nil && text[0] != '+') || ok && got != want {
			t.Errorf("got %d, %t; strconv gives %d, %v", got, ok, want, err)
		}
	})
}

// People edit the files of rejected events, which is where this comes from.
func FuzzRestoreMeta(f *testing.F) {
	f.Add([]byte(`{"time":"2026-01-02T03:04:05.6Z","sample_rate":3,"key":"k","headers":{"a":"b"},"mine":[1],"gone":null}`))
	f.Fuzz(func(t *testing.T, meta []byte) {
		var first, second event.Event
		if meta = event.TrimJSON(meta); event.Validate(meta) != nil || first.RestoreMeta(meta) != nil {
			return
		}
		written := first.AppendMeta(nil)
		if !json.Valid(written) || second.RestoreMeta(written) != nil || string(second.AppendMeta(nil)) != string(written) {
			t.Errorf("it is written as %s, and then as %s", written, second.AppendMeta(nil))
		}
	})
}
