package jmx_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/dataflow/dataflow/nodes/jmx/render"
	"github.com/dataflow/dataflow/nodes/jmx/rmi"
)

// FuzzReply takes a reply through the reader, and everything that looks at its values.
func FuzzReply(f *testing.F) {
	sizes := map[int]bool{}
	for _, call := range slices.Sorted(maps.Keys(recording.replies)) {
		if reply := recording.replies[call]; len(reply) < 8<<10 && !sizes[len(reply)] {
			sizes[len(reply)] = true
			f.Add(reply)
		}
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		_, value, err := readReply(reply)
		if err != nil {
			_ = err.Error()
			return
		}
		_, _ = rmi.ParseStub(value)
		_ = (&rmi.Exception{Thrown: value}).Error()
		const limit = 64 << 10
		for _, appendValue := range []render.Func{render.Typed, render.String} {
			if out, err := appendValue(nil, value, limit); err == nil && (!json.Valid(out) || !utf8.Valid(out) || len(out) > limit) {
				t.Errorf("not valid JSON within the limit: %s", out)
			}
		}
	})
}
