package engine

import (
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// Request is a batch of encoded events for one destination.
type Request struct {
	Destination string
	// FromEvent is true if the events chose the destination. See Refused.
	FromEvent bool
	// Body is the items, end to end.
	Body []byte

	ends     []int
	refs     []ref
	key      string   // the destination in sinkRunner.destinations
	binding  *binding // whose encoder wrote Body
	opened   time.Time
	attempts int
}

// Len is the number of events.
func (r *Request) Len() int { return len(r.refs) }

// Item is the encoded form of event i.
func (r *Request) Item(i int) []byte { return r.Body[r.start(i):r.ends[i]:r.ends[i]] }

func (r *Request) start(i int) int {
	if i == 0 {
		return 0
	}
	return r.ends[i-1]
}

// Event is event i, as the encoder was given it.
func (r *Request) Event(i int) *event.Event { return r.refs[i].event() }

// Refused is the result when the server refuses the destination itself, such as
// its token, index or database. One that the events chose rejects them; one
// that the pipeline file names holds them.
func (r *Request) Refused(err error) Result {
	if r.FromEvent {
		return Reject(err)
	}
	return Hold(err)
}

func (r *Request) add(body []byte, at ref) {
	r.Body = append(r.Body, body...)
	r.ends = append(r.ends, len(r.Body))
	r.refs = append(r.refs, at)
}

// take appends some of another request's events.
func (r *Request) take(other *Request, from, to int) *Request {
	for i := from; i < to; i++ {
		r.add(other.Item(i), other.refs[i])
	}
	return r
}

// emptied returns a request like r with no events.
func (r *Request) emptied() *Request {
	empty := *r
	empty.Body, empty.ends, empty.refs = nil, nil, nil
	return &empty
}

// queued is when the oldest event entered the queue.
func (r *Request) queued() time.Time { return r.refs[0].chunk.queued }
