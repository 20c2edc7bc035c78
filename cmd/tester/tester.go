package tester

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/dsl"
)

// Tester runs test files.
type Tester struct {
	// Results takes a line for each test, and Problems what is wrong with a file.
	Results, Problems io.Writer
	// Only, if set, chooses the tests by name.
	Only *regexp.Regexp

	passed, failed, invalid int
}

// Run runs files and folders, and reports whether all went well. A pipeline file
// stands for the test file beside it.
func (t *Tester) Run(paths []string) (ok bool, err error) {
	files, err := find(paths)
	if err != nil {
		return false, err
	}
	for _, path := range files {
		content, err := loader.Read(path)
		if err != nil {
			return false, err
		}
		if problems := t.runFile(dsl.Parse(path, content, dsl.Environment{})); problems.Failed() {
			t.invalid++
			fmt.Fprintln(t.Problems, problems.Error())
		}
	}
	if t.passed+t.failed+t.invalid == 0 {
		return false, fmt.Errorf("no test's name matches `%s`", t.Only)
	}
	summary := fmt.Sprintf("%d passed", t.passed)
	if t.failed > 0 {
		summary += fmt.Sprintf(", %d failed", t.failed)
	}
	if t.invalid > 0 {
		summary += ", " + dsl.Count(t.invalid, "file") + " could not run"
	}
	_, err = fmt.Fprintln(t.Results, summary)
	return t.failed+t.invalid == 0, err
}

func find(paths []string) (files []string, err error) {
	named, err := loader.Find(paths, loader.IsTest)
	if err != nil {
		return nil, err
	}
	for _, path := range named {
		if !loader.IsTest(path) {
			if beside := loader.TestOf(path); exists(beside) {
				path = beside
			} else if len(named) > 1 {
				continue // a shell's *.yaml also names the pipelines that have no tests
			}
		}
		if !slices.Contains(files, path) {
			files = append(files, path)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no test files (*.test.yaml) in %s", strings.Join(paths, ", "))
	}
	return files, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// runFile returns what keeps the file's tests from running.
func (t *Tester) runFile(doc *dsl.Document) dsl.Diagnostics {
	var f file
	switch {
	case doc.Root == nil:
	case doc.Root.Get("sources") != nil:
		doc.Errorf(doc.Root, "this is a pipeline, and there is no test file beside it").Hint("the tests of NAME.yaml go in NAME.test.yaml")
	default:
		doc.Decode(doc.Root, doc.Root, "a test file", &f, doc.Root.AnchorKeys()...)
	}
	if doc.Errors() > 0 {
		return doc.Diagnostics()
	}
	extension := filepath.Ext(doc.Path)
	path := cmp.Or(string(f.Pipeline), strings.TrimSuffix(doc.Path, ".test"+extension)+extension)
	content, err := loader.Read(path)
	if err != nil {
		doc.Errorf(cmp.Or(doc.NodeOf(&f.Pipeline), doc.Root), "%v", err).Hint("`pipeline` is a path from the test file's folder")
		return doc.Diagnostics()
	}
	for i := range f.Tests {
		test, name := &f.Tests[i], fmt.Sprint("test ", i+1)
		if test.Name != nil {
			name = test.Name.Text
		}
		if t.Only != nil && !t.Only.MatchString(name) {
			continue
		}
		r, before := &run{doc: doc, now: time.Time(test.Now)}, doc.Errors()
		r.pipeline = loader.Loader{LookupEnv: test.lookupEnv, Lenient: true, Now: r.clock}.Compile(path, content)
		if problems := r.pipeline.Doc.Diagnostics(); problems.Failed() {
			return append(doc.Diagnostics(), problems...)
		}
		if r.read(test); doc.Errors() == before {
			t.report(doc.Path+": "+name, r.pipeline.Plan.Redact(strings.Join(r.failures(uint64(test.Seed)), "\n")))
		}
	}
	return doc.Diagnostics()
}

func (t *Tester) report(name, failures string) {
	if failures == "" {
		t.passed++
		fmt.Fprintln(t.Results, "ok  ", name)
		return
	}
	t.failed++
	fmt.Fprintf(t.Results, "FAIL %s\n%s\n", name, indent(failures))
}
