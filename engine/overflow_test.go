package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

const spilling = `queue: {max_bytes: 50KiB, when_full: spill}`

func (f *fixture) spillFiles() []string {
	files, _ := filepath.Glob(filepath.Join(f.Host.DataDir, "test", "spill", "out", "*"))
	return files
}

func (f *fixture) stop() {
	f.t.Helper()
	if err := f.Stop(pipetest.Patience); err != nil {
		f.t.Fatal(err)
	}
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
