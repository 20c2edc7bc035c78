package engine

import (
	"errors"

	"github.com/dataflow/dataflow/engine/event"
)

// Processor is a transform, or a source's decoder, on one worker.
type Processor interface {
	// Process emits any number of events for one. To change the event it edits a
	// sibling view, since other nodes read the same one; only a decoder owns the
	// view that it is given. An error rejects the event, unless it is ErrFiltered,
	// ErrSampledOut or an *UnavailableError.
	Process(v *event.View, out Output) error
}

// ProcessorFunc is a Processor with no state of its own.
type ProcessorFunc func(v *event.View, out Output) error

// Process calls f.
func (f ProcessorFunc) Process(v *event.View, out Output) error { return f(v, out) }

// Output takes what a Processor makes. Both methods are done with the event
// when they return.
type Output interface {
	// Emit sends an event out by a port. If nothing reads the port, the event
	// counts as filtered.
	Emit(port int, v *event.View)
	// Reject rejects a part of a record whose other parts may still be emitted.
	Reject(e *event.Event, err error)
}

// A Processor or Encoder returns these for an event that ends there on purpose.
var (
	ErrFiltered   = errors.New("filtered")
	ErrSampledOut = errors.New("sampled out")
)

// ErrTruncated is wrapped by the error of a Rejection that holds only the start
// of its record, and so cannot be replayed.
var ErrTruncated = errors.New("only its start was kept")

// UnavailableError says that a Processor needs a server that is down. The
// engine holds the flow and runs the whole batch again later.
type UnavailableError struct{ Err error }

func (e *UnavailableError) Error() string { return e.Err.Error() }

func (e *UnavailableError) Unwrap() error { return e.Err }
