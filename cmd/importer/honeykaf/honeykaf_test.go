package honeykaf

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/cmd/tester"
)

// passes imports args, and checks with `dataflow test` that the edits turn each `data` into another.
func passes[T any](t *testing.T, args []string, given, expected []T) {
	t.Helper()
	pipeline, err := Import(append(args, "-d", "web"))
	if err != nil {
		t.Fatal(err)
	}
	messages := func(all []T) string {
		var list []map[string]T
		for _, data := range all {
			list = append(list, map[string]T{"data": data})
		}
		text, _ := json.Marshal(list)
		return string(text)
	}
	dir := t.TempDir()
	tests := fmt.Sprintf("tests:\n- input: {messages: %s}\n  expect: {edited: %s}", messages(given), messages(expected))
	for name, content := range map[string]string{"p.yaml": string(pipeline), "p.test.yaml": tests} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var report strings.Builder
	if ok, err := (&tester.Tester{Results: &report, Problems: &report, Only: regexp.MustCompile("")}).Run([]string{dir}); !ok {
		t.Fatalf("%q: %v\n%s", args, err, &report)
	}
}

func TestWholeNumbersKeepTheirHashes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var given, expected []map[string]any
	for digits := range 16 {
		power := int64(math.Pow10(digits))
		for _, n := range []int64{power - 1, power, power + 1, power * 2, random.Int64N(power * 9)} {
			given = append(given, map[string]any{"id": n})
			expected = append(expected, map[string]any{"id": fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, float64(n))))})
		}
	}
	passes(t, []string{"--scrub_field", "id"}, given, expected)
}

func TestTextStaysText(t *testing.T) {
	for _, text := range []string{"a.b", "${HOME}", "$${x}", "{{ 1 }}", "}}", `a'b"c\`, "a\nb: c", "# x", "true", "5", "null", "<<", "é, [ü]", " "} {
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte("v")))
		passes(t, []string{"--add_field", text + "=" + text}, []map[string]string{{}}, []map[string]string{{text: text}})
		passes(t, []string{"--scrub_field", text, "--drop_field", text + "2", "--dynsampling", text},
			[]map[string]string{{text: "v", text + "2": "v"}}, []map[string]string{{text: hash}})
	}
}

// Any file gives an error or a pipeline, and the pipeline never holds the key.
func FuzzFile(f *testing.F) {
	f.Add("[Required Options]\nDataset = web\n[Application Options]\nAddFields = a=b\nRequestShape = \"r\"")
	f.Add("# start\nhoneykaf -d 'web' \\\n --scrub_field id --dynsampling=a")
	path := filepath.Join(f.TempDir(), "file")
	f.Fuzz(func(t *testing.T, text string) {
		const key = "5e0c1f7a9b3d"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		pipeline, err := Import([]string{path, "-k", key})
		if (err == nil) == (len(pipeline) == 0) || strings.Contains(string(pipeline), key) && !strings.Contains(text, key) {
			t.Errorf("got %v, and:\n%s", err, pipeline)
		}
	})
}
