// Package pipetest runs a pipeline inside a test's own process, through the real
// compiler and engine.
package pipetest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/rejects"
	"github.com/dataflow/dataflow/nodes/console"
	"github.com/dataflow/dataflow/nodes/transform"
)

// Patience is how long a test waits for anything. It is far above what is needed,
// so that a busy machine fails nothing.
const Patience = 60 * time.Second

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Buffer is a bytes.Buffer for several goroutines.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Lines returns the lines written so far.
func (b *Buffer) Lines() []string {
	return strings.FieldsFunc(b.String(), func(r rune) bool { return r == '\n' })
}

// Rig is a place to run a pipeline. Its fields may be changed before Start.
type Rig struct {
	// Dir holds the pipeline file, and the data folder below it.
	Dir string
	// Vars are all the variables that the pipeline can see.
	Vars           map[string]string
	Host           *engine.Host
	Stdout, Stderr Buffer
	*engine.Pipeline

	t       testing.TB
	catalog spec.Catalog
	stdin   *io.PipeWriter
}

// New makes a rig with the console nodes, the transforms and some further nodes.
func New(t testing.TB, nodes ...spec.Catalog) *Rig {
	r := &Rig{t: t, Dir: t.TempDir(), Vars: map[string]string{}, catalog: slices.Concat(append(nodes, console.Nodes, transform.Nodes)...)}
	r.Host = &engine.Host{Log: slog.New(slog.NewTextHandler(&r.Stderr, nil)), DataDir: filepath.Join(r.Dir, "data"), Stdout: &r.Stdout}
	t.Cleanup(func() {
		if r.Pipeline != nil {
			_ = r.Kill()
		}
		if t.Failed() {
			t.Logf("the pipeline's log:\n%s", r.Stderr.String())
		}
	})
	return r
}

// Compile compiles a pipeline named "test". Tabs are taken for two spaces.
func (r *Rig) Compile(yaml string) *compiler.Pipeline {
	doc := dsl.Parse(filepath.Join(r.Dir, "test.yaml"), []byte(strings.ReplaceAll(yaml, "\t", "  ")), dsl.Environment{
		LookupEnv: func(name string) (string, bool) {
			value, ok := r.Vars[name]
			return value, ok
		},
	})
	return compiler.Compile(doc, compiler.Options{Catalog: r.catalog, Now: r.Host.Now})
}

// Problems returns a pipeline's diagnostics as text.
func (r *Rig) Problems(yaml string) string { return r.Compile(yaml).Doc.Diagnostics().Error() }

// Start starts a pipeline. After Stop, Finish or Kill it can be called again, and
// finds the same data folder.
func (r *Rig) Start(yaml string) *Rig {
	r.t.Helper()
	r.Host.Stdin, r.stdin = io.Pipe()
	pipeline := engine.NewPipeline(r.Host, "test")
	r.apply(pipeline, yaml)
	r.Pipeline = pipeline
	return r
}

// Reload changes the running pipeline.
func (r *Rig) Reload(yaml string) *engine.Change {
	r.t.Helper()
	return r.apply(r.Pipeline, yaml)
}

func (r *Rig) apply(pipeline *engine.Pipeline, yaml string) *engine.Change {
	r.t.Helper()
	compiled := r.Compile(yaml)
	if problems := compiled.Doc.Diagnostics(); problems.Failed() {
		r.t.Fatal(problems)
	}
	change, err := pipeline.Prepare(compiled.Plan)
	if err != nil {
		r.t.Fatal(err)
	}
	change.Commit()
	return change
}

// Send writes lines to the pipeline's standard input.
func (r *Rig) Send(lines ...string) {
	if _, err := io.WriteString(r.stdin, strings.Join(lines, "\n")+"\n"); err != nil {
		r.t.Error(err)
	}
}

// Finish closes standard input, waits for the sources to end, and stops.
func (r *Rig) Finish() {
	r.t.Helper()
	_ = r.stdin.Close()
	select {
	case <-r.Ended():
	case <-time.After(Patience):
		r.t.Fatal("the sources did not end")
	}
	if err := r.Stop(Patience); err != nil {
		r.t.Fatal(err)
	}
}

// Run starts a pipeline, gives it lines and finishes. It returns what was printed.
func (r *Rig) Run(yaml string, lines ...string) []string {
	r.t.Helper()
	if r.Start(yaml); len(lines) > 0 {
		r.Send(lines...)
	}
	r.Finish()
	return r.Stdout.Lines()
}

// Stop stops as SIGTERM does, and waits for pending events for at most drain.
func (r *Rig) Stop(drain time.Duration) error {
	patience, giveUp := context.WithTimeout(context.Background(), drain)
	defer giveUp()
	deadline, leave := context.WithTimeout(context.Background(), drain+Patience)
	defer leave()
	defer r.stdin.Close()
	return r.Pipeline.Stop(patience, deadline)
}

// Kill stops at once, and leaves pending events unacknowledged.
func (r *Rig) Kill() error { return r.Stop(0) }

// Node returns the state of a node.
func (r *Rig) Node(name string) engine.NodeState {
	nodes := r.Nodes()
	return nodes[slices.IndexFunc(nodes, func(n engine.NodeState) bool { return n.Name == name })]
}

// Rejected reads rejected.ndjson.
func (r *Rig) Rejected() (records []engine.Record) {
	r.t.Helper()
	content, _ := os.ReadFile(filepath.Join(r.Host.DataDir, "test", rejects.File))
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var record engine.Record
		if err := json.Unmarshal(line, &record); err != nil {
			r.t.Fatalf("%q: %v", line, err)
		}
		records = append(records, record)
	}
	return records
}
