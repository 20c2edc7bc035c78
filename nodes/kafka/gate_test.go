package kafka

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

var gateNodes = spec.Catalog{spec.DeclareSink[gateSink]("gate")}

// gateSink is stdout, with a destination for each event. It holds back the events
// that the rig's gate has been told to.
type gateSink struct{ spec.Network }

type gate struct {
	mu    sync.Mutex
	held  string
	tried bool
	env   *engine.Env
}

func gateOf(host *engine.Host) *gate {
	g, _, _ := engine.Share(host, "gate", func() (*gate, error) { return &gate{}, nil })
	return g
}

// hold makes a rig's gate refuse one event, or with "" none. It returns how to
// tell that it has refused it.
func hold(r *pipetest.Rig, body string) (tried func() bool) {
	g := gateOf(r.Host)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = body
	return func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.tried
	}
}

func (s *gateSink) Compile(*spec.Context) spec.Sink {
	return spec.Sink{
		Delivery: s.Delivery(),
		NewEncoder: func(*engine.Env) engine.Encoder {
			return engine.EncoderFunc(func(v *event.View, item *engine.Item) error {
				item.Destination, item.Body = v.AppendText(item.Destination), append(v.AppendText(item.Body), '\n')
				return nil
			})
		},
		Open: func(env *engine.Env) (engine.Sink, error) {
			g := gateOf(env.Host)
			g.env = env
			return g, nil
		},
	}
}

func (g *gate) Send(_ context.Context, r *engine.Request) engine.Result {
	g.mu.Lock()
	defer g.mu.Unlock()
	if strings.TrimSpace(r.Destination) == g.held {
		g.tried = true
		return engine.Retry(errors.New("held"))
	}
	_, _ = g.env.Stdout.Write(r.Body)
	return engine.Delivered()
}

func (*gate) Close() error { return nil }
