package engine

import (
	"context"
	"slices"
	"time"
)

// attempt is the result of one Send, or of one wait that a Send left behind.
type attempt struct {
	request *Request
	result  Result
	conn    *connection
	// to is the destination whose slot the Send took. It is nil for a wait.
	to *destination
	// failures is what to.failures was when the request left.
	failures int
}

// dispatch encodes and sends as much as it may. It returns when that will change
// by time alone, or zero.
func (r *sinkRunner) dispatch() time.Time {
	for {
		now, exhausted := time.Now(), false
		// Encoding stays just one full request ahead of sending.
		for !exhausted && !slices.ContainsFunc(r.rotation, func(d *destination) bool {
			return len(d.sealed) > 0 && d.available(now)
		}) {
			exhausted = !r.fill(now)
		}
		if r.conn.sending >= r.Concurrency {
			return time.Time{}
		}
		if opens := r.opensAt(); now.Before(opens) {
			return opens
		}
		hurry := exhausted && (r.unsentBytes >= r.QueueBytes || len(r.destinations) >= MaxDestinations ||
			r.draining.Load() || !r.queue.worthWaiting())
		d, deadline := r.pick(now, hurry)
		if d == nil {
			if now.Before(r.stalledTill) {
				deadline = earlier(deadline, r.stalledTill)
			}
			return deadline
		}
		r.send(d, now)
	}
}

// opensAt is when the rate limit, and any sink that this one replaced, allow
// the next request.
func (r *sinkRunner) opensAt() time.Time {
	for conn := range r.retired {
		if conn.sending > 0 && r.handover.After(r.nextSend) {
			return r.handover
		}
	}
	return r.nextSend
}

// pick takes the destinations in turn, and returns one that has a request to
// send, or else the time when one will.
func (r *sinkRunner) pick(now time.Time, hurry bool) (next *destination, deadline time.Time) {
	for range r.rotation {
		r.turn = (r.turn + 1) % len(r.rotation)
		d := r.rotation[r.turn]
		switch {
		case len(d.sealed) == 0 && d.open == nil:
		case !d.available(now):
			if d.sending == 0 {
				deadline = earlier(deadline, d.notBefore)
			}
		case len(d.sealed) > 0 || hurry || now.Sub(d.open.opened) >= r.Linger:
			return d, time.Time{}
		default:
			deadline = earlier(deadline, d.open.opened.Add(r.Linger))
		}
	}
	return nil, deadline
}

func (r *sinkRunner) send(d *destination, now time.Time) {
	if len(d.sealed) == 0 {
		d.seal()
	}
	request := d.sealed[0]
	d.sealed = slices.Delete(d.sealed, 0, 1)
	r.unsentBytes -= len(request.Body)
	r.pace(now, max(timeAt(request.Len(), r.EventsPerSecond), timeAt(len(request.Body), r.BytesPerSecond)))
	d.sending++
	r.conn.sending++

	done, timeout := attempt{request: request, conn: r.conn, to: d, failures: d.failures}, r.Timeout
	go func() {
		ctx := done.conn.ctx
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		done.result = done.conn.sink.Send(ctx, request)
		r.latency.UpdateDuration(now)
		r.results <- done
	}()
}

// pace holds the next request back by what this one took of the rate limit.
func (r *sinkRunner) pace(now time.Time, cost time.Duration) {
	// Counting from the planned time, not from now, makes up for late timers.
	if now.Sub(r.nextSend) > cost {
		r.nextSend = now
	}
	r.nextSend = r.nextSend.Add(cost)
}

func timeAt(n, perSecond int) time.Duration {
	if perSecond == 0 {
		return 0
	}
	return time.Duration(n) * time.Second / time.Duration(perSecond)
}

// await gives up the request's bytes, since a wait can be long and seldom fails.
func (r *sinkRunner) await(conn *connection, request *Request, wait func(context.Context) Result) {
	r.recycle(&Request{Body: request.Body, ends: make([]int, 0, request.Len()), refs: make([]ref, 0, request.Len())})
	request.Body = nil
	conn.awaiting++
	go func() { r.results <- attempt{request: request, result: wait(conn.ctx), conn: conn} }()
}
