package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Sink describes a sink to the suite. Its events have an integer `id`, a `text`
// and a `place`. Its settings should put `text` wherever the protocol takes any
// text, and `place` wherever it takes only some, such as in a path or a topic.
type Sink struct {
	Type  string
	Nodes spec.Catalog
	// Serve starts a destination that nothing has been written to.
	Serve func(*testing.T, *pipetest.Rig) Destination
	// Respell is for a protocol that cannot say all text. It takes out of a text
	// what the sink is documented to change.
	Respell func(string) string
	// Placeless says that the sink has no use for `place`, and Unconfirmed that its
	// protocol has no replies.
	Placeless, Unconfirmed bool
}

// Destination is where a sink delivers.
type Destination struct {
	// Settings are the sink's, in YAML's flow style.
	Settings string
	// Stored reads everything back, as a reader that shares no code with the sink
	// would. It is nil for a sink that keeps nothing.
	Stored func() []Record
	// Break starts and ends an outage, and Stall makes the server stop answering.
	// They are nil where that cannot happen.
	Break func(broken bool)
	Stall func() (noticed func() bool)
}

// Behind is a destination that the sink reaches through a link.
func Behind(link *Link, settings string, stored func() []Record) Destination {
	return Destination{Settings: settings, Stored: stored, Break: link.Cut, Stall: func() func() bool {
		link.Stall()
		return func() bool { return link.swallowed.Load() > 0 }
	}}
}

// Record is an event as it was stored, with each copy of its text and its place.
type Record struct {
	ID            string
	Texts, Places []string
}

// Place is a `place` that every destination must take.
const Place = "usual"

// Run runs the suite.
func (s Sink) Run(t *testing.T) {
	clause(t, "acknowledges what is stored, once", s, Sink.delivers)
	clause(t, "keeps text as text", s, Sink.keepsText)
	clause(t, "sends what it holds after a reload", s, Sink.reloads)
	if !s.Placeless {
		clause(t, "rejects a bad event alone", s, Sink.rejectsAlone)
		clause(t, "stores at the place named or rejects", s, Sink.keepsPlaces)
	}
	probe := s.Serve(t, pipetest.New(t))
	if probe.Break != nil {
		clause(t, "holds through an outage", s, Sink.holds)
	}
	if probe.Stall != nil {
		clause(t, "stops though its server hangs", s, Sink.stops)
	}
}

// sinkRun is a sink in a running pipeline.
type sinkRun struct {
	Sink
	Destination
	*pipetest.Rig
	t    *testing.T
	sent int
}

func (s Sink) prepare(t *testing.T) *sinkRun {
	rig := pipetest.New(t, s.Nodes)
	return &sinkRun{Sink: s, Destination: s.Serve(t, rig), Rig: rig, t: t}
}

func (s Sink) start(t *testing.T) *sinkRun {
	r := s.prepare(t)
	r.Start(r.pipeline(""))
	return r
}

func (r *sinkRun) pipeline(more string) string {
	return fmt.Sprintf("sources: {in: {type: stdin, schema: {id: int, text: string, place: string}}}\n"+
		"sinks: {out: {type: %s, inputs: in, %s%s}}", r.Type, more, r.Settings)
}

// event is pretty-printed, which a sink that writes lines must undo.
func (r *sinkRun) event(text, place string) event.Event {
	r.sent++
	return event.Event{Body: fmt.Appendf(nil, "{\n \"id\": %d,\r\n \"text\": %s,\n \"place\": %s\n}", firstID+r.sent-1, Quote(text), place)}
}

func (r *sinkRun) plain(count int) (events []event.Event) {
	for range count {
		events = append(events, r.event("plain", Quote(Place)))
	}
	return events
}

// send gives the source a batch, and returns whether it has been acknowledged.
func (r *sinkRun) send(events ...event.Event) (acknowledged func() bool) {
	var done atomic.Bool
	must(r.t, r.Inject(r.t.Context(), "in", &engine.Batch{Events: events, Done: func() { done.Store(true) }}))
	return done.Load
}

func (r *sinkRun) deliver(events ...event.Event) {
	r.t.Helper()
	pipetest.Eventually(r.t, "the acknowledgement", r.send(events...))
}

// finish stops the pipeline, and checks that just the wanted events were stored.
func (r *sinkRun) finish(want []string) (records []Record) {
	r.t.Helper()
	stop(r.t, r.Rig)
	expectBalance(r.t, r.Node("out"), r.sent-len(want))
	if r.Stored == nil {
		return nil
	}
	if r.Unconfirmed {
		pipetest.Eventually(r.t, "the datagrams", func() bool { return len(r.Stored()) >= len(want) })
	}
	var got []string
	records = r.Stored()
	for _, record := range records {
		got = append(got, record.ID)
	}
	expectIDs(r.t, got, want)
	return records
}

func (r *sinkRun) expectCopies(copies []string, want string) {
	r.t.Helper()
	for i, got := range copies {
		if got != want && (r.Respell == nil || r.Respell(got) != r.Respell(want)) {
			r.t.Errorf("copy %d of %q was stored as %q", i, want, got)
		}
	}
}

func (s Sink) delivers(t *testing.T) {
	r := s.prepare(t)
	r.Start(r.pipeline("batch: {max_events: 7}, "))
	for range 3 {
		if r.deliver(r.plain(30)...); r.Stored != nil && !s.Unconfirmed && len(r.Stored()) < r.sent {
			t.Fatalf("%d events were acknowledged before all were stored", r.sent)
		}
	}
	// A clean stop delivers these.
	r.send(r.plain(30)...)
	r.finish(ids(0, r.sent))
}

func (s Sink) rejectsAlone(t *testing.T) {
	r := s.start(t)
	events := slices.Concat(r.plain(5), []event.Event{r.event("nowhere", "null")}, r.plain(5))
	r.deliver(events...)
	if rejected := r.Rejected(); len(rejected) != 1 || rejected[0].Node != "out" || rejected[0].Error == "" || !strings.Contains(rejected[0].Payload, "nowhere") {
		t.Errorf("when the batch was acknowledged, the rejections were %+v", rejected)
	}
	r.finish(append(ids(0, 5), ids(6, 11)...))
}

// hostile sends an event for each hostile text, and returns the texts by id.
func (r *sinkRun) hostile(with func(text string) event.Event) map[string]string {
	texts, events := map[string]string{}, []event.Event{}
	for n, text := range Hostile() {
		texts[ids(n, n+1)[0]], events = text, append(events, with(text))
	}
	r.deliver(events...)
	return texts
}

func (s Sink) keepsText(t *testing.T) {
	r := s.start(t)
	texts := r.hostile(func(text string) event.Event { return r.event(text, Quote(Place)) })
	for _, record := range r.finish(ids(0, r.sent)) {
		r.expectCopies(record.Texts, texts[record.ID])
		r.expectCopies(record.Places, Place)
	}
}

func (s Sink) keepsPlaces(t *testing.T) {
	r := s.start(t)
	places := r.hostile(func(text string) event.Event { return r.event("plain", Quote(text)) })
	r.deliver(r.plain(1)...)
	want := ids(0, r.sent)
	places[want[r.sent-1]] = Place
	for _, record := range r.Rejected() {
		var rejected struct{ ID json.Number }
		must(t, json.Unmarshal([]byte(record.Payload), &rejected))
		want = slices.DeleteFunc(want, func(id string) bool { return id == string(rejected.ID) && places[id] != Place })
	}
	for _, record := range r.finish(want) {
		r.expectCopies(record.Places, places[record.ID])
	}
}

// reloads holds events back with a long linger and, where it can, an outage that
// only the new settings end.
func (s Sink) reloads(t *testing.T) {
	r := s.prepare(t)
	if r.Break != nil {
		r.Break(true)
	}
	r.Start(r.pipeline("batch: {linger: 1h}, "))
	must(t, r.Inject(t.Context(), "in", &engine.Batch{Events: r.plain(20), More: r.Break == nil}))
	if r.Break != nil {
		r.awaitFault(true)
		r.Destination = s.Serve(t, r.Rig)
	}
	r.Reload(r.pipeline(""))
	r.deliver(r.plain(1)...)
	r.finish(ids(0, r.sent))
}

func (r *sinkRun) awaitFault(present bool) {
	r.t.Helper()
	pipetest.Eventually(r.t, "the sink's health to change", func() bool { return r.Node("out").Fault != nil == present })
}

func (s Sink) holds(t *testing.T) {
	r := s.prepare(t)
	r.Break(true)
	r.Start(r.pipeline(""))
	// The first outage is there at the start, and the second meets open connections.
	for range 2 {
		r.Break(true)
		acknowledged := r.send(r.plain(20)...)
		if r.awaitFault(true); acknowledged() {
			t.Fatal("events were acknowledged during the outage")
		}
		r.Break(false)
		pipetest.Eventually(t, "the sink to resume", acknowledged)
		r.awaitFault(false)
	}
	r.finish(ids(0, r.sent))
}

func (s Sink) stops(t *testing.T) {
	r := s.start(t)
	r.deliver(r.plain(1)...)
	noticed := r.Stall()
	acknowledged := r.send(r.plain(20)...)
	pipetest.Eventually(t, "a request", noticed)
	if err := kill(t, r.Rig); !errors.Is(err, engine.ErrDrainTimeout) || acknowledged() || len(r.Rejected()) > 0 {
		t.Errorf("the stop gave %v, with the batch acknowledged: %t, and %d rejections", err, acknowledged(), len(r.Rejected()))
	}
}

// kill fails if a node had to be left behind, or waited out a request's timeout.
func kill(t *testing.T, rig *pipetest.Rig) error {
	t.Helper()
	stopped := make(chan error, 1)
	go func() { stopped <- rig.Kill() }()
	select {
	case err := <-stopped:
		return err
	case <-time.After(pipetest.Patience / 2):
		t.Fatal("a node did not heed the stop")
		return nil
	}
}
