package httpnode

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// A JSON body is refused whole, or all of it is in the records.
func FuzzSplitBody(f *testing.F) {
	for _, body := range []string{`[{"a":1}, 2]`, "{\n \"a\": [1]\n}", `{"a":1}{"b":2}`, "{\"a\":\n{\"b\":2}\r\n", "\ufeff1\n2", "[\n{\"a\":1}\n"} {
		f.Add([]byte(body))
	}
	content := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", "\xef", "", "\xbb", "", "\xbf", "", "[", "", ",", "", "]", "").Replace
	f.Fuzz(func(t *testing.T, body []byte) {
		records, refused := split(body, "json", "")
		if refused != nil {
			if json.Valid(body) && bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) <= 1000 {
				t.Errorf("valid JSON is refused: %s", refused.reason)
			}
		} else if joined := bytes.Join(slices.Collect(records), nil); content(string(joined)) != content(string(body)) {
			t.Errorf("the records are %q", slices.Collect(records))
		}
	})
}
