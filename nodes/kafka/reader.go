package kafka

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// gatherTime lets claims that arrive together be routed together.
const gatherTime = 5 * time.Millisecond

// claim is a partition for as long as this source reads it.
type claim struct {
	partition
	// ctx ends when the partition is revoked.
	ctx     context.Context
	origin  *event.Origin
	tracker *engine.Tracker[int64]
	// finished and end are the offsets between which the lag lies; -1 if not known.
	finished, end atomic.Int64

	// The rest belongs to whoever holds the claim: the router, or one fetcher.

	next int64 // the offset to fetch; -1 at first, for a group that has none
	// seek is the timestamp at which to look next up, while seeking is set.
	seek     int64
	seeking  bool
	epoch    int32
	failures int
}

func (c *claim) lag() float64 {
	if finished := c.finished.Load(); finished >= 0 {
		return float64(max(c.end.Load()-finished, 0))
	}
	return 0
}

// reader reads a source's claims. Its router finds each one's leader and gives it
// to that broker's fetcher, which hands it back when anything goes wrong.
type reader struct {
	*consumer
	ctx    context.Context
	out    engine.Outlet
	tasks  sync.WaitGroup
	resets *metrics.Counter
	wake   chan struct{}

	mu       sync.Mutex
	released *sync.Cond
	claims   map[partition]*claim
	unrouted []*claim
	fetchers map[string]*fetcher
}

func newReader(ctx context.Context, c *consumer, out engine.Outlet) *reader {
	r := &reader{
		consumer: c, ctx: ctx, out: out, resets: c.env.Stats.Counter("kafka_offset_resets_total"),
		wake: make(chan struct{}, 1), claims: map[partition]*claim{}, fetchers: map[string]*fetcher{},
	}
	r.released = sync.NewCond(&r.mu)
	r.tasks.Go(r.route)
	r.tasks.Go(r.watchEnds)
	return r
}

// read sends a partition's records until ctx ends, and then waits for them to
// finish. It calls mark with each offset that may be committed, and never after
// it has returned.
func (r *reader) read(ctx context.Context, p partition, committed int64, mark func(int64)) {
	c := &claim{partition: p, ctx: ctx, origin: &event.Origin{Topic: p.topic, Partition: p.index}, next: max(committed, -1)}
	c.finished.Store(c.next)
	c.tracker = engine.NewTracker(func(offset int64) {
		c.finished.Store(offset)
		mark(offset)
	})
	if c.seeking = committed < 0; c.seeking {
		// What was written to a new partition before it was noticed is not old.
		if c.seek, _ = r.Start.timestamp(); c.seek == latest && r.subscription.isNew(p) {
			c.seek = earliest
		}
	}
	defer r.register(c)()
	r.enqueue([]*claim{c})
	<-ctx.Done()

	patience := r.out.Grace()
	if r.ctx.Err() == nil {
		var cancel context.CancelFunc
		patience, cancel = context.WithTimeout(patience, revokeTimeout)
		defer cancel()
	}
	if !c.tracker.Drain(patience, r.out) && r.ctx.Err() == nil {
		r.env.Log.Warn("gave up a partition with events pending, so its next reader will repeat them", "topic", p.topic, "partition", p.index)
	}
}

func (r *reader) register(c *claim) (release func()) {
	lag := r.env.Stats.Name("kafka_lag", "topic", c.topic, "partition", strconv.Itoa(int(c.index)))
	r.env.Stats.Set.GetOrCreateGauge(lag, c.lag)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claims[c.partition] = c
	return func() {
		r.env.Stats.Set.UnregisterMetric(lag)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.claims, c.partition)
		r.faults.set(c, nil)
		r.released.Broadcast()
	}
}

func (r *reader) waitForClaims() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.claims) > 0 {
		r.released.Wait()
	}
}

func (r *reader) enqueue(claims []*claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unrouted = append(r.unrouted, claims...)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// setbacks gathers the claims that one request failed for.
type setbacks struct {
	*reader
	failed   []*claim
	failures int
}

func (s *setbacks) add(c *claim, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The lock keeps a fault from being set after the claim's release has cleared it.
	if c.ctx.Err() != nil {
		return
	}
	if c.failures++; c.failures > passingFailures {
		s.faults.set(c, err)
	}
	if len(s.failed) == 0 || c.failures < s.failures {
		s.failures = c.failures
	}
	s.failed = append(s.failed, c)
}

// retry gives the claims back to the router, together and after a backoff.
func (s *setbacks) retry() {
	if failed := s.failed; len(failed) > 0 {
		time.AfterFunc(engine.Backoff(s.failures), func() { s.enqueue(failed) })
	}
}

func (r *reader) route() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.wake:
		}
		engine.Sleep(r.ctx, gatherTime)
		r.mu.Lock()
		claims := r.unrouted
		r.unrouted = nil
		r.mu.Unlock()

		failed := &setbacks{reader: r}
		for address, led := range r.byLeader(claims, failed.add) {
			r.assign(address, led)
		}
		failed.retry()
	}
}

// byLeader groups claims by their leader's address, each with the leader's epoch.
func (r *reader) byLeader(claims []*claim, fail func(*claim, error)) map[string]map[*claim]int32 {
	if len(claims) == 0 {
		return nil
	}
	names := make([]string, len(claims))
	for i, c := range claims {
		names[i] = c.topic
	}
	topics, err := r.cluster.describe(r.ctx, names, false)
	groups := map[string]map[*claim]int32{}
	for _, c := range claims {
		if err != nil {
			fail(c, err)
		} else if leader, err := topics[c.topic].leader(c.index); err != nil {
			fail(c, explainPartition(c.partition, "topics", err))
		} else if groups[leader.address] == nil {
			groups[leader.address] = map[*claim]int32{c: leader.epoch}
		} else {
			groups[leader.address][c] = leader.epoch
		}
	}
	return groups
}

func (r *reader) assign(address string, claims map[*claim]int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.fetchers[address]
	if f == nil {
		f = newFetcher(r, address)
		r.fetchers[address] = f
		r.tasks.Go(f.run)
	}
	for c, epoch := range claims {
		c.epoch, f.arrived = epoch, append(f.arrived, c)
	}
}

// watchEnds keeps the lag true while a full queue holds the fetchers up.
func (r *reader) watchEnds() {
	for engine.Sleep(r.ctx, r.RefreshInterval) {
		// Faults are left to the fetchers, which meet the same ones.
		for address, led := range r.byLeader(r.heldClaims(), func(*claim, error) {}) {
			timestamps := map[partition]int64{}
			for c := range led {
				timestamps[c.partition] = latest
			}
			ends, _ := r.cluster.listOffsets(r.ctx, address, 0, timestamps)
			for c := range led {
				if end, ok := ends[c.partition]; ok && end.err == nil {
					c.end.Store(end.offset)
				}
			}
		}
	}
}

// heldClaims returns every claim if a fetcher is busy delivering, and otherwise none.
func (r *reader) heldClaims() []*claim {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.fetchers {
		if f.delivering.Load() {
			return slices.Collect(maps.Values(r.claims))
		}
	}
	return nil
}
