// Package console holds the nodes that need no setup: stdin, stdout and discard.
package console

import (
	"context"
	"errors"
	"io"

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
		in, release, err := engine.Share(env.Host, "stdin", func() (*input, error) {
			lines := format.NewLineReader(env.Stdin, &event.Origin{Path: "stdin"}, s.MaxEventBytes)
			return &input{lines: lines, turn: make(chan struct{}, 1)}, nil
		})
		return &stdinSource{in, release}, err
	}}
}

// input is the process's standard input. A read cannot be interrupted, so one
// that is under way passes to the source that a reload starts.
type input struct {
	lines   *format.LineReader
	turn    chan struct{} // full while a source runs
	pending chan read
}

type read struct {
	batch *engine.Batch
	err   error
}

func (*input) Close() error { return nil }

type stdinSource struct {
	*input
	release func() error
}

func (s *stdinSource) Run(ctx context.Context, out engine.Outlet) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	for ctx.Err() == nil {
		if s.pending == nil {
			s.pending = make(chan read, 1)
			go func(result chan<- read) {
				batch, err := s.lines.Next()
				result <- read{batch, err}
			}(s.pending)
		}
		select {
		case <-ctx.Done():
		case got := <-s.pending:
			s.pending = nil
			// What has been read cannot be read again, so it goes in even when stopping.
			if err := errors.Join(out.Send(out.Grace(), got.batch), got.err); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stdinSource) Close() error { return s.release() }
