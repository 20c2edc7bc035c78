package format

import (
	"errors"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

func logfmtEncoder(c *spec.Context, _ *Settings) NewEncoder {
	c.Needs("an object to write as logfmt", types.ObjectKind)
	return func(*engine.Env) Encoder { return new(logfmtWriter).encode }
}

// maxLogfmtKey bounds how much a deep object can repeat itself in its keys.
const maxLogfmtKey = 1024

type logfmtWriter struct{ key []byte }

func (w *logfmtWriter) encode(dst []byte, v *event.View) ([]byte, error) {
	body := v.Structured()
	if !event.IsObject(body) {
		return dst, errors.New("logfmt needs the event to be an object")
	}
	w.key = w.key[:0]
	line := w.appendPairs(dst, body, v.Arena)
	if len(line) == len(dst) {
		return dst, errors.New("logfmt cannot write an event with no fields")
	}
	return line[:len(line)-1], nil
}

// appendPairs appends each pair with a space after it. The keys of nested objects
// are joined by dots, and a list is its JSON.
func (w *logfmtWriter) appendPairs(dst, object []byte, arena *event.Arena) []byte {
	prefix := len(w.key)
	for member := range event.Members(object) {
		w.key = appendLogfmtKey(w.key[:prefix], member.Name())
		if event.IsObject(member.Value) && len(w.key) < maxLogfmtKey {
			w.key = append(w.key, '.')
			before := len(dst)
			if dst = w.appendPairs(dst, member.Value, arena); len(dst) > before {
				continue
			}
			w.key = w.key[:len(w.key)-1]
		}
		dst = append(append(dst, w.key...), '=')
		dst = append(appendLogfmtValue(dst, event.ValueOf(member.Value, arena).Text(arena)), ' ')
	}
	return dst
}

// appendLogfmtKey replaces what would end the key, as few readers take a quoted one.
func appendLogfmtKey(dst, name []byte) []byte {
	if len(name) == 0 {
		return append(dst, '_')
	}
	for _, c := range name {
		if endsKey[c] {
			c = '_'
		}
		dst = append(dst, c)
	}
	return dst
}

// appendLogfmtValue writes null as nothing, and so an empty string as "".
func appendLogfmtValue(dst, text []byte) []byte {
	for _, c := range text {
		if needsQuote[c] {
			return event.AppendString(dst, text)
		}
	}
	if text != nil && len(text) == 0 {
		return append(dst, `""`...)
	}
	return append(dst, text...)
}
