package connector

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dataflow/dataflow/cmd/importer"
)

// Any file is read or refused. Any text, spelt as escapes on continued lines, comes back as it was.
func FuzzRead(f *testing.F) {
	f.Add("# note\r\na.b = c\\\r\n  d\nface: \\ud83d\\ude00 😀")
	f.Add(`{"name":"n","config":{"tasks.max":1,"topics":null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Read([]byte(text))
		file := []byte("key=")
		for _, unit := range utf16.Encode([]rune(text)) {
			file = fmt.Appendf(file, "\\\r\n  \\u%04x", unit)
		}
		if strings.ContainsRune(text, utf8.RuneError) || len(file) > importer.MaxFileBytes {
			return
		}
		if values, err := Read(file); err != nil || values["key"] != text {
			t.Errorf("got %q, %v", values, err)
		}
	})
}

// Any line is read or refused. Any text, quoted as a password, comes back as it was.
func FuzzJAAS(f *testing.F) {
	f.Add(`Module required /* note */ username='a\101' password="b\"//;" key=${file:a:b};`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseJAAS(text)
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text)
		if options, err := parseJAAS(`Module required password="` + quoted + `";`); err != nil || options["password"] != text {
			t.Errorf("got %q, %v", options, err)
		}
	})
}
