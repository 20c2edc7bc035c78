package exprs

import (
	"strings"
	"testing"
)

func TestRegexExtract(t *testing.T) {
	for expression, want := range map[string]string{
		`regex_extract(s, "l+")`: `"ll"`, `regex_extract(s, "(l+)(o)")`: `"ll"`, `regex_extract(s, "(l+)(o)", 2)`: `"o"`,
		`regex_extract(s, "(l+)(o)", 0)`: `"llo"`, `regex_extract(s, "(H)(?<rest>.*)", "rest")`: `"éllo"`, `regex_extract(s, "H(x*)")`: `""`,
		`regex_extract(s, "x")`: ``, `regex_extract(s, "(x)?H")`: ``, `regex_extract(missing, "x")`: ``,
		`regex_extract($event, '"big":(\\d+)')`: `"9007199254740993"`,
	} {
		e, view, problems := compileTemplate(t, quoted(expression), sample)
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		if got, err := e.JSON(view); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v; want %s", expression, got, err, want)
		}
	}
	for expression, want := range map[string]string{
		`regex_extract(s, "(a)", 2)`: "no group `2`", `regex_extract(s, "(a)", "time")`: "no group `time`", `regex_extract(s, "(")`: "missing closing )",
	} {
		if _, _, problems := compileTemplate(t, quoted(expression), sample); !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: %v; want %s", expression, problems, want)
		}
	}
}
