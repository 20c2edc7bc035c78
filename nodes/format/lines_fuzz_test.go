package format

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dataflow/dataflow/dsl"
)

func FuzzLineReader(f *testing.F) {
	f.Add("\ufeffone\r\n\n \ntwo\na line that is too long\nlast", uint8(12))
	f.Fuzz(func(t *testing.T, stream string, limit uint8) {
		var want []string
		for line := range strings.SplitSeq(stream, "\n") {
			// Whether a byte order mark counts towards the limit depends on where a read ends.
			if strings.HasPrefix(line, "\ufeff") && len(line) > int(limit) {
				return
			}
			line = strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\r")
			if len(line) <= int(limit) && strings.Trim(strings.TrimPrefix(line, "\ufeff"), " \t\r") != "" {
				want = append(want, line)
			}
		}
		for _, from := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got []string
			lines := NewLineReader(from, nil, dsl.Size(limit))
			for ended := false; !ended; {
				batch, err := lines.Next()
				for _, e := range batch.Events {
					got = append(got, string(e.Body))
				}
				ended = err != nil
			}
			if !slices.Equal(got, want) || lines.Offset != int64(len(stream)) {
				t.Errorf("got %q up to byte %d, want %q", got, lines.Offset, want)
			}
		}
	})
}
