package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/dataflow/dataflow/engine/event"
)

const (
	// RetireTimeout is how long a sink or source that a reload removed or replaced
	// has to finish what it holds.
	RetireTimeout = 10 * time.Second
	// handoverTimeout is how long a replacement sink lets the requests of the old
	// one go first.
	handoverTimeout = time.Second
	// A sink that spills has this long after a stop to deliver what it holds, and
	// then until spillCancel for the requests that are in flight.
	spillPatience = time.Second
	spillCancel   = 5 * time.Second
)

// connection is an opened Sink.
type connection struct {
	sink   Sink
	ctx    context.Context
	cancel context.CancelFunc
	// Only the runner's goroutine uses the counts.
	sending, awaiting int
}

// binding is a sink as one program has it.
type binding struct {
	*stage
	Delivery
	conn    *connection
	encoder Encoder
	view    *event.View
}

// sinkRunner empties a sink's queue. One goroutine encodes events, groups them
// into requests by destination and decides on each result; the requests run on
// goroutines of their own.
type sinkRunner struct {
	pipeline *Pipeline
	name     string
	queue    *queue
	latency  *metrics.PrometheusHistogram
	retries  *metrics.Counter

	// next holds the bindings that reloads have made and the runner has not seen.
	// Pipeline.mu guards it.
	next []*binding
	// draining asks the runner to end once the queue is empty.
	draining atomic.Bool
	// removed is when a reload removed the sink, if one has.
	removed atomic.Pointer[time.Time]
	// interrupted is when the pipeline was told to stop before its sources ended.
	interrupted atomic.Pointer[time.Time]
	results     chan attempt
	ended       chan struct{}

	*binding
	retired  map[*connection]struct{}
	handover time.Time
	batcher
	rejections rejectionLine
	nextSend   time.Time // by the rate limit
	givenUp    error
}

func newSinkRunner(p *Pipeline, name string, stats *Stats) *sinkRunner {
	r := &sinkRunner{
		pipeline: p, name: name, queue: newQueue(&p.mu, stats),
		results: make(chan attempt), ended: make(chan struct{}), retired: map[*connection]struct{}{},
		latency: stats.Set.NewPrometheusHistogram(stats.Name("request_duration_seconds")),
		retries: stats.Counter("retries_total"),
	}
	r.destinations = map[string]*destination{}
	stats.Set.NewGauge(stats.Name("queue_bytes"), func() float64 { return float64(r.queue.state().Bytes) })
	stats.Set.NewGauge(stats.Name("queue_max_bytes"), func() float64 { return float64(r.queue.state().MaxBytes) })
	stats.Set.NewGauge(stats.Name("oldest_pending_seconds"), func() float64 {
		if oldest := r.queue.state().Oldest; !oldest.IsZero() {
			return time.Since(oldest).Seconds()
		}
		return 0
	})
	return r
}

// rebind gives the runner its sink's next stage. A nil sink keeps the
// connection. The caller holds Pipeline.mu.
func (r *sinkRunner) rebind(st *stage, sink Sink) {
	b := &binding{stage: st, Delivery: st.Sink.Delivery}
	if sink != nil {
		b.conn = &connection{sink: sink}
		b.conn.ctx, b.conn.cancel = context.WithCancel(r.pipeline.alive)
	}
	r.next = append(r.next, b)
	r.queue.configure(b.Delivery)
	r.queue.more = false
	signal(r.queue.wake)
}

// startOverflow gives the queue a spill, unless it has one. The caller holds Pipeline.mu.
func (r *sinkRunner) startOverflow(env *Env, backlog bool) {
	q := r.queue
	if q.overflow != nil {
		return
	}
	q.overflow = newOverflow(q, env, backlog)
	q.spilled, q.replayed = env.Stats.Counter("events_spilled_total"), env.Stats.Counter("events_replayed_total")
	env.Stats.Set.NewGauge(env.Stats.Name("spill_bytes"), func() float64 { return float64(q.state().SpillBytes) })
	go q.overflow.run(min(q.spillBytes/8, maxSegmentBytes))
}

func (r *sinkRunner) drain() {
	r.draining.Store(true)
	signal(r.queue.wake)
}

func (r *sinkRunner) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

func (r *sinkRunner) run() {
	defer close(r.ended)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for alive := r.pipeline.alive; alive.Err() == nil; {
		r.adopt()
		deadline := r.considerGivingUp()
		if r.givenUp == nil {
			deadline = earlier(deadline, r.dispatch())
		} else {
			r.abandonUnsent()
		}
		r.forwardRejections()
		if r.draining.Load() && r.queue.empty() {
			break
		}
		if timer.Stop(); !deadline.IsZero() {
			timer.Reset(time.Until(deadline))
		}
		select {
		case done := <-r.results:
			r.settle(done)
		case <-r.queue.wake:
		case <-timer.C:
		case <-alive.Done():
		}
	}
	r.shutDown()
}

// earlier returns the earlier of two deadlines, where zero means none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// adopt switches to what the latest reload made. Requests that are in flight
// run on; those that are not are encoded again, the new way.
func (r *sinkRunner) adopt() {
	r.pipeline.mu.Lock()
	next := r.next
	r.next = nil
	r.pipeline.mu.Unlock()
	for _, b := range next {
		if old := r.binding; b.conn == nil {
			b.conn = old.conn
		} else if old != nil {
			r.retire(old.conn)
			b.live.health.rearm()
		}
		if r.binding != nil {
			b.stage = b.withMask(r.Mask)
		}
		b.encoder, b.view = b.Sink.NewEncoder(b.env), b.Sink.Index.NewView(&r.arena)
		r.binding = b
		r.unbatch()
	}
}

// withMask adds the secrets of events that an earlier program queued.
func (st *stage) withMask(earlier event.Mask) *stage {
	n, wider := *st.Node, *st
	n.Mask, wider.Node = n.Mask.With(earlier...), &n
	return &wider
}

func (r *sinkRunner) retire(conn *connection) {
	r.retired[conn] = struct{}{}
	r.handover = time.Now().Add(handoverTimeout)
	timeout := time.AfterFunc(RetireTimeout, conn.cancel)
	context.AfterFunc(conn.ctx, func() { timeout.Stop() })
	r.closeIfIdle(conn)
}

// closeIfIdle closes a retired connection once nothing runs on it.
func (r *sinkRunner) closeIfIdle(conn *connection) {
	if _, retired := r.retired[conn]; !retired || conn.sending+conn.awaiting > 0 {
		return
	}
	delete(r.retired, conn)
	conn.cancel()
	log := r.env.Log
	r.pipeline.sinks.Go(func() {
		if err := conn.sink.Close(); err != nil {
			log.Warn("cannot close the sink", "error", err)
		}
	})
}
