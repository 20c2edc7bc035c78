package engine

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// MaxDestinations is how many destinations of one sink can have events pending.
// An event for one more waits in the queue until another has none.
const MaxDestinations = 10_000

// destination holds the requests that have not been sent to one place.
type destination struct {
	key     string
	sealed  []*Request // full or to be sent again, in order
	open    *Request
	sending int
	// failures counts attempts in a row that failed. Above 0, one request at a
	// time probes the destination.
	failures  int
	notBefore time.Time
}

func (d *destination) available(now time.Time) bool {
	return d.failures == 0 || d.sending == 0 && !now.Before(d.notBefore)
}

// batcher is the part of a sinkRunner that turns queued events into requests.
type batcher struct {
	// again holds events to encode once more, ahead of the rest of the queue.
	again   []ref
	reading ref

	arena event.Arena
	item  Item
	// stalls counts the times in a row that the encoder's server was down.
	stalls      int
	stalledTill time.Time

	destinations map[string]*destination
	rotation     []*destination
	turn         int
	last         *destination
	failing      int // destinations with failures
	unsentBytes  int
	spare        []*Request
}

// peek returns the next event to encode, and advance moves past it.
func (r *sinkRunner) peek() (ref, bool) {
	if len(r.again) > 0 {
		return r.again[0], true
	}
	if r.reading.chunk == nil {
		r.reading = ref{chunk: r.queue.take()}
	}
	return r.reading, r.reading.chunk != nil
}

func (r *sinkRunner) advance() {
	if len(r.again) > 0 {
		r.again = r.again[1:]
	} else if r.reading.index++; r.reading.index == len(r.reading.chunk.block.Events) {
		r.reading = ref{}
	}
}

// fill encodes events until a request is full. It reports false if it had to
// stop sooner, for want of events or of room.
func (r *sinkRunner) fill(now time.Time) bool {
	if now.Before(r.stalledTill) {
		return false
	}
	maxEvents, maxBytes := share(r.BatchEvents, r.EventsPerSecond), share(r.BatchBytes, r.BytesPerSecond)
	for r.unsentBytes < r.QueueBytes {
		at, ok := r.peek()
		if !ok {
			return false
		}
		if err := r.encode(at); err != nil {
			if !r.skip(at, err, now) {
				return false
			}
			continue
		}
		d := r.destinationOf(&r.item)
		if d == nil {
			return false
		}
		r.advance()
		sealed := len(d.sealed)
		if d.open != nil && len(d.open.Body)+len(r.item.Body) > maxBytes {
			d.seal()
		}
		if d.open == nil {
			d.open = r.newRequest(d, now)
		}
		d.open.add(r.item.Body, at)
		r.unsentBytes += len(r.item.Body)
		if d.open.Len() >= maxEvents {
			d.seal()
		}
		if len(d.sealed) > sealed {
			return true
		}
	}
	return false
}

// share caps a batch at a tenth of a second of its rate limit, to keep the flow even.
func share(limit, perSecond int) int {
	if perSecond > 0 {
		return min(limit, max(perSecond/10, 1))
	}
	return limit
}

func (d *destination) seal() { d.sealed, d.open = append(d.sealed, d.open), nil }

func (r *sinkRunner) encode(at ref) error {
	r.arena.Reset()
	r.item = Item{Body: r.item.Body[:0], Destination: r.item.Destination[:0]}
	r.view.Load(at.event())
	err := r.encoder.Encode(r.view, &r.item)
	if r.stalls > 0 && !isUnavailable(err) {
		r.stalls = 0
		r.live.health.Recover()
	}
	return err
}

// encodeAgain brings back the bytes of a request that has waited. If they cannot be
// made as they were, it leaves the items empty and the request without a binding.
func (r *sinkRunner) encodeAgain(request *Request) {
	for i, at := range request.refs {
		if request.binding == r.binding && r.encode(at) == nil {
			request.Body = append(request.Body, r.item.Body...)
		} else {
			request.binding = nil
		}
		request.ends[i] = len(request.Body)
	}
}

// skip deals with an event that did not encode, and reports whether to go on.
func (r *sinkRunner) skip(at ref, err error, now time.Time) bool {
	if isUnavailable(err) {
		r.stalls++
		r.stalledTill = now.Add(Backoff(r.stalls))
		r.live.health.Trouble(err)
		return false
	}
	r.advance()
	if errors.Is(err, ErrFiltered) {
		r.live.stats.Filtered.Inc()
		r.queue.finish([]ref{at})
	} else {
		r.rejections.add([]ref{at}, err)
	}
	return true
}

// destinationOf returns nil if the item's destination would be one too many.
func (r *sinkRunner) destinationOf(item *Item) *destination {
	// The last byte keeps a destination that an event chose apart from the same
	// one in the file, since their refusals differ.
	origin := byte(0)
	if item.FromEvent {
		origin = 1
	}
	key := append(item.Destination, origin)
	item.Destination = key[:len(key)-1]
	if r.last == nil || !bytes.Equal(key, event.BytesOf(r.last.key)) {
		if r.last = r.destinations[string(key)]; r.last == nil && len(r.destinations) < MaxDestinations {
			r.last = r.destination(string(key))
		}
	}
	return r.last
}

func (r *sinkRunner) destination(key string) *destination {
	d := r.destinations[key]
	if d == nil {
		d = &destination{key: key}
		r.destinations[key] = d
		r.rotation = append(r.rotation, d)
	}
	return d
}

// forgetIfIdle keeps the destinations to those with something pending.
func (r *sinkRunner) forgetIfIdle(d *destination) {
	if d.open != nil || len(d.sealed) > 0 || d.sending > 0 {
		return
	}
	r.setFailures(d, 0)
	delete(r.destinations, d.key)
	r.rotation = slices.DeleteFunc(r.rotation, func(other *destination) bool { return other == d })
	r.last = nil
}

func (r *sinkRunner) setFailures(d *destination, failures int) {
	r.failing += min(failures, 1) - min(d.failures, 1)
	d.failures = failures
}

func (r *sinkRunner) newRequest(d *destination, now time.Time) *Request {
	request := new(Request)
	// A request that may be parked for long does not get a large buffer to pin.
	if n := len(r.spare); n > 0 && d.failures == 0 {
		request, r.spare = r.spare[n-1], r.spare[:n-1]
	}
	*request = Request{
		Destination: d.key[:len(d.key)-1], FromEvent: r.item.FromEvent, key: d.key, binding: r.binding, opened: now,
		Body: request.Body[:0], ends: request.ends[:0], refs: request.refs[:0],
	}
	return request
}

func (r *sinkRunner) recycle(request *Request) {
	if len(r.spare) <= r.Concurrency && cap(request.Body) <= 2*r.BatchBytes {
		clear(request.refs)
		r.spare = append(r.spare, request)
	}
}

// unbatch takes the unsent requests apart, so that their events are encoded again.
func (r *sinkRunner) unbatch() {
	var refs []ref
	for _, d := range r.rotation {
		if d.open != nil {
			d.seal()
		}
		for _, request := range d.sealed {
			refs = append(refs, request.refs...)
		}
	}
	r.again = append(refs, r.again...)
	clear(r.destinations)
	r.rotation, r.last, r.failing, r.unsentBytes, r.stalledTill = nil, nil, 0, 0, time.Time{}
}
