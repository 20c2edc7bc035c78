package engine

import (
	"errors"
	"time"
)

// considerGivingUp decides whether the sink's pending events have run out of
// time, and otherwise returns when they will.
func (r *sinkRunner) considerGivingUp() time.Time {
	removed, interrupted := r.removed.Load(), r.interrupted.Load()
	switch {
	case r.givenUp != nil:
		return time.Time{}
	case removed != nil && time.Since(*removed) >= RetireTimeout:
		r.givenUp = errNodeRemoved
		r.conn.cancel()
	case r.WhenFull == Drop && r.draining.Load() && r.failing > 0:
		r.givenUp = errStopping
		r.conn.cancel()
	case removed != nil:
		return removed.Add(RetireTimeout)
	case interrupted == nil || r.queue.onDisk() == nil:
	case r.failing > 0:
		r.startEvacuating()
		r.conn.cancel()
	case time.Since(*interrupted) >= spillPatience:
		r.startEvacuating()
		time.AfterFunc(spillCancel-spillPatience, r.conn.cancel)
	default:
		return interrupted.Add(spillPatience)
	}
	return time.Time{}
}

func (r *sinkRunner) startEvacuating() {
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	r.givenUp, r.queue.overflow.stopping = errEvacuating, true
	r.queue.offerRoom()
}

// abandonUnsent spills, drops or rejects all that is not in flight.
func (r *sinkRunner) abandonUnsent() {
	r.unbatch()
	var refs []ref
	for at, ok := r.peek(); ok; at, ok = r.peek() {
		refs = append(refs, at)
		r.advance()
	}
	switch {
	case errors.Is(r.givenUp, errEvacuating):
		r.queue.evacuate(refs)
	case r.WhenFull == Drop:
		r.live.stats.Dropped.Add(len(refs))
		r.queue.finish(refs)
	default:
		r.rejections.add(refs, r.givenUp)
	}
}

// shutDown waits for what is in flight, which has been cancelled unless the
// queue is empty, and closes the sink.
func (r *sinkRunner) shutDown() {
	r.adopt()
	r.conn.cancel()
	r.retire(r.conn)
	for len(r.retired) > 0 {
		r.settle(<-r.results)
	}
	if disk := r.queue.onDisk(); disk != nil {
		r.startEvacuating()
		r.abandonUnsent()
		disk.close()
	}
}
