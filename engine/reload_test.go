package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

func TestReloadMendsASinkWithAFullQueue(t *testing.T) {
	for _, broken := range []string{"dead", "hung"} {
		t.Run(broken, func(t *testing.T) {
			f := newFixture(t)
			f.Start(toSink(`queue: {max_bytes: 50KiB}, name: ` + broken))
			events := numbered(0, 2000)
			f.feed(events, 50)
			f.await("a full queue", func() bool { return f.Node("out").Queue.Blocking })
			if change := f.Reload(toSink(`queue: {max_bytes: 50KiB}`)); !slices.Equal(change.Changed, []string{"out"}) || !slices.Equal(change.Kept, []string{"in"}) {
				t.Fatalf("got %+v", change)
			}
			f.awaitCommitted(len(events))
			f.expect(sorted(f.got("up")), events)
		})
	}
}

func TestAReloadSendsUnsentEventsTheNewWay(t *testing.T) {
	f, events := newFixture(t), numbered(0, 10)
	f.more = true
	f.answerWith(func(ctx context.Context, _ string, r *engine.Request) engine.Result {
		return f.accept(ctx, r.Destination, r)
	})
	f.Start(toSink(`to: old, batch: {linger: 1h}`))
	f.feed(events, len(events))
	f.await("an open request", func() bool { return f.encoded.Load() == 10 })
	f.Reload(toSink(`to: new`))
	f.awaitCommitted(len(events))
	f.expect(f.got("new"), events)
}

func TestRemovedSinkRejectsWhatItCannotDeliver(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(`name: dead`))
	f.feed(numbered(0, 10), 10)
	f.await("the fault", func() bool { return f.Node("out").Fault != nil })
	f.Reload("sources: {in: {type: feed}}\nsinks: {other: {type: server, inputs: [in]}}")
	f.feed(numbered(10, 20), 10)
	f.awaitCommitted(20)
	f.expect(f.got("up"), numbered(10, 20))
	if records := f.Rejected(); len(records) != 10 || records[0].Node != "out" {
		t.Fatalf("got %+v", records)
	}
}

func TestReloadsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	f := newFixture(t)
	f.answerWith(func(ctx context.Context, server string, r *engine.Request) engine.Result {
		time.Sleep(time.Millisecond)
		return f.accept(ctx, server, r)
	})
	pipeline := func(i int) string {
		return fmt.Sprintf(`
sources: {in: {type: feed}}
transforms: {all: {type: filter, inputs: [in], when: n > %d}}
sinks: {out%d: {type: server, inputs: [all], name: s%d, concurrency: 3, batch: {max_events: 40}, queue: {max_bytes: 40KiB}}}`, i, i/3%2, i/2%2)
	}
	f.Start(pipeline(0))
	for i := range 200 {
		f.feed(numbered(i*100, (i+1)*100), 25)
		f.Reload(pipeline(i))
		f.await("progress", func() bool { return f.sent.Load() >= int64(i-2)*100 })
	}
	f.awaitCommitted(20_000)
	if err := f.Stop(pipetest.Patience); err != nil {
		t.Fatal(err)
	}
	f.expect(sorted(f.got("s0", "s1")), numbered(0, 20_000))
}

func TestStandardInputThatIsHeldPassesToTheNextSource(t *testing.T) {
	f := newFixture(t)
	const pipeline = "sources: {%s: {type: stdin}}\nsinks: {out: {type: server, inputs: [%[1]s], name: %s, queue: {max_bytes: 1}}}"
	events := numbered(0, 2)
	f.Start(fmt.Sprintf(pipeline, "first", "dead")).Send(events[0])
	f.await("a full queue", func() bool { return f.Node("out").Queue.Blocking })
	f.Send(events[1])
	f.Reload(fmt.Sprintf(pipeline, "second", "dead"))
	f.Reload(fmt.Sprintf(pipeline, "third", "up"))
	f.Finish()
	f.expect(f.got("up"), events)
}

func TestAReloadReportsAChangedSchemaAndKeepsTheSource(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(""))
	before := f.Node("in").Fingerprint
	change := f.Reload("sources: {in: {type: feed, schema: {n: int}}}\nsinks: {out: {type: server, inputs: in}}")
	if !slices.Equal(change.Changed, []string{"in"}) || f.Node("in").Fingerprint != before {
		t.Fatalf("got %+v", change)
	}
}

func TestAFaultGoesWithTheSourceThatHadIt(t *testing.T) {
	f := newFixture(t)
	f.Start("sources: {in: {type: feed, down: true}}\nsinks: {out: {type: server, inputs: in}}")
	f.await("the fault", func() bool { return f.Node("in").Fault != nil })
	f.Reload(toSink(""))
	f.await("the fault to go", func() bool { return f.Node("in").Fault == nil })
}
