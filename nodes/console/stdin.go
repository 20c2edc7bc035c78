// Package console holds the nodes that need no setup: stdin, stdout and discard.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{
	spec.DeclareSource[Stdin]("stdin"), spec.DeclareSink[Stdout]("stdout"), spec.DeclareSink[Discard]("discard"),
}

// Stdin reads one record from each line of standard input, and ends with it.
type Stdin struct{ format.Input }

// Compile implements the node.
func (s *Stdin) Compile(c *spec.Context) spec.Source {
	c.Claim(nil, "standard input")
	return spec.Source{Decoder: s.LineDecoder(c), Open: func(env *engine.Env) (engine.Source, error) {
		// It is never released: what it has read must wait for a source that comes later.
		in, _, err := engine.Share(env.Host, fmt.Sprintf("stdin %p", env.Stdin), func() (*input, error) {
			lines := format.NewLineReader(env.Stdin, &event.Origin{Path: "stdin"}, s.MaxEventBytes)
			return &input{lines: lines, turn: make(chan struct{}, 1), reads: make(chan read, 1)}, nil
		})
		in.waiting.Add(1)
		return &stdinSource{in, int(s.MaxEventBytes), sync.OnceFunc(func() { in.waiting.Add(-1) })}, err
	}}
}

// input is the process's standard input. A read can be neither interrupted nor
// repeated, so one that has not been sent passes to the source that a reload starts.
type input struct {
	lines *format.LineReader
	turn  chan struct{} // full while a source runs
	// waiting counts the sources that have been opened, and have yet to run.
	waiting atomic.Int32
	// reads holds the read that is unsent, once it has returned.
	reads  chan read
	unsent bool
}

type read struct {
	batch *engine.Batch
	err   error
}

func (*input) Close() error { return nil }

type stdinSource struct {
	*input
	limit       int
	stopWaiting func()
}

func (s *stdinSource) Run(ctx context.Context, out engine.Outlet) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.stopWaiting()
	for ctx.Err() == nil {
		if !s.unsent {
			s.unsent, s.lines.Limit = true, s.limit
			go func() {
				batch, err := s.lines.Next()
				s.reads <- read{batch, err}
			}()
		}
		select {
		case <-ctx.Done():
		case got := <-s.reads:
			if !s.send(ctx, out, got) || got.err == nil {
				continue
			}
			if errors.Is(got.err, io.EOF) {
				return nil
			}
			return got.err
		}
	}
	// With no successor, what has been read goes in even when stopping.
	if s.waiting.Load() == 0 && len(s.reads) > 0 {
		s.send(out.Grace(), out, <-s.reads)
	}
	return nil
}

// send puts a read back if ctx ends first.
func (s *stdinSource) send(ctx context.Context, out engine.Outlet, got read) (sent bool) {
	if s.unsent = out.Send(ctx, got.batch) != nil; s.unsent {
		s.reads <- got
	}
	return !s.unsent
}

func (s *stdinSource) Close() error {
	s.stopWaiting()
	return nil
}
