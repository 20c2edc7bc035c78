package format

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-logfmt/logfmt"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

var logfmtLines = map[string]string{
	"a=1 b=two\tc= d=\"\"":          `{"a":"1","b":"two","c":"","d":""}`,
	`msg="say \"hi\"\n" debug`:      `{"msg":"say \"hi\"\n","debug":true}`,
	`url=/a?b=c&d="e" http.code=1`:  `{"url":"/a?b=c&d=\"e\"","http.code":"1"}`,
	`"a b"=1`:                       `{"a b":"1"}`,
	`json="\ud83d\ude00" go="\x41"`: `{"json":"😀","go":"A"}`,
	`path="C:\Users\sam"`:           `{"path":"C:\\Users\\sam"}`,
	"a=\xff":                        "{\"a\":\"\ufffd\"}",
	`just some words`:               `invalid logfmt: there is no key=value pair`,
	`a="open`:                       `invalid logfmt at byte 8: expected a closing quote`,
	`a="x"y`:                        `invalid logfmt at byte 6: expected a space after the closing quote`,
	`a=1 =2`:                        `invalid logfmt at byte 5: expected a key`,
	`{"a":"b=c"}`:                   `invalid logfmt at byte 2: expected a key`,
}

func TestParseLogfmt(t *testing.T) {
	for line, want := range logfmtLines {
		got, err := ParseLogfmt([]byte(line), types.Any, nil)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func writeLogfmt(body []byte) (string, error) {
	v := event.NewIndex().NewView(nil)
	v.SetBody(event.JSON, body)
	line, err := new(logfmtWriter).encode(nil, v)
	return string(line), err
}

func TestWriteLogfmt(t *testing.T) {
	for body, want := range map[string]string{
		`{"id":9007199254740993,"v":1.0,"n":null,"e":"","ok":true}`: `id=9007199254740993 v=1.0 n= e="" ok=true`,
		`{"a":{"b":{"c":1},"d":{}},"l":[1, "x"],"z":2}`:             `a.b.c=1 a.d={} l="[1,\"x\"]" z=2`,
		`{"k ey=\n":"x\nevil=1","":1}`:                              `k_ey__="x\nevil=1" _=1`,
		`{}`:                                                        `logfmt cannot write an event with no fields`,
		`[1]`:                                                       `logfmt needs the event to be an object`,
	} {
		got, err := writeLogfmt([]byte(body))
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", body, got, want)
		}
	}
}

// readWithLibrary is an independent reading of one line.
func readWithLibrary(line []byte) (pairs map[string]string, err error) {
	pairs, decoder := map[string]string{}, logfmt.NewDecoder(bytes.NewReader(line))
	for decoder.ScanRecord() {
		for decoder.ScanKeyval() {
			pairs[string(decoder.Key())] = string(decoder.Value())
		}
	}
	return pairs, decoder.Err()
}

func TestWrittenLogfmtReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOfN(rapid.StringMatching(`[a-zé.]{1,5}`), rapid.String(), 1, 5).Draw(t, "fields")
		body, _ := json.Marshal(want)
		line, err := writeLogfmt(body)
		if err != nil || strings.ContainsAny(line, "\r\n") {
			t.Fatalf("wrote %q, %v", line, err)
		}
		got, err := readWithLibrary([]byte(line))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%q: %v\n%s", line, err, diff)
		}
	})
}

func FuzzParseLogfmt(f *testing.F) {
	for line := range logfmtLines {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		object, err := ParseLogfmt(line, types.Any, nil)
		if err != nil {
			return
		}
		var got map[string]any
		if err := json.Unmarshal(object, &got); err != nil || !utf8.Valid(object) {
			t.Fatalf("%q gave %q: %v", line, object, err)
		}
		// The two differ on purpose over escapes that JSON lacks, and what is not one line of UTF-8.
		want, err := readWithLibrary(line)
		if err != nil || !utf8.Valid(line) || bytes.ContainsAny(line, "\n") || bytes.Contains(line, []byte(`\'`)) {
			return
		}
		for key, value := range want {
			if got[key] != value && (got[key] != true || value != "") {
				t.Errorf("%q: %s is %q, want %q", line, key, got[key], value)
			}
		}
	})
}
