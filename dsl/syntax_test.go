package dsl

import (
	"strings"
	"testing"
)

func TestSyntaxErrorsNameTheLineAtFault(t *testing.T) {
	const (
		quote   = "this quote is never closed"
		colon   = "this line has no `key: value`"
		bracket = "a `[` or `{` here is not closed"
	)
	for content, want := range map[string]string{
		"a: 1\nb: \"x\nc: 2\n":                             "2:4: " + quote,
		"a: \"it's\nb: 2\nc: \"y\"\n":                      "1:4: " + quote,
		"a: 'x\nb: 2\nc: 'y'\n":                            "1:4: " + quote,
		"a: \"x\nb:\n  c: \"y\"\n  d: 2\n":                 "1:4: " + quote,
		"a: \"two\n  lines\"\nb: c: d\n":                   "3:5: a value that holds `: `",
		"a\n  b: 1\n":                                      "1:1: " + colon,
		"a:\n  type stdin\n\n  # note\n  format: text\n":   "2:3: " + colon,
		"a:\n  type:stdin\n  format: text\n":               "2:3: " + colon,
		"a:\n  - set\n      b: 1\n":                        "2:3: " + colon,
		"a:\n  type:\u00a0stdin\n  format: text\n":         "2:8: this is a no-break space",
		"a:\n  b: 1\n    c: 2\n":                           "3:5: this key is indented further",
		"a:\n  inputs: [x,\n  steps:\n    - set: {a: 1}\n": "2:11: " + bracket,
		"a:\n  inputs: [x\n  type: map\n":                  "2:11: " + bracket,
		"a: 1\nb: [\n":                                     "2:4: " + bracket,
		"a: [\n  x,\n  ]\nb: ,\n":                          "4:1: not valid YAML",
		"a: [\n  x,\n  *y,\n  ]\n":                         "3:3: there is no anchor",
	} {
		for _, content := range []string{content, "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")} {
			if _, problems := decode(content, nil); len(problems) != 1 || !strings.HasPrefix(problems.Error(), "p.yaml:"+want) {
				t.Errorf("%q: want %q, got %v", content, want, problems)
			}
		}
	}
}
