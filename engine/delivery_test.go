package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

type answer = func(context.Context, string, *engine.Request) engine.Result

func TestCommitCoversOnlyTheFinishedPrefix(t *testing.T) {
	f := newFixture(t)
	f.answerWith(func(ctx context.Context, _ string, r *engine.Request) engine.Result {
		return f.accept(ctx, r.Destination, r)
	})
	f.Start(`
sources: {in: {type: feed}}
transforms: {wanted: {type: filter, inputs: [in], when: to != nil}}
sinks: {out: {type: server, inputs: [wanted], to: "{{ to }}"}}`)
	f.feed([]string{`{"to":"up"}`, `{"to":"dead"}`, `{"filtered":1}`, `not JSON`, `{"to":"up"}`}, 1)
	f.await("the later events", func() bool { return len(f.got("up")) == 2 && len(f.Rejected()) == 1 })
	if err := f.Kill(); !errors.Is(err, engine.ErrDrainTimeout) || f.committed.Load() != 1 {
		t.Fatalf("committed %d events, and stopping said %v", f.committed.Load(), err)
	}
}

func TestAnEventIsFinishedOnlyOnceEverySinkHasIt(t *testing.T) {
	for _, servers := range [][]any{{"up", "dead"}, {"dead", "up"}} {
		t.Run(fmt.Sprint(servers), func(t *testing.T) {
			f := newFixture(t)
			f.Start(fmt.Sprintf(`
sources: {in: {type: feed}}
sinks: {a: {type: server, inputs: [in], name: %s}, b: {type: server, inputs: [in], name: %s}}`, servers...))
			f.feed(numbered(0, 10), 10)
			f.await("one sink to finish", func() bool {
				return len(f.got("up")) == 10 && f.Node("a").Queue.Events+f.Node("b").Queue.Events == 10
			})
			if err := f.Kill(); !errors.Is(err, engine.ErrDrainTimeout) || f.committed.Load() != 0 {
				t.Errorf("committed %d events, and stopping said %v", f.committed.Load(), err)
			}
		})
	}
}

func TestEveryResultEndsEachEventOnce(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFixture(t)
			var calls atomic.Uint64
			var answer func(r *engine.Request, from, to int) engine.Result
			answer = func(r *engine.Request, from, to int) engine.Result {
				random := rand.New(rand.NewPCG(seed, calls.Add(1)))
				switch n := random.IntN(40); {
				case n == 0:
					return engine.Retry(errDown)
				case n < 4:
					return engine.Resend()
				case n < 7:
					return engine.Split(errDown)
				case n < 9:
					return engine.Reject(errDown)
				case n < 14:
					return engine.Await(func(context.Context) engine.Result { return answer(r, from, to) })
				case n < 22 && to-from > 1:
					cut := 1 + random.IntN(to-from-1)
					return engine.Resend().With(0, cut, answer(r, from, from+cut))
				}
				f.store("up", r, from, to)
				return engine.Delivered()
			}
			f.answerWith(func(_ context.Context, _ string, r *engine.Request) engine.Result { return answer(r, 0, r.Len()) })
			f.Start(toSink(`concurrency: 4, to: "{{ n % 5 }}", batch: {max_events: 50}, queue: {max_bytes: 64KiB}`))
			events := numbered(0, 3000)
			f.feed(events, 37)
			f.awaitCommitted(len(events))
			all, stats := f.got("up"), f.Node("out").Stats
			for _, record := range f.Rejected() {
				all = append(all, record.Payload)
			}
			f.expect(sorted(all), events)
			if stats.In.Get() != 3000 || stats.Out.Get()+stats.Rejected.Get() != 3000 || int(stats.Out.Get()) != len(f.got("up")) {
				t.Fatalf("in %d, out %d, rejected %d", stats.In.Get(), stats.Out.Get(), stats.Rejected.Get())
			}
		})
	}
}

func TestOrderSurvivesRetriesAndSharding(t *testing.T) {
	f := newFixture(t)
	var calls atomic.Int32
	f.answerWith(func(ctx context.Context, server string, r *engine.Request) engine.Result {
		if calls.Add(1)%20 == 3 {
			return engine.Retry(errDown)
		}
		return f.accept(ctx, server, r)
	})
	f.Start(`
sources: {in: {type: feed}}
transforms: {slow: {type: filter, inputs: [in], when: 'all(1..20, # > 0)'}}
sinks: {out: {type: server, inputs: [slow], batch: {max_events: 300}}}`)
	events := numbered(0, 20_000)
	f.feed(events, 2000)
	f.awaitCommitted(len(events))
	f.expect(f.got("up"), events)
}

func TestDeadSinkHoldsTheSourceAtItsQueue(t *testing.T) {
	f := newFixture(t)
	f.answerWith(func(context.Context, string, *engine.Request) engine.Result { return engine.Retry(errDown) })
	f.Start(toSink(`queue: {max_bytes: 100KiB}`))
	events := numbered(0, 10_000)
	f.feed(events, 50)
	f.await("several retries", func() bool { return f.Node("out").Stats.Counter("retries_total").Get() >= 3 })
	if out := f.Node("out"); !out.Queue.Blocking || out.Queue.Bytes > 200<<10 || f.sent.Load() > 1000 || !errors.Is(out.Fault.Err, errDown) {
		t.Fatalf("took %d events into %+v", f.sent.Load(), out.Queue)
	}
	if n := strings.Count(f.Stderr.String(), errDown.Error()); n != 1 {
		t.Fatalf("the fault was logged %d times", n)
	}
	f.answerWith(f.accept)
	f.awaitCommitted(len(events))
	f.expect(f.got("up"), events)
	f.await("recovery", func() bool { return f.Node("out").Fault == nil })
}

func TestAFewSurvivorsPinOnlyTheirOwnBytes(t *testing.T) {
	f := newFixture(t)
	f.Start(`
sources: {in: {type: feed}}
transforms: {few: {type: filter, inputs: [in], when: n % 1000 == 0}}
sinks: {out: {type: server, inputs: [few], name: dead}}`)
	f.feed(numbered(0, 10_000), 1000)
	f.await("the source to be read", func() bool { return f.sent.Load() == 10_000 })
	if q := f.Node("out").Queue; q.Events != 10 || q.Bytes > 100<<10 {
		t.Errorf("the queue is %+v", q)
	}
}

func TestDeadSinkThatDropsHoldsNothingBack(t *testing.T) {
	f := newFixture(t)
	f.Start(`
sources: {in: {type: feed}}
sinks:
	good: {type: server, inputs: [in]}
	bad: {type: server, inputs: [in], name: dead, queue: {max_bytes: 50KiB, when_full: drop}}`)
	events := numbered(0, 5000)
	f.feed(events, 50)
	f.awaitCommitted(len(events))
	f.expect(f.got("up"), events)
	if err := f.Stop(pipetest.Patience); err != nil || f.Node("bad").Stats.Dropped.Get() != 5000 {
		t.Fatalf("dropped %d, and stopping said %v", f.Node("bad").Stats.Dropped.Get(), err)
	}
}

func TestLingerIsCutShort(t *testing.T) {
	t.Run("by a queue smaller than a batch", func(t *testing.T) {
		f := newFixture(t)
		f.more = true
		f.Start(toSink(`queue: {max_bytes: 1}, batch: {linger: 1h}`))
		f.feed(numbered(0, 100), 5)
		f.awaitCommitted(100)
	})
	t.Run("by a quiet source", func(t *testing.T) {
		f := newFixture(t)
		f.Start(toSink(`batch: {linger: 1h}`))
		f.feed(numbered(0, 1), 1)
		f.awaitCommitted(1)
	})
	t.Run("by a reload", func(t *testing.T) {
		f := newFixture(t)
		f.more = true
		f.Start(toSink(`batch: {linger: 1h}`))
		f.feed(numbered(0, 1), 1)
		f.await("the event", func() bool { return f.sent.Load() == 1 })
		f.Reload(toSink(`batch: {linger: 1h}`))
		f.awaitCommitted(1)
	})
}

func TestRefusedDestination(t *testing.T) {
	f := newFixture(t)
	f.answerWith(func(ctx context.Context, server string, r *engine.Request) engine.Result {
		if r.Destination != "good" {
			return r.Refused(errors.New("no such index"))
		}
		return f.accept(ctx, server, r)
	})
	f.Start(toSink(`to: "{{ to ?? 'fallback' }}"`))
	f.feed([]string{`{"to":"typo"}`, `{}`, `{"to":"good"}`}, 3)
	f.await("all three", func() bool { return len(f.got("up")) == 1 && len(f.Rejected()) == 1 && f.Node("out").Fault != nil })
	if payload := f.Rejected()[0].Payload; payload != `{"to":"typo"}` || f.committed.Load() != 0 {
		t.Fatalf("rejected %s, committed %d", payload, f.committed.Load())
	}
}

func TestRetryLimitsReject(t *testing.T) {
	for limit, want := range map[string]string{"max_attempts: 2": "gave up after 2 attempts", "max_age: 50ms": "gave up after 50ms"} {
		t.Run(limit, func(t *testing.T) {
			f := newFixture(t)
			f.Start(toSink(`name: dead, retry: {` + limit + `}`))
			f.feed(numbered(0, 3), 3)
			f.awaitCommitted(3)
			if records := f.Rejected(); len(records) != 3 || records[0].Error != want+": "+errDown.Error() {
				t.Fatalf("got %+v", records)
			}
		})
	}
}

// With a backoff that grew from batch to batch, this would take half an hour.
func TestARetryLimitKeepsTheFlowMoving(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(`name: dead, concurrency: 16, batch: {max_events: 1}, retry: {max_attempts: 2}`))
	f.feed(numbered(0, 200), 200)
	f.awaitCommitted(200)
	if attempts := f.Node("out").Stats.Counter("retries_total").Get(); attempts != 400 || len(f.Rejected()) != 200 {
		t.Fatalf("%d attempts, %d rejected", attempts, len(f.Rejected()))
	}
}

func TestRateLimitHoldsTheFlow(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(`rate_limit: {events: 1000}`))
	start := time.Now()
	f.feed(numbered(0, 600), 600)
	f.awaitCommitted(600)
	// Only a lower bound, which a slow machine cannot break.
	if elapsed := time.Since(start); elapsed < 400*time.Millisecond {
		t.Fatalf("600 events took %s", elapsed)
	}
}

// deliverEncodingAhead delivers one batch, and checks how many of its events were
// encoded before any was answered.
func (f *fixture) deliverEncodingAhead(events []string, most int64) {
	f.t.Helper()
	ahead := sync.OnceValue(f.encoded.Load)
	f.answerWith(func(ctx context.Context, server string, r *engine.Request) engine.Result {
		ahead()
		return f.accept(ctx, server, r)
	})
	f.feed(events, len(events))
	f.awaitCommitted(len(events))
	if f.expect(sorted(f.got("up")), events); ahead() > most {
		f.t.Errorf("%d events were encoded ahead, want at most %d", ahead(), most)
	}
}

func TestMoreDestinationsThanTheCapWait(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(`to: "{{ n }}", concurrency: 16`))
	f.deliverEncodingAhead(numbered(0, engine.MaxDestinations+500), engine.MaxDestinations+100)
}

func TestEncodedRequestsTakeNoMoreThanTheQueue(t *testing.T) {
	f := newFixture(t)
	f.Start(toSink(`to: "{{ n }}", pad: 10000, queue: {max_bytes: 100000}`))
	f.deliverEncodingAhead(numbered(0, 500), 20)
}

func TestSinkRejectionsAreFinishedOnlyDownstream(t *testing.T) {
	f := newFixture(t)
	refuse := func(rest answer) answer {
		return func(ctx context.Context, server string, r *engine.Request) engine.Result {
			if server == "picky" {
				return engine.Reject(errors.New("cannot take hunter22"))
			}
			return rest(ctx, server, r)
		}
	}
	f.answerWith(refuse(func(context.Context, string, *engine.Request) engine.Result { return engine.Retry(errDown) }))
	f.Start(`
sources: {in: {type: feed, secrets: [password]}}
transforms: {moved: {type: map, inputs: [in], steps: [rename: {password: auth.key}]}}
sinks:
	out: {type: server, inputs: [moved], name: picky}
	bad: {type: server, inputs: [out.rejected]}`)
	f.feed([]string{`{"password":"hunter22"}`}, 1)
	f.await("the second sink to fail", func() bool { return f.Node("bad").Fault != nil })
	if f.committed.Load() != 0 {
		t.Fatal("committed before the rejection was delivered")
	}
	f.answerWith(refuse(f.accept))
	f.awaitCommitted(1)
	if got := f.got("up")[0]; !strings.Contains(got, `"error":"cannot take ***","node":"out"`) ||
		!strings.Contains(got, `"payload":"{\"auth\":{\"key\":\"***\"}}"`) || strings.Contains(f.Stderr.String(), "hunter22") {
		t.Fatalf("got %s", got)
	}
}

func TestFullRejectsFileHoldsTheFlow(t *testing.T) {
	f := newFixture(t)
	f.Start("rejected: {max_bytes: 300}\n" + toSink(""))
	f.feed(slices.Repeat([]string{"not JSON"}, 5), 1)
	f.await("the cap", func() bool { return f.Node("rejected.ndjson").Fault != nil })
	if f.committed.Load() > int64(len(f.Rejected())) {
		t.Fatalf("committed %d, stored %d", f.committed.Load(), len(f.Rejected()))
	}
	f.Reload(toSink(""))
	f.awaitCommitted(5)
	if n := len(f.Rejected()); n != 5 {
		t.Fatalf("stored %d", n)
	}
}

func TestFailedSinkAcknowledgesNothing(t *testing.T) {
	f := newFixture(t)
	f.answerWith(func(context.Context, string, *engine.Request) engine.Result { return engine.Fail(errDown) })
	f.Start(toSink(""))
	f.feed(numbered(0, 10), 5)
	<-f.Ended()
	if err := f.Stop(pipetest.Patience); !errors.Is(err, errDown) || f.committed.Load() != 0 {
		t.Fatalf("committed %d, and stopping said %v", f.committed.Load(), err)
	}
}
