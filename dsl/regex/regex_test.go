package regex

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func agree(t rapid.TB, pattern string, text []byte) {
	r, err := Compile(pattern)
	if err != nil {
		return
	}
	want := r.FindSubmatchIndex(text)
	if got := r.Find(text, new(UsualGroups)); !slices.Equal(got, want) || r.Match(text) != (want != nil) {
		t.Fatalf("%q on %q: got %v, want %v", pattern, text, got, want)
	}
	for _, template := range []string{"-", "<$1>"} {
		got, err := r.AppendReplaced(nil, text, []byte(template), 1<<30)
		if want := r.ReplaceAll(text, []byte(template)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%q to %q in %q: got %q, %v; want %q", pattern, template, text, got, err, want)
		}
	}
}

func drawPattern(t *rapid.T, depth int) string {
	atoms := []string{"a", "b", "ab", "é", " ", ".", `\d`, "[^a]", "[ab]", "[aé]", `\S`, "^", "$", "(?i:a)", `\x{FFFD}`}
	var pattern strings.Builder
	for range rapid.IntRange(1, 4).Draw(t, "length") {
		if shape := rapid.SampledFrom([]string{"", "", "", "(_)", "(_|_)", "(?:_)"}).Draw(t, "shape"); shape == "" || depth == 0 {
			pattern.WriteString(rapid.SampledFrom(atoms).Draw(t, "atom"))
			pattern.WriteString(rapid.SampledFrom([]string{"", "", "*", "+", "+", "?", "*?", "+?", "{2}", "{1,2}", "{2,}?"}).Draw(t, "repeat"))
		} else {
			for range strings.Count(shape, "_") {
				shape = strings.Replace(shape, "_", drawPattern(t, depth-1), 1)
			}
			pattern.WriteString(shape + rapid.SampledFrom([]string{"", "", "?"}).Draw(t, "optional"))
		}
	}
	return pattern.String()
}

func TestShortcutAgreesWithRegexp(t *testing.T) {
	texts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "é", " ", "1", "\n", "\xc3", "\xa9"}), 0, 8)
	for range 20 {
		rapid.Check(t, func(t *rapid.T) {
			pattern := drawPattern(t, 2)
			for range 10 {
				agree(t, pattern, []byte(strings.Join(texts.Draw(t, "text"), "")))
			}
		})
	}
}

var logPatterns = map[string]string{
	`^(\S+) \S+ (\S+) \[([^\]]+)\] "(GET|POST|PUT) (.*?) HTTP/[\d.]+" (\d{3}) (\d+|-)(?: "([^"]*)")?$`: `::1 - zoë [10/Oct/2026:13:55:36] "POST /a b HTTP/1.1" 200 - "curl"`,
	`took (?P<ms>\d+(?:\.\d+)?)ms`: "the query took 12.5ms",
	`^\[(.*)\] (\w+): (.*)$`:       "[a] b] WARN: the disk is full",
}

func TestLogPatternsTakeTheShortcut(t *testing.T) {
	for pattern, text := range logPatterns {
		agree(t, pattern, []byte(text))
		r, _ := Compile(pattern)
		if match, _ := r.findFrom([]byte(text), 0, new(UsualGroups)); match == nil {
			t.Errorf("%s needed the regexp package", pattern)
		}
	}
}

func TestAReplacementIsBounded(t *testing.T) {
	text := bytes.Repeat([]byte("x"), 1000)
	for _, pattern := range []string{"x", `\B`} {
		r, _ := Compile(pattern)
		if _, err := r.AppendReplaced(nil, text, text, 100_000); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func FuzzShortcut(f *testing.F) {
	for pattern, text := range logPatterns {
		f.Add(pattern, []byte(text))
	}
	f.Fuzz(func(t *testing.T, pattern string, text []byte) { agree(t, pattern, text) })
}
