package dsl

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

type config struct {
	Text    string        `yaml:"text"`
	Number  int           `yaml:"number"`
	Wait    time.Duration `yaml:"wait"`
	Size    Size          `yaml:"size"`
	List    []string      `yaml:"list"`
	File    File          `yaml:"file"`
	Private Secret        `yaml:"private"`
}

func decode(content string, vars map[string]string) (config, Diagnostics) {
	doc := Parse("p.yaml", []byte(content), Environment{
		LookupEnv: func(name string) (string, bool) {
			value, ok := vars[name]
			return value, ok
		},
		ReadFile: func(path string) ([]byte, error) {
			if value, ok := vars[path]; ok {
				return []byte(value), nil
			}
			return nil, fs.ErrNotExist
		},
	})
	var c config
	if doc.Root != nil {
		doc.Decode(doc.Root, doc.Root, "it", &c, doc.Root.AnchorKeys()...)
	}
	return c, doc.Diagnostics()
}

func TestVariablesAreUsedAsTheyStand(t *testing.T) {
	for _, value := range []string{">x", "p@s$w0rd", "{{x}}", "123", "${OTHER}", "a: b", "$1", " # c", "null", ""} {
		got, problems := decode("text: ${V}\nprivate: a${V}", map[string]string{"V": value, "OTHER": "no"})
		if len(problems) > 0 || got.Text != value || got.Private.Reveal() != "a"+value {
			t.Errorf("%q became %q and %q: %v", value, got.Text, got.Private.Reveal(), problems)
		}
	}
}

func TestDecode(t *testing.T) {
	vars := map[string]string{"N": "12", "L": "a, b,", "EMPTY": "", "key": "from a file\r\n"}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("text: é\r\n")
	for content, want := range map[string]config{
		`text: '^(a)$1 $${N} $N'`:                         {Text: "^(a)$1 ${N} $N"},
		"number: ${N}\nwait: ${N}s\nsize: ${N}KiB":        {Number: 12, Wait: 12 * time.Second, Size: 12 << 10},
		"text: ${NOPE:-x:y}${EMPTY:-z}":                   {Text: "x:yz"},
		"text: ${file:key}":                               {Text: "from a file"},
		"list: ${L}":                                      {List: []string{"a", "b"}},
		`list: ["${L}", "c,d"]`:                           {List: []string{"a", "b", "c,d"}},
		"list: one\nwait: 7d\ntext: 1.10":                 {List: []string{"one"}, Wait: 7 * 24 * time.Hour, Text: "1.10"},
		"x-a: &a {text: t, number: 1}\n<<: *a\nnumber: 2": {Text: "t", Number: 2},
		"\ufefftext: a\r\nnumber: 1\r\n":                  {Text: "a", Number: 1},
		"---\ntext:\ta\n...\n---\n":                       {Text: "a"},
		utf16:                                             {Text: "é"},
	} {
		got, problems := decode(content, vars)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(Secret{})); diff != "" || len(problems) > 0 {
			t.Errorf("%q: %v\n%s", content, problems, diff)
		}
	}
}

func TestAbsurdFilesAreRefused(t *testing.T) {
	bomb, chain := "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n", "x-0: &a0 []\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
		chain += fmt.Sprintf("x-%d: &a%[1]d [[[[[*a%d]]]]]\n", i, i-1)
	}
	for name, c := range map[string]struct{ content, want string }{
		"aliases":      {bomb, "more than 1000000 values"},
		"long aliases": {"x-a: &a " + strings.Repeat("a", 1<<20) + "\nlist: [" + strings.Repeat("*a, ", 1000) + "]", "more than 1000000 values"},
		"deep aliases": {chain, "nested more than 100 levels"},
		"a loop":       {"x-a: &a [*a]", "inside its own anchor"},
		"nesting":      {"list: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested more than 100 levels"},
		"more nesting": {strings.Repeat("[", 1<<20), "nested more than 100 levels"},
		"size":         {strings.Repeat("#", MaxFileBytes+1), "larger than 8MiB"},
		"Latin-1":      {"text: a\nfile: caf\xe9 x\n", "2:10: the file is not UTF-8"},
		"no-break":     {"text:\u00a0a\nfile: b", "1:6: this is a no-break space"},
		"a code fence": {"```yaml\ntext: a\n```", "1:1: a Markdown code fence"},
		"binary":       {"text: a\x00", "1:8: the file holds a control character"},
	} {
		if _, problems := decode(c.content, nil); len(problems) != 1 || !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%s: want one error with %q, got %.300s", name, c.want, problems.Error())
		}
	}
}

func TestManyProblemsAreCapped(t *testing.T) {
	_, problems := decode("list: ["+strings.Repeat("[], ", 20_000)+"]", nil)
	if last := problems[len(problems)-1]; len(problems) != maxDiagnostics+1 || last.Message != "only the first 1000 errors are shown" {
		t.Errorf("got %d problems, ending with %v", len(problems), last)
	}
}

func TestSecretsStayOutOfDiagnostics(t *testing.T) {
	for _, content := range []string{
		"{private: hunter2, number: x}",
		"private: ${V}\nnumber: ${V}",
		"number: ${file:key}",
		"{privat: hunter2}",
		"{password: my hunter2, [}",
		"{password: 'a,hunter2', [}",
		"{password: $hunter2, [}",
		`{Authorization: "Bearer hunter2", [}`,
		`{token: "${T:-hunter2}", [}`,
		"{url: 'https://bob:p@hunter2@example.com', [}",
		"password:hunter2\ntext: a",
	} {
		_, problems := decode(content, map[string]string{"V": "hunter2", "key": "hunter2"})
		if !problems.Failed() || strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("%q gave:\n%v", content, problems)
		}
	}
}

func TestTheNameOfAnUnsetSecretIsShown(t *testing.T) {
	if _, problems := decode("private: ${TOKEN}", nil); len(problems) != 1 || problems[0].Source != "private: ${TOKEN}" {
		t.Error(problems)
	}
}
