package console

import (
	"context"
	"fmt"
	"io"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// Stdout writes one record to each line of standard output. If that is closed,
// the run ends and acknowledges nothing more.
type Stdout struct {
	format.Output
	spec.Buffering
}

// Compile implements the node.
func (s *Stdout) Compile(c *spec.Context) spec.Sink {
	return spec.Sink{Delivery: s.Delivery(), NewEncoder: s.LineEncoder(c), Open: func(env *engine.Env) (engine.Sink, error) {
		return writer{env.Stdout}, nil
	}}
}

// writer relies on an *os.File making each Write whole, whoever else writes.
type writer struct{ io.Writer }

func (w writer) Send(_ context.Context, r *engine.Request) engine.Result {
	if _, err := w.Write(r.Body); err != nil {
		return engine.Fail(fmt.Errorf("cannot write to standard output: %w", err))
	}
	return engine.Delivered()
}

func (writer) Close() error { return nil }

// Discard counts events as delivered and keeps nothing.
type Discard struct{ spec.Buffering }

// Compile implements the node.
func (d *Discard) Compile(*spec.Context) spec.Sink {
	return spec.Sink{
		Delivery: d.Delivery(),
		NewEncoder: func(*engine.Env) engine.Encoder {
			return engine.EncoderFunc(func(*event.View, *engine.Item) error { return nil })
		},
		Open: func(*engine.Env) (engine.Sink, error) { return writer{io.Discard}, nil },
	}
}
