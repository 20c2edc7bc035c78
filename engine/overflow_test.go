package engine_test

import (
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const spilling = `queue: {max_bytes: 50KiB, when_full: spill}`

func (f *fixture) spillFiles() []string {
	files, _ := filepath.Glob(filepath.Join(f.Host.DataDir, "test", "spill", "out", "*"))
	return files
}

func (f *fixture) stop() {
	f.t.Helper()
	f.must(f.Stop(pipetest.Patience))
}

func TestSpillIsNotTouchedWhileTheSinkKeepsUp(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(`queue: {when_full: spill}`))
	f.feed(numbered(0, 1000), 10)
	f.awaitCommitted(1000)
	f.stop()
	if _, err := os.Stat(f.Host.DataDir); !os.IsNotExist(err) {
		t.Fatalf("the data folder was made: %v", err)
	}
}

func TestSpillKeepsOrderThroughAnOutage(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(spilling + `, name: dead`))
	events := numbered(0, 10_000)
	f.feed(events[:5000], 50)
	f.await("the source to be read", func() bool { return f.sent.Load() == 5000 })
	f.Reload(toSink(spilling))
	f.feed(events[5000:], 50)
	f.await("the replay", func() bool { return len(f.got("up")) >= len(events) && len(f.spillFiles()) == 0 })
	f.expect(f.got("up"), events)
}

func TestCleanStopSpillsWhatIsQueued(t *testing.T) {
	f := newFixture(t)
	events := numbered(0, 6000)
	for i, server := range []string{"dead", "hung", "dead"} {
		f.Start(toSink(spilling + `, name: ` + server))
		f.feed(events[i*2000:(i+1)*2000], 50)
		f.await("the source to be read", func() bool { return f.sent.Load() == int64(i+1)*2000 })
		if f.stop(); f.committed.Load() != f.sent.Load() {
			t.Fatalf("committed %d of %d", f.committed.Load(), f.sent.Load())
		}
	}
	// The backlog is sent even if the sink no longer spills.
	f.Start(toSink(""))
	f.await("the replay", func() bool { return len(f.got("up")) >= len(events) && len(f.spillFiles()) == 0 })
	f.expect(f.got("up"), events)
}

func (f *fixture) must(err error) {
	if err != nil {
		f.t.Helper()
		f.t.Fatal(err)
	}
}

func TestASpilledBatchIsFinishedOnlyOnceItIsOnDisk(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(`name: hung, queue: {max_bytes: 1, when_full: spill}`))
	// The first batch fills the queue, and a file keeps the second from its folder.
	f.must(os.WriteFile(f.Host.DataDir, nil, 0o600))
	var finished atomic.Bool
	for range 2 {
		f.must(f.Inject(t.Context(), "in", &engine.Batch{Events: []event.Event{{Body: []byte("1")}}, Done: func() { finished.Store(true) }}))
	}
	if f.await("the spill to fail", func() bool { return f.Node("out").Fault != nil }); finished.Load() {
		t.Fatal("the batch was finished while it was only in memory")
	}
	f.must(os.Remove(f.Host.DataDir))
	f.await("the batch to finish", finished.Load)
	if info, err := os.Stat(f.spillFiles()[0]); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the segment is %v, %v", info, err)
	}
}

func TestReplayedEventsStayOnDiskUntilTheyAreDelivered(t *testing.T) {
	f, events := newFixture(t), numbered(0, 2050)
	f.Start(toSink(spilling + `, name: dead`))
	f.feed(events[:2000], 50)
	f.await("the source to be read", func() bool { return f.sent.Load() == 2000 })
	f.stop()

	f.Start(toSink(spilling + `, name: hung`))
	f.await("the replay to fill the queue", func() bool { q := f.Node("out").Queue; return q.Bytes >= q.MaxBytes })
	f.feed(events[2000:], 50)
	f.awaitCommitted(len(events))
	// This is what a crash would leave.
	crashed := filepath.Join(t.TempDir(), "data")
	f.must(os.CopyFS(crashed, os.DirFS(f.Host.DataDir)))
	f.stop()

	f.must(os.RemoveAll(f.Host.DataDir))
	f.must(os.Rename(crashed, f.Host.DataDir))
	f.Start(toSink(spilling))
	f.await("the replay", func() bool { return len(f.spillFiles()) == 0 })
	f.expect(f.got("up"), events)
}

func TestFullSpillHoldsTheFlow(t *testing.T) {
	f := newFixture(t)
	const capped = `queue: {max_bytes: 50KiB, when_full: spill, spill_max_bytes: 200KiB}`
	f.Start(toSink(capped + `, name: dead`))
	events := numbered(0, 10_000)
	f.feed(events, 50)
	f.await("the cap", func() bool { q := f.Node("out").Queue; return q.Blocking && q.SpillBytes >= 200<<10 })
	if bytes := f.Node("out").Queue.SpillBytes; bytes > 220<<10 {
		t.Fatalf("the spill has %d bytes", bytes)
	}
	f.Reload(toSink(capped))
	f.await("the replay", func() bool { return len(f.got("up")) >= len(events) })
	f.expect(f.got("up"), events)
}
