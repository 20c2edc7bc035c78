package contract

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Source describes a source to the suite.
type Source struct {
	Type  string
	Nodes spec.Catalog
	// Feed starts whatever the source reads from.
	Feed func(*testing.T, *pipetest.Rig) Feed
	// Message is the field in which a record's message arrives.
	Message string
	// Durable says that a record comes again unless the source has acknowledged it.
	Durable bool
}

// Feed is what a source reads from.
type Feed struct {
	// Settings are the source's, in YAML's flow style. Changed differ from them in
	// a way that does not matter. By default they add a `secrets`.
	Settings, Changed string
	// Record spells a message as the protocol does, and Send sends records, in order
	// and without waiting for their delivery. They are nil if the source makes its own.
	Record func(message string) string
	Send   func(records ...string)
	// Malformed is a record that cannot be read.
	Malformed string
}

// Run runs the suite.
func (s Source) Run(t *testing.T) {
	clause(t, "counts what it reads, across a reload", s, Source.flows)
	clause(t, "stops though its sink is down", s, Source.stops)
	if s.Message != "" {
		clause(t, "keeps text and order", s, Source.keepsText)
		clause(t, "rejects a malformed and an oversized record alone", s, Source.rejectsAlone)
		clause(t, "loses and repeats nothing over reloads", s, Source.reloads)
	}
	if s.Durable {
		clause(t, "acknowledges only what is delivered", s, Source.resumes)
	}
}

// collector is a sink that keeps one field of each event.
type collector struct {
	down     atomic.Bool
	mu       sync.Mutex
	messages []string
}

func (c *collector) node(field string) spec.Node {
	encode := engine.EncoderFunc(func(v *event.View, item *engine.Item) error {
		for member := range event.Members(v.AppendJSON(nil)) {
			if string(member.Name()) == field {
				item.Body = append(item.Body, event.ValueOf(member.Value, nil).Text(nil)...)
			}
		}
		return nil
	})
	return spec.Node{Type: "collector", Role: engine.SinkRole, Config: reflect.TypeFor[spec.Buffering](), Compile: func(config any, scope *spec.Context) spec.Compiled {
		return spec.Compiled{Sink: &engine.SinkPlan{
			Index: scope.Index, Delivery: config.(*spec.Buffering).Delivery(),
			NewEncoder: func(*engine.Env) engine.Encoder { return encode },
			Open:       func(*engine.Env) (engine.Sink, error) { return c, nil },
		}}
	}}
}

func (c *collector) Send(_ context.Context, r *engine.Request) engine.Result {
	if c.down.Load() {
		return engine.Retry(errors.New("the collector is down"))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range r.Len() {
		c.messages = append(c.messages, string(r.Item(i)))
	}
	return engine.Delivered()
}

func (*collector) Close() error { return nil }

func (c *collector) collected() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.messages)
}

// sourceRun is a source in a running pipeline.
type sourceRun struct {
	*pipetest.Rig
	collector
	source Source
	feed   Feed
	t      *testing.T
}

func (s Source) prepare(t *testing.T) *sourceRun {
	r := &sourceRun{source: s, t: t}
	r.Rig = pipetest.New(t, s.Nodes, spec.Catalog{r.node(s.Message)})
	if r.feed = s.Feed(t, r.Rig); r.feed.Changed == "" {
		r.feed.Changed = "secrets: [unused], " + r.feed.Settings
	}
	return r
}

func (s Source) start(t *testing.T) *sourceRun {
	r := s.prepare(t)
	r.Start(r.pipeline(r.feed.Settings))
	return r
}

func (r *sourceRun) pipeline(settings string) string {
	return fmt.Sprintf("sources: {in: {type: %s, %s}}\nsinks: {out: {type: collector, inputs: in}}", r.source.Type, settings)
}

func (r *sourceRun) send(messages ...string) {
	if r.feed.Send == nil {
		return
	}
	records := make([]string, len(messages))
	for i, message := range messages {
		records[i] = r.feed.Record(message)
	}
	r.feed.Send(records...)
}

func (r *sourceRun) await(count int) {
	r.t.Helper()
	pipetest.Eventually(r.t, fmt.Sprint(count, " events"), func() bool { return len(r.collected()) >= count })
}

func (r *sourceRun) awaitHeld() {
	r.t.Helper()
	pipetest.Eventually(r.t, "the sink to hold events", func() bool { return r.Node("out").Fault != nil })
}

func (s Source) flows(t *testing.T) {
	r := s.start(t)
	r.send("before")
	r.await(1)
	r.Reload(r.pipeline(r.feed.Changed))
	before := len(r.collected())
	r.send("after")
	r.await(before + 1)
	stop(t, r.Rig)
	expectBalance(t, r.Node("in"), 0)
	if counted, arrived := r.Node("in").Stats.Out.Get(), len(r.collected()); counted != uint64(arrived) {
		t.Errorf("the source counts %d events, and %d arrived", counted, arrived)
	}
}

func (s Source) stops(t *testing.T) {
	r := s.prepare(t)
	r.down.Store(true)
	r.Start(r.pipeline(r.feed.Settings))
	r.send("held")
	r.awaitHeld()
	// A reload must not wait for the source, which waits for its events.
	r.Reload(r.pipeline(r.feed.Changed))
	if err := kill(t, r.Rig); !errors.Is(err, engine.ErrDrainTimeout) {
		t.Errorf("the stop gave %v", err)
	}
}

func (s Source) keepsText(t *testing.T) {
	r := s.start(t)
	var want []string
	for _, text := range Hostile() {
		want = append(want, "("+text+")") // syslog trims the ends of a message
	}
	r.send(want...)
	r.await(len(want))
	stop(t, r.Rig)
	for i, got := range r.collected() {
		if i >= len(want) || got != want[i] {
			t.Fatalf("event %d is %q, of %q", i, got, want)
		}
	}
}

func (s Source) rejectsAlone(t *testing.T) {
	r := s.prepare(t)
	r.Start(r.pipeline("max_event_bytes: 1KiB, " + r.feed.Settings))
	good, record := ids(0, 3), r.feed.Record
	r.feed.Send(record(good[0]), r.feed.Malformed, record(good[1]), record(strings.Repeat("x", 2000)), record(good[2]))
	r.await(len(good))
	stop(t, r.Rig)
	expectIDs(t, r.collected(), good)
	expectBalance(t, r.Node("in"), 2)
	rejected := r.Rejected()
	if !slices.ContainsFunc(rejected, func(r engine.Record) bool { return strings.Contains(r.Error, "max_event_bytes") }) ||
		!slices.ContainsFunc(rejected, func(record engine.Record) bool { return record.Payload == r.feed.Malformed }) {
		t.Errorf("the rejections are %+v", rejected)
	}
}

func (s Source) reloads(t *testing.T) {
	const rounds, each = 4, 50
	r := s.start(t)
	for round := range rounds {
		r.send(ids(round*each, (round+1)*each)...)
		r.await(round*each + 1)
		r.Reload(r.pipeline([]string{r.feed.Changed, r.feed.Settings}[round%2]))
	}
	r.await(rounds * each)
	stop(t, r.Rig)
	expectIDs(t, r.collected(), ids(0, rounds*each))
}

// resumes is killed with events pending, and later stopped with none.
func (s Source) resumes(t *testing.T) {
	r := s.prepare(t)
	pipeline := r.pipeline(r.feed.Settings)
	r.down.Store(true)
	r.Start(pipeline)
	r.send(ids(0, 10)...)
	r.awaitHeld()
	_ = kill(t, r.Rig)

	r.down.Store(false)
	r.Start(pipeline)
	r.send(ids(10, 11)...)
	r.awaitLast(11)
	stop(t, r.Rig)
	r.Start(pipeline)
	r.send(ids(11, 12)...)
	r.awaitLast(12)
	stop(t, r.Rig)
	expectIDs(t, r.collected(), ids(0, 12))
}

func (r *sourceRun) awaitLast(count int) {
	r.t.Helper()
	pipetest.Eventually(r.t, "the last event", func() bool { return slices.Contains(r.collected(), ids(count-1, count)[0]) })
}
