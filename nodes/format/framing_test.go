package format

import (
	"slices"
	"testing"
)

func FuzzConfluentFrame(f *testing.F) {
	for _, seed := range []string{"", "\x00\x00\x00\x00\x07\x00", "\x00\x00\x00\x00\x07\x04\x02\x00rest", "\x010123456789abcdef\x02\x02", "\x00\x00\x00\x00\x07\xfe\xff\x7f"} {
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, indexed bool) {
		var first, second frame
		if first.parse(data, confluentFraming, indexed) != nil {
			return
		}
		if first.size > len(data) || len(first.indexes) > maxIndexes || indexed == (len(first.indexes) == 0) {
			t.Fatalf("%+v", first)
		}
		written := confluentFraming.prefix(first.id, first.indexes)
		err := second.parse(written, confluentFraming, indexed)
		if err != nil || second.id != first.id || !slices.Equal(second.indexes, first.indexes) || second.size != len(written) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
