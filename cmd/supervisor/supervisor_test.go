package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

type rig struct {
	*supervisor.Supervisor
	t      *testing.T
	host   *engine.Host
	stdout pipetest.Buffer
}

func newRig(t *testing.T, stayUp bool) *rig {
	r := &rig{t: t}
	r.host = &engine.Host{Log: slog.New(slog.DiscardHandler), DataDir: t.TempDir(), Stdout: &r.stdout}
	r.Supervisor = supervisor.New(r.host, supervisor.Options{DrainTimeout: pipetest.Patience, StayUp: stayUp})
	t.Cleanup(func() {
		r.Abandon()
		_ = r.Stop()
	})
	return r
}

const (
	endless = "{type: generate, count: 0, per_second: 200}"
	three   = "{type: generate, count: 3}"
	printer = "{type: stdout, inputs: [in]}"
	nowhere = "{type: discard, inputs: [in]}"
)

func (r *rig) compile(name, source, sink string) *compiler.Pipeline {
	p := loader.Loader{}.Compile(name+".yaml", []byte("sources:\n  in: "+source+"\nsinks:\n  out: "+sink))
	if problems := p.Doc.Diagnostics(); problems.Failed() {
		r.t.Fatal(problems)
	}
	return p
}

// scripted is a pipeline whose source is a function.
func (r *rig) scripted(name string, run sourceFunc) *compiler.Pipeline {
	p := r.compile(name, endless, nowhere)
	p.Plan.Nodes[0].OpenSource = func(*engine.Env) (engine.Source, error) { return run, nil }
	return p
}

type sourceFunc func(context.Context) error

func (f sourceFunc) Run(ctx context.Context, _ engine.Outlet) error { return f(ctx) }
func (sourceFunc) Close() error                                     { return nil }

func (r *rig) apply(pipelines ...*compiler.Pipeline) supervisor.Report {
	r.t.Helper()
	report, err := r.Apply(pipelines)
	if err != nil {
		r.t.Fatal(err)
	}
	return report
}

func (r *rig) isDone() bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

func (r *rig) awaitLines(count int) {
	r.t.Helper()
	pipetest.Eventually(r.t, "output", func() bool { return len(r.stdout.Lines()) >= count })
}

func TestAFinishedSourceCanHaveItsSinkMendedAndIsNotReadAgain(t *testing.T) {
	r := newRig(t, false)
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	r.apply(r.compile("p", three, fmt.Sprintf("{type: http, inputs: [in], url: %q}", down.URL)))
	<-r.Pipelines()[0].Ended()
	pipetest.Eventually(t, "a fault", func() bool { return r.Status().Pipelines[0].Nodes[1].Fault != "" })
	r.apply(r.compile("p", three, printer))
	pipetest.Eventually(t, "the end", r.isDone)
	if err := r.Stop(); err != nil || len(r.stdout.Lines()) != 3 {
		t.Error(err, r.stdout.String())
	}
}

func TestARunEndsOnlyOnceItsSpillIsDelivered(t *testing.T) {
	r := newRig(t, false)
	r.apply(r.compile("p", "{type: generate, count: 20000}", "{type: stdout, inputs: [in], queue: {max_bytes: 1KiB, when_full: spill}}"))
	pipetest.Eventually(t, "the end", r.isDone)
	if err := r.Stop(); err != nil || len(r.stdout.Lines()) != 20_000 || r.Status().Pipelines[0].Nodes[1].Queue.SpillBytes != 0 {
		t.Error(err, len(r.stdout.Lines()), r.Status().Pipelines[0].Nodes[1].Queue)
	}
}

func TestABlockedPipelineHoldsNoOther(t *testing.T) {
	r := newRig(t, false)
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	blocked := fmt.Sprintf("{type: http, inputs: [in], url: %q, queue: {max_bytes: 1}}", down.URL)
	r.apply(r.compile("a", endless, blocked))
	pipetest.Eventually(t, "the block", func() bool { return len(r.Status().NotReady) > 0 })
	r.apply(r.compile("a", endless, blocked), r.compile("b", "{type: generate, count: 5000}", printer))
	r.awaitLines(5000)
}

func TestAPipelinePutBackWaitsForItsEarlierSources(t *testing.T) {
	r := newRig(t, false)
	var running atomic.Int32
	var overlapped atomic.Bool
	started, saved := make(chan struct{}, 2), make(chan struct{})
	source := func(ctx context.Context) error {
		overlapped.CompareAndSwap(false, running.Add(1) > 1)
		defer running.Add(-1)
		started <- struct{}{}
		<-ctx.Done()
		<-saved
		return nil
	}
	r.apply(r.scripted("p", source))
	<-started
	if report := r.apply(); !slices.Equal(report.Removed, []string{"p/in", "p/out"}) {
		t.Error(report)
	}
	r.apply(r.scripted("p", source), r.compile("clock", endless, printer))
	r.awaitLines(10)
	close(saved)
	<-started
	if _, err := supervisor.Lock(&engine.Host{DataDir: r.host.DataDir}, "p"); err == nil || overlapped.Load() || r.isDone() {
		t.Errorf("locking: %v, overlapped: %v, done: %v", err, overlapped.Load(), r.isDone())
	}
}

func TestItOutlastsAnEmptyFolder(t *testing.T) {
	r := newRig(t, false)
	r.apply(r.compile("p", endless, nowhere))
	if outcome := r.Reload("test", (&loader.Watched{Paths: []string{t.TempDir()}}).Load); !outcome.OK || len(outcome.Removed) != 2 {
		t.Fatal(outcome)
	}
	pipetest.Eventually(t, "the folder to be released", func() bool {
		unlock, err := supervisor.Lock(&engine.Host{DataDir: r.host.DataDir}, "p")
		return err == nil && unlock() == nil
	})
	r.apply(r.compile("q", three, printer))
	r.awaitLines(3)
}

// Whichever of them watches for the end, it hands that on when it is removed.
func TestFinishedPipelinesCanBeRemovedOneByOne(t *testing.T) {
	r := newRig(t, false)
	finish := make(chan struct{})
	pipelines := []*compiler.Pipeline{r.scripted("last", func(ctx context.Context) error {
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return nil
	})}
	for i := range 5 {
		pipelines = append(pipelines, r.compile(fmt.Sprint("p", i), three, printer))
	}
	r.apply(pipelines...)
	r.awaitLines(15)
	for n := len(pipelines) - 1; n > 1; n-- {
		r.apply(pipelines[:n]...)
		pipetest.Eventually(t, "the folder to be released", func() bool {
			unlock, err := supervisor.Lock(&engine.Host{DataDir: r.host.DataDir}, pipelines[n].Plan.Name)
			return err == nil && unlock() == nil
		})
	}
	if r.isDone() {
		t.Fatal("the run has ended")
	}
	close(finish)
	pipetest.Eventually(t, "the end", r.isDone)
}

func TestOnlyAFirstSourceEndsTheRunByFailing(t *testing.T) {
	var runs atomic.Int32
	failing := func(context.Context) error { return fmt.Errorf("failure %d", runs.Add(1)) }
	r := newRig(t, false)
	r.apply(r.scripted("p", failing), r.compile("q", endless, nowhere))
	pipetest.Eventually(t, "the end", r.isDone)
	if err := r.Stop(); err == nil || err.Error() != "pipeline p: in: failure 1" {
		t.Error(err)
	}

	for _, stayUp := range []bool{false, true} {
		if r = newRig(t, stayUp); !stayUp {
			r.apply(r.compile("p", three, nowhere), r.compile("q", endless, nowhere))
		}
		for range 2 { // each reload tries again, though nothing has changed
			want := fmt.Sprint("failure ", runs.Load()+1)
			r.apply(r.scripted("p", failing))
			pipetest.Eventually(t, want, func() bool { return strings.Contains(fmt.Sprint(r.Status().NotReady), want) })
		}
		if r.isDone() {
			t.Error("the run has ended")
		}
	}
}

func TestStopLeavesBehindASourceThatIgnoresIt(t *testing.T) {
	r, stuck := newRig(t, false), make(chan struct{})
	defer close(stuck)
	r.Supervisor = supervisor.New(r.host, supervisor.Options{DrainTimeout: 50 * time.Millisecond})
	r.apply(r.scripted("p", func(context.Context) error { <-stuck; return nil }))
	var stopped atomic.Bool
	go func() {
		_ = r.Stop()
		stopped.Store(true)
	}()
	pipetest.Eventually(t, "the stop", stopped.Load)
}

func TestApplyIsAllOrNothingAcrossPipelines(t *testing.T) {
	r := newRig(t, false)
	r.apply(r.compile("a", endless, nowhere))
	_, err := r.Apply([]*compiler.Pipeline{
		r.compile("a", endless, printer), r.compile("b", endless, printer), r.compile("c", "{type: file, paths: [/no/such/file]}", printer),
	})
	if running := r.Pipelines(); err == nil || len(running) != 1 || running[0].Plan().Nodes[1].Type != "discard" {
		t.Error(err, running)
	}
	if _, err := supervisor.Lock(&engine.Host{DataDir: r.host.DataDir}, "b"); err != nil {
		t.Error(err)
	}
}

func TestAReplacedSecretStaysHidden(t *testing.T) {
	r := newRig(t, true)
	for _, token := range []string{"first-token", "second-token"} {
		r.apply(r.compile("p", "{type: metrics}", "{type: http, inputs: [in], url: 'http://example.invalid', token: "+token+"}"))
	}
	if got := r.Redact("first-token, second-token"); got != "***, ***" {
		t.Error(got)
	}
}

func TestApplyRacingStopLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for round := range 20 {
		r, applied := newRig(t, false), make(chan struct{})
		var racing sync.WaitGroup
		racing.Go(func() {
			for i := 0; ; i++ {
				_, err := r.Apply([]*compiler.Pipeline{r.compile(fmt.Sprint("p", i/2%2), endless, []string{nowhere, printer}[i%2])})
				if i == round {
					close(applied)
				}
				if errors.Is(err, supervisor.ErrStopping) {
					return
				} else if err != nil {
					t.Error(err)
				}
			}
		})
		<-applied
		if err := r.Stop(); err != nil {
			t.Error(err)
		}
		racing.Wait()
	}
}

func BenchmarkScrapeAndStatus(b *testing.B) {
	s := supervisor.New(&engine.Host{Log: slog.New(slog.DiscardHandler), DataDir: b.TempDir()}, supervisor.Options{DrainTimeout: pipetest.Patience})
	defer s.Stop() //nolint:errcheck // nothing flows
	if _, err := s.Apply([]*compiler.Pipeline{loader.Loader{}.Compile("p.yaml", []byte("sources:\n  in: {type: metrics}\nsinks:\n  out: "+nowhere))}); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		s.WriteMetrics(new(strings.Builder))
		supervisor.WriteProcessMetrics(new(strings.Builder))
		s.Status()
	}
}
