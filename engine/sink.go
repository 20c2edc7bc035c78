package engine

import (
	"context"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// Encoder turns events into a sink's wire form. One goroutine uses it.
type Encoder interface {
	// Encode fills in item, which arrives empty. An error rejects the event, unless
	// it is ErrFiltered or an *UnavailableError.
	Encode(v *event.View, item *Item) error
}

// EncoderFunc is an Encoder with no state of its own.
type EncoderFunc func(v *event.View, item *Item) error

// Encode calls f.
func (f EncoderFunc) Encode(v *event.View, item *Item) error { return f(v, item) }

// Item is one encoded event. Encoders append to its slices.
type Item struct {
	Body []byte
	// Destination groups the events that can share a request. Each destination is
	// batched and backs off on its own. It is never logged, so it may hold a secret.
	Destination []byte
	// FromEvent says that the event chose the destination, not the pipeline file.
	FromEvent bool
}

// Sink sends requests. Send is called from as many goroutines as
// Delivery.Concurrency allows, and Close once they have all returned.
type Sink interface {
	// Send makes one attempt, and returns when ctx ends. It must not change the
	// request, or use it once the result is final.
	Send(ctx context.Context, r *Request) Result
	Close() error
}

// Result says what became of a request's events.
type Result struct {
	verdict verdict
	err     error
	after   time.Duration
	await   func(context.Context) Result
	parts   []resultPart
}

type resultPart struct {
	from, to int
	Result
}

type verdict uint8

const (
	delivered verdict = iota
	dropped
	awaiting
	resend
	retry
	hold
	split
	rejected
	failed
)

// Delivered finishes the events.
func Delivered() Result { return Result{} }

// Dropped finishes the events and counts them as lost. It is only for a loss that
// the user chose or that the protocol forces.
func Dropped() Result { return Result{verdict: dropped} }

// Await frees the request's slot, and leaves the result to wait, which runs on
// its own goroutine with no timeout. The positions in its result count from the
// first event that it covers. wait must not use the request's Body.
func Await(wait func(context.Context) Result) Result { return Result{verdict: awaiting, await: wait} }

// Resend sends the events again at once, as a request of their own. It is for
// those that the server never looked at, or a suspect that is to be tried alone.
func Resend() Result { return Result{verdict: resend} }

// Retry is for a passing fault: the destination backs off, then tries again.
func Retry(err error) Result { return Result{verdict: retry, err: err} }

// RetryAfter is Retry with the least wait that the server asked for.
func RetryAfter(err error, after time.Duration) Result {
	return Result{verdict: retry, err: err, after: after}
}

// Hold is for a fault that a person must mend, such as a wrong token. The
// destination keeps its events and probes slowly.
func Hold(err error) Result { return Result{verdict: hold, err: err} }

// Split sends each half of the events as its own request, and rejects a lone one.
func Split(err error) Result { return Result{verdict: split, err: err} }

// Reject is for events that are at fault themselves.
func Reject(err error) Result { return Result{verdict: rejected, err: err} }

// Fail ends the run, and acknowledges nothing more.
func Fail(err error) Result { return Result{verdict: failed, err: err} }

// With gives the events from position from up to to a result of their own.
// Parts are added in order and do not overlap.
func (r Result) With(from, to int, part Result) Result {
	if from < to {
		r.parts = append(r.parts, resultPart{from, to, part})
	}
	return r
}

func (r Result) allDelivered() bool { return r.verdict == delivered && r.parts == nil }

// each calls visit for every run of events from offset on that has one verdict.
func (r Result) each(offset, count int, visit func(from, to int, run Result)) {
	parts, next := r.parts, 0
	r.parts = nil
	for _, part := range parts {
		if next < part.from {
			visit(offset+next, offset+part.from, r)
		}
		part.each(offset+part.from, part.to-part.from, visit)
		next = part.to
	}
	if next < count {
		visit(offset+next, offset+count, r)
	}
}
