package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// holdFailures starts a held destination this far along its backoff.
	holdFailures  = 4
	maxRetryAfter = 10 * time.Minute
)

// The reasons for which a sink stops sending.
var (
	errStopping   = errors.New("the pipeline is stopping")
	errEvacuating = errors.New("the pipeline is stopping, and the sink spills")
)

// settle acts on the result of an attempt.
func (r *sinkRunner) settle(done attempt) {
	request := done.request
	if done.to != nil {
		done.conn.sending--
		done.to.sending--
	} else {
		done.conn.awaiting--
		if !done.result.allDelivered() {
			r.encodeAgain(request)
		}
	}

	var again []*Request
	var retrying *Request
	var fault Result
	done.result.each(0, request.Len(), func(from, to int, run Result) {
		switch {
		case run.verdict == delivered:
			r.deliver(request, from, to)
		case run.verdict == dropped:
			r.live.stats.Dropped.Add(to - from)
			r.queue.finish(request.refs[from:to])
		case run.verdict == awaiting && to-from == request.Len():
			r.await(done.conn, request, run.await)
		case run.verdict == awaiting:
			r.await(done.conn, request.emptied().take(request, from, to), run.await)
		case run.verdict == resend:
			again = append(again, request.emptied().take(request, from, to))
		case run.verdict == split && to-from > 1:
			middle := (from + to) / 2
			again = append(again, request.emptied().take(request, from, middle), request.emptied().take(request, middle, to))
		case run.verdict == split || run.verdict == rejected:
			r.rejections.add(request.refs[from:to], run.err)
		case run.verdict == failed:
			r.pipeline.fail(r.Name, run.err)
			r.pipeline.abandon()
		default:
			if retrying == nil {
				retrying = request.emptied()
				again = append(again, retrying)
			}
			retrying.take(request, from, to)
			fault = run
		}
	})

	if request.binding != r.binding || r.givenUp != nil || done.conn.ctx.Err() != nil {
		// A reload came between: the events start over, with the new settings.
		for _, stale := range slices.Backward(again) {
			r.again = append(stale.refs, r.again...)
		}
	} else {
		r.reschedule(done, again, retrying, fault)
	}
	if done.to != nil && done.result.allDelivered() {
		r.recycle(request)
	}
	r.closeIfIdle(done.conn)
}

func (r *sinkRunner) deliver(request *Request, from, to int) {
	r.live.stats.Out.Add(to - from)
	r.live.stats.BytesOut.Add(request.start(to) - request.start(from))
	r.queue.finish(request.refs[from:to])
}

// reschedule puts requests back at the head of their destination, and sets its backoff.
func (r *sinkRunner) reschedule(done attempt, again []*Request, retrying *Request, fault Result) {
	d := r.destination(done.request.key)
	d.sealed = slices.Insert(d.sealed, 0, again...)
	for _, request := range again {
		r.unsentBytes += len(request.Body)
	}
	if retrying == nil {
		if done.to != nil {
			r.setFailures(d, 0)
		}
		if r.failing == 0 && r.stalls == 0 {
			r.live.health.Recover()
		}
	} else {
		retrying.attempts++
		r.retries.Inc()
		r.live.health.Trouble(fault.err)
		r.backOff(d, done, fault)
		r.expire(d, fault.err)
		// The next request gets its own attempts, and must not inherit this one's backoff:
		// a limit is set to keep the flow moving.
		if retrying.attempts == r.MaxAttempts && fault.after == 0 {
			r.setFailures(d, 0)
			d.notBefore = time.Time{}
		}
	}
	r.forgetIfIdle(d)
}

func (r *sinkRunner) backOff(d *destination, done attempt, fault Result) {
	// Requests that left together and failed together are one failure.
	if done.failures == d.failures || d.failures == 0 {
		r.setFailures(d, d.failures+1)
	}
	if fault.verdict == hold {
		r.setFailures(d, max(d.failures, holdFailures))
	}
	if until := time.Now().Add(max(Backoff(d.failures), min(fault.after, maxRetryAfter))); until.After(d.notBefore) {
		d.notBefore = until
	}
}

// expire rejects the requests that are past the sink's retry limits.
func (r *sinkRunner) expire(d *destination, cause error) {
	d.sealed = slices.DeleteFunc(d.sealed, func(request *Request) bool {
		switch {
		case r.MaxAttempts > 0 && request.attempts >= r.MaxAttempts:
			r.rejections.add(request.refs, fmt.Errorf("gave up after %d attempts: %w", request.attempts, cause))
		case r.MaxAge > 0 && time.Since(request.queued()) >= r.MaxAge:
			r.rejections.add(request.refs, fmt.Errorf("gave up after %s: %w", r.MaxAge, cause))
		default:
			return false
		}
		r.unsentBytes -= len(request.Body)
		return true
	})
}

// rejectionLine holds a sink's rejected events on their way back into the program.
type rejectionLine struct {
	refs       []ref
	rejections []Rejection
	// previous is closed once the last batch of them has been submitted.
	previous chan struct{}
}

func (l *rejectionLine) add(refs []ref, err error) {
	l.refs = append(l.refs, refs...)
	for _, at := range refs {
		l.rejections = append(l.rejections, Rejection{*at.event(), err})
	}
}

// forwardRejections submits rejected events, in order and without holding the
// runner up. They stay charged to this queue until their records are finished.
func (r *sinkRunner) forwardRejections() {
	line, entry := r.rejections, r.stage
	if len(line.refs) == 0 {
		return
	}
	submitted := make(chan struct{})
	r.rejections = rejectionLine{previous: submitted}
	go func() {
		defer close(submitted)
		if line.previous != nil {
			<-line.previous
		}
		// It fails only when the pipeline is abandoned, and then nothing may finish.
		_ = r.pipeline.submit(r.pipeline.alive, entry, &Batch{
			Rejected: line.rejections,
			Done:     func() { r.queue.finish(line.refs) },
		})
	}()
}
