package reference

import (
	"bytes"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes"
)

// validator checks YAML against our schema, with a library that knows nothing of us.
func validator(t *testing.T) func(content string) error {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	comments, err := Embedded()
	must(err)
	text, err := Schema(nodes.Catalog, comments)
	must(err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("pipeline.json", document))
	compiled, err := compiler.Compile("pipeline.json")
	must(err)
	return func(content string) error {
		doc := dsl.Parse("p.yaml", []byte(content), dsl.Environment{})
		if doc.Root == nil {
			return doc.Diagnostics()
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(doc.Root.AppendJSON(nil)))
		must(err)
		return compiled.Validate(value)
	}
}

var (
	yamlBlock  = regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```")
	hasSources = regexp.MustCompile(`(?m)^sources:`)
)

// Both the compiler and the JSON Schema must accept every pipeline that we publish.
func TestPublishedPipelinesAreValid(t *testing.T) {
	repo, validate, found := os.DirFS("../.."), validator(t), 0
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md", "pipelines/*.yaml", "cmd/starter/*.yaml"} {
		names, _ := fs.Glob(repo, pattern)
		for _, name := range names {
			content, err := fs.ReadFile(repo, name)
			if err != nil {
				t.Fatal(err)
			}
			blocks := yamlBlock.FindAllStringSubmatch(string(content), -1)
			if loader.IsPipeline(name) {
				blocks = [][]string{{"", "", string(content)}}
				if _, err := fs.Stat(repo, loader.TestOf(name)); err != nil {
					t.Errorf("%s has no tests", name)
				}
			}
			for _, block := range blocks {
				// A block in a list is indented with its fence.
				pipeline := strings.ReplaceAll("\n"+block[2], "\n"+block[1], "\n")[1:]
				if !hasSources.MatchString(pipeline) {
					continue
				}
				found++
				compiled := loader.Loader{Lenient: true}.Compile("../../"+name, []byte(pipeline))
				if problems := compiled.Doc.Diagnostics(); problems.Failed() {
					t.Errorf("counting lines from the block's start:\n%v", problems)
				} else if err := validate(pipeline); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	}
	if found < 4 {
		t.Errorf("found only %d pipelines", found)
	}
}

func TestSchemaRefusesMistakes(t *testing.T) {
	const valid = `
x-note: anything
sources: {in: {type: stdin, format: json}}
transforms: {it: {type: map, inputs: in, steps: [remove: a]}}
sinks: {out: {type: file, path: out, inputs: [it], batch: {linger: 1s, max_events: "${N}"}}}`
	validate := validator(t)
	if err := validate(valid); err != nil {
		t.Fatal(err)
	}
	for right, wrong := range map[string]string{
		"format:": "fromat:", "json": "jsno", "stdin": "stdout", "remove": "remvoe", "linger": "lingre", "1s": "soon",
		`"${N}"`: "0", "path: out, ": "", "inputs: in, ": "", "transforms": "transform",
	} {
		if validate(strings.Replace(valid, right, wrong, 1)) == nil {
			t.Errorf("the schema accepts `%s` in place of `%s`", wrong, right)
		}
	}
}
