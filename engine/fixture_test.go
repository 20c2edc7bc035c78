package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for timers, so more of them than cores can run at once.
	_ = flag.Set("test.parallel", "16")
	goleak.VerifyTestMain(m)
}

var errDown = errors.New("the server is down")

// fixture is a rig with a source and a sink that a test controls.
type fixture struct {
	*pipetest.Rig
	t *testing.T

	batches   chan []string
	sent      atomic.Int64 // events that the engine has taken
	committed atomic.Int64 // the finished prefix, in events
	encoded   atomic.Int64 // calls of a server's encoder
	more      bool

	mu       sync.Mutex
	answer   func(ctx context.Context, server string, r *engine.Request) engine.Result
	received map[string][]string // by server
}

// The node types have no other way to reach the test's fixture.
var fixtures sync.Map

func fixtureOf(env *engine.Env) *fixture {
	f, _ := fixtures.Load(env.Host)
	return f.(*fixture)
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, batches: make(chan []string, 100_000), received: map[string][]string{}}
	f.Rig = pipetest.New(t, spec.Catalog{spec.DeclareSource[feedConfig]("feed"), spec.DeclareSink[serverConfig]("server")})
	fixtures.Store(f.Host, f)
	f.answerWith(f.accept)
	return f
}

func (f *fixture) answerWith(answer func(context.Context, string, *engine.Request) engine.Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answer = answer
}

// accept stores a request, unless its server is named "dead" or "hung".
func (f *fixture) accept(ctx context.Context, server string, r *engine.Request) engine.Result {
	switch server {
	case "dead":
		return engine.Retry(errDown)
	case "hung":
		<-ctx.Done()
		return engine.Retry(ctx.Err())
	}
	f.store(server, r, 0, r.Len())
	return engine.Delivered()
}

func (f *fixture) store(server string, r *engine.Request, from, to int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := from; i < to; i++ {
		f.received[server] = append(f.received[server], string(r.Event(i).Body))
	}
}

func (f *fixture) got(servers ...string) (all []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, server := range servers {
		all = append(all, f.received[server]...)
	}
	return all
}

func numbered(from, to int) (events []string) {
	for i := from; i < to; i++ {
		events = append(events, fmt.Sprintf(`{"n":%07d,"pad":"%s"}`, 1_000_000+i, strings.Repeat("x", 80)))
	}
	return events
}

func (f *fixture) feed(events []string, batchSize int) {
	for batch := range slices.Chunk(events, batchSize) {
		f.batches <- batch
	}
}

func (f *fixture) await(what string, holds func() bool) {
	f.t.Helper()
	pipetest.Eventually(f.t, what, holds)
}

func (f *fixture) awaitCommitted(n int) {
	f.t.Helper()
	f.await(fmt.Sprint("the commit of ", n), func() bool { return f.committed.Load() == int64(n) })
}

func (f *fixture) expect(got, want []string) {
	f.t.Helper()
	if !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		f.t.Fatalf("got %d events, want %d; they differ from position %d", len(got), len(want), i)
	}
}

func sorted(events []string) []string { return slices.Sorted(slices.Values(events)) }

type feedConfig struct {
	format.Input
	Down bool `yaml:"down"`
}

func (c *feedConfig) Compile(ctx *spec.Context) spec.Source {
	return spec.Source{Decoder: c.Decoder(ctx), Open: func(env *engine.Env) (engine.Source, error) {
		if c.Down {
			env.Health.Trouble(errDown)
		}
		return feed{fixtureOf(env)}, nil
	}}
}

type feed struct{ *fixture }

func (f feed) Run(ctx context.Context, out engine.Outlet) error {
	tracker := engine.NewTracker(f.committed.Store)
	defer tracker.Drain(out.Grace(), out)
	for {
		select {
		case <-ctx.Done():
			return nil
		case lines := <-f.batches:
			batch := &engine.Batch{More: f.more}
			for _, line := range lines {
				batch.Events = append(batch.Events, event.Event{Body: []byte(line)})
			}
			if err := tracker.Send(ctx, out, batch, f.sent.Load()+int64(len(lines))); err != nil {
				return err
			}
			f.sent.Add(int64(len(lines)))
		}
	}
}

func (feed) Close() error { return nil }

type serverConfig struct {
	Name string       `yaml:"name"`
	To   dsl.Template `yaml:"to"`
	// Pad is how many bytes the encoder adds to each event.
	Pad int `yaml:"pad"`
	spec.Network
}

func (c *serverConfig) SetDefaults() { c.Name, c.Concurrency = "up", 1 }

func (c *serverConfig) Compile(ctx *spec.Context) spec.Sink {
	to := ctx.Setting("to", c.To)
	return spec.Sink{
		Delivery: c.Delivery(),
		NewEncoder: func(env *engine.Env) engine.Encoder {
			f := fixtureOf(env)
			return engine.EncoderFunc(func(v *event.View, item *engine.Item) error {
				f.encoded.Add(1)
				item.Body = append(item.Body, make([]byte, c.Pad)...)
				destination, err := to.Text(v)
				item.Body, item.Destination, item.FromEvent = v.AppendJSON(item.Body), append(item.Destination, destination...), to.FromEvent(destination)
				return err
			})
		},
		Open: func(env *engine.Env) (engine.Sink, error) { return server{fixtureOf(env), c.Name}, nil },
	}
}

type server struct {
	*fixture
	name string
}

func (s server) Send(ctx context.Context, r *engine.Request) engine.Result {
	s.mu.Lock()
	answer := s.answer
	s.mu.Unlock()
	return answer(ctx, s.name, r)
}

func (server) Close() error { return nil }

// toSink is a pipeline from the feed to one sink with some settings.
func toSink(settings string) string {
	return "sources: {in: {type: feed}}\nsinks: {out: {type: server, inputs: [in], " + settings + "}}"
}
