// Package loader finds pipeline files and compiles them.
package loader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes"
)

// Loader compiles files against the whole catalog. Its zero value is for a real run.
type Loader struct {
	dsl.Environment
	// Now is the clock of now(). It defaults to the real one.
	Now func() time.Time
}

// IsYAML reports whether a folder's entry is a file that we read. Hidden ones
// are editors' copies, or the inner workings of a Kubernetes volume.
func IsYAML(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return (extension == ".yaml" || extension == ".yml") && !strings.HasPrefix(filepath.Base(name), ".")
}

// IsTest reports whether a file holds tests, not a pipeline.
func IsTest(name string) bool {
	return IsYAML(name) && strings.EqualFold(filepath.Ext(strings.TrimSuffix(name, filepath.Ext(name))), ".test")
}

// TestOf is the path of a pipeline's test file.
func TestOf(pipeline string) string {
	extension := filepath.Ext(pipeline)
	return strings.TrimSuffix(pipeline, extension) + ".test" + extension
}

// IsPipeline reports whether a folder's entry is a pipeline file.
func IsPipeline(name string) bool { return IsYAML(name) && !IsTest(name) }

// Find lists the files that are named, and the wanted ones directly inside the
// folders that are, each once.
func Find(paths []string, wanted func(name string) bool) (files []string, err error) {
	seen := map[string]bool{}
	add := func(file string) {
		if !seen[filepath.Clean(file)] {
			files, seen[filepath.Clean(file)] = append(files, file), true
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, dsl.Cause(err))
		}
		if !info.IsDir() {
			add(path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && wanted(entry.Name()) {
				add(filepath.Join(path, entry.Name()))
			}
		}
	}
	return files, nil
}

// Read reads a YAML file, but no more of it than shows that it is too large.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, dsl.Cause(err))
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, dsl.MaxFileBytes+1))
}

// Compile compiles the content of one pipeline file.
func (l Loader) Compile(path string, content []byte) *compiler.Pipeline {
	return compiler.Compile(dsl.Parse(path, content, l.Environment), compiler.Options{Catalog: nodes.Catalog, Now: l.Now})
}

// ErrNoPipelines means that the folders that were named hold no pipeline file.
var ErrNoPipelines = errors.New("no pipeline files (*.yaml, *.yml)")

// Load compiles files and folders, as pipelines that are to run together. Its
// error is only about finding and reading them: see Diagnostics for the rest.
func (l Loader) Load(paths []string) ([]*compiler.Pipeline, error) {
	files, err := Find(paths, IsPipeline)
	if len(files) == 1 && IsTest(files[0]) {
		return nil, fmt.Errorf("%s holds tests, not a pipeline: give it to `dataflow test`", files[0])
	}
	// A shell's *.yaml also names the tests.
	if files = slices.DeleteFunc(files, IsTest); len(files) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%w in %s", ErrNoPipelines, strings.Join(paths, ", ")))
	}
	pipelines := make([]*compiler.Pipeline, len(files))
	for i, file := range files {
		content, err := Read(file)
		if err != nil {
			return nil, err
		}
		pipelines[i] = l.Compile(file, content)
	}
	compiler.CheckTogether(pipelines)
	return pipelines, nil
}

// Diagnostics gathers the problems of several pipelines.
func Diagnostics(pipelines []*compiler.Pipeline) (all dsl.Diagnostics) {
	for _, p := range pipelines {
		all = append(all, p.Doc.Diagnostics()...)
	}
	return all
}
