package loader

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes"
)

// offline sees no variables, as `validate` and `test` may not, and only the shipped files.
var offline = Loader{Environment: dsl.Environment{
	Lenient:   true,
	LookupEnv: func(string) (string, bool) { return "", false },
	ReadFile: func(path string) ([]byte, error) {
		return fs.ReadFile(os.DirFS(shipped), strings.TrimPrefix(filepath.ToSlash(path), shipped+"/"))
	},
}}

const shipped = "../../pipelines"

var quiet = slog.New(slog.DiscardHandler)

// survives compiles a file, and if it is valid gives an event to each transform, as a test would.
func survives(t *testing.T, path, content string) {
	t.Helper()
	defer func() {
		if r := recover(); r != nil {
			t.Fatalf("panic: %v\n%s\n%s", r, content, debug.Stack())
		}
	}()
	p := offline.Compile(path, []byte(content))
	problems := p.Doc.Diagnostics()
	for _, problem := range problems {
		if problem.Line < 1 || problem.Column < 1 || strings.Contains(problem.String(), "%!") && !strings.Contains(content, "%") {
			t.Errorf("a malformed diagnostic: %v\n%s", problem, content)
		}
	}
	if problems.Failed() {
		return
	}
	trial := engine.NewTrial(&engine.Host{Log: quiet}, p.Plan)
	// A schema registry is the one server that an event could be sent to.
	for _, n := range p.Nodes {
		if n.Role != engine.SourceRole && !strings.Contains(content, "registry") {
			_ = trial.Feed(n.Name, event.Event{Kind: event.JSON, Body: []byte(`{"x":1}`)})
		}
	}
}

var wrongShapes = []string{"null", `""`, "-1", "x", "[]", "[null]", "[[x]]", "{}", "{x: null}", `"${UNSET}"`, `"{{ x }}"`, `"{{"`}

// settingsOf lists each setting of a config as YAML, with %s for its value. A group
// of settings that many nodes share is gone into once.
func settingsOf(config reflect.Type, seen map[reflect.Type]bool) (templates []string) {
	for _, setting := range dsl.Settings(config) {
		templates = append(templates, setting.Name+": %s")
		t := setting.Field.Type
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		if t.Kind() == reflect.Struct && !seen[t] {
			seen[t] = true
			for _, inner := range settingsOf(t, seen) {
				templates = append(templates, setting.Name+": {"+inner+"}")
			}
		}
	}
	return templates
}

func TestNoNodePanicsOnAWrongSetting(t *testing.T) {
	frames := map[engine.Role]string{
		engine.SourceRole:    "sources: {it: {type: %s, %s}}\nsinks: {out: {type: discard, inputs: it}}",
		engine.TransformRole: "sources: {in: {type: stdin}}\ntransforms: {it: {type: %s, inputs: in, %s}}\nsinks: {out: {type: discard, inputs: it}}",
		engine.SinkRole:      "sources: {in: {type: stdin}}\nsinks: {it: {type: %s, inputs: in, %s}}",
	}
	seen := map[reflect.Type]bool{}
	for _, entry := range nodes.Catalog {
		t.Run(string(entry.Role)+" "+entry.Type, func(t *testing.T) {
			survives(t, "p.yaml", fmt.Sprintf(frames[entry.Role], entry.Type, ""))
			for _, setting := range settingsOf(entry.Config, seen) {
				for _, shape := range wrongShapes {
					survives(t, "p.yaml", fmt.Sprintf(frames[entry.Role], entry.Type, fmt.Sprintf(setting, shape)))
				}
			}
		})
	}
}

func shippedPipelines(t testing.TB) map[string]string {
	paths, err := Find([]string{shipped}, IsPipeline)
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no pipelines: %v", err)
	}
	contents := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		contents[path] = string(content)
	}
	return contents
}

// The test above has each setting alone. Here all but one are right.
func TestNoShippedPipelinePanicsWithOneValueSpoilt(t *testing.T) {
	spoilt := []yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!null"}, {Kind: yaml.ScalarNode, Value: "${UNSET}"}, {Kind: yaml.MappingNode}}
	for path, content := range shippedPipelines(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var root yaml.Node
			if err := yaml.Unmarshal([]byte(content), &root); err != nil {
				t.Fatal(err)
			}
			var turn int
			var spoil func(parent *yaml.Node)
			spoil = func(parent *yaml.Node) {
				for i, original := range parent.Content {
					if parent.Kind == yaml.MappingNode && i%2 == 0 {
						continue
					}
					turn++
					parent.Content[i] = &spoilt[turn%len(spoilt)]
					changed, _ := yaml.Marshal(&root)
					survives(t, path, string(changed))
					parent.Content[i] = original
					spoil(original)
				}
			}
			spoil(root.Content[0])
		})
	}
}

func FuzzCompile(f *testing.F) {
	for _, content := range shippedPipelines(f) {
		f.Add(content)
	}
	f.Add("x-a: &a {type: stdin}\nsources: {a: {<<: *a, schema: {b: [int]}}}\ntransforms:\n  s: {type: split, inputs: a, field: b}\n" +
		"  m:\n    type: map\n    inputs: s\n    steps:\n      - parse: {field: $meta.key, regex: '(?P<k>.)'}\n        when: >\n          b > 1\nsinks: {o: {type: stdout, inputs: m}}")
	f.Fuzz(func(t *testing.T, content string) { survives(t, "p.yaml", content) })
}

// BenchmarkCompile is a chain of nodes that each add a field, which is the worst for types.
func BenchmarkCompile(b *testing.B) {
	for _, count := range []int{10, 500, 2000, 8000} {
		var file strings.Builder
		file.WriteString("sources:\n  n0: {type: stdin, schema: {f0: int}}\ntransforms:\n")
		for i := 1; i < count; i++ {
			fmt.Fprintf(&file, "  n%d: {type: map, inputs: n%d, steps: [{when: f0 > %[1]d, set: {f%[1]d: '{{ f%[2]d + 1 }}'}}]}\n", i, i-1)
		}
		fmt.Fprintf(&file, "sinks:\n  out: {type: stdout, inputs: n%d}\n", count-1)
		b.Run(fmt.Sprint(count, " nodes"), func(b *testing.B) {
			for b.Loop() {
				if problems := offline.Compile("p.yaml", []byte(file.String())).Doc.Diagnostics(); len(problems) > 0 {
					b.Fatal(problems[0])
				}
			}
		})
	}
}
