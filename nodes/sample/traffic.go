package sample

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/cespare/xxhash/v2"

	"github.com/dataflow/dataflow/engine"
)

const (
	// keyWindows is how many windows a silent group keeps its rates for.
	keyWindows = 10
	// groupLife is how long a silent group is remembered, while there is room. One
	// that was forgotten starts at the goal again, even if it is below min_per_second.
	groupLife = time.Hour
	// allKeys is the most keys of all groups together, unless max_keys is higher.
	allKeys = 500_000
)

// traffic is what all workers know of the stream. Windows turn when an event
// finds that theirs has passed, so there is no timer, and any clock can drive it.
type traffic struct {
	perSecond          bool
	window             time.Duration
	minPerSecond       float64
	maxKeys, maxGroups int

	salt      uint64
	groups    sync.Map // *group by hash
	size      atomic.Int64
	spareKeys atomic.Int64
	// ungrouped stands in for the groups that there is no room for.
	ungrouped atomic.Pointer[window]
	sweeping  sync.Mutex

	groupCount                 *metrics.Gauge
	keyOverflow, groupOverflow *metrics.Counter
}

type group struct {
	goal    int64
	window  atomic.Pointer[window]
	turning sync.Mutex
	emptied bool // a sweep has freed the window's keys
}

func newTraffic(s *Sample, env *engine.Env) *traffic {
	t := &traffic{
		perSecond: s.Strategy == "throughput", window: s.Window, minPerSecond: s.MinPerSecond,
		maxKeys: s.MaxKeys, maxGroups: s.MaxGroups, salt: env.NewRand().Uint64() ^ xxhash.Sum64String(env.Node),
		groupCount:    env.Stats.Gauge("sample_groups"),
		keyOverflow:   env.Stats.Counter("sample_overflow_total", "limit", "keys"),
		groupOverflow: env.Stats.Counter("sample_overflow_total", "limit", "groups"),
	}
	t.spareKeys.Store(int64(max(s.MaxKeys, allKeys)))
	t.ungrouped.Store(new(window))
	return t
}

// decide counts an event, and returns its rate and whether to keep it.
func (t *traffic) decide(groupName, key []byte, goal int64, now time.Time) (rate int64, keep bool) {
	if now.Sub(t.ungrouped.Load().start) >= t.window {
		t.sweep(now)
	}
	groupHash := mix(t.salt, xxhash.Sum64(groupName), 0)
	g := t.group(groupHash, goal, now)
	if g == nil {
		t.groupOverflow.Inc()
		return t.evenly(t.ungrouped.Load(), groupHash, goal, now)
	}
	if now.Sub(g.window.Load().start) >= t.window {
		g.turning.Lock()
		if w := g.window.Load(); now.Sub(w.start) >= t.window {
			g.window.Store(t.next(w, goal, now))
			g.emptied = false
		}
		g.turning.Unlock()
	}
	w, hash := g.window.Load(), mix(groupHash, xxhash.Sum64(key), 0)|1
	s := t.slotOf(w, hash, key)
	count := s.count.Add(1)
	if rate = t.rate(w, hash, s, count, goal); rate == 0 {
		return t.evenly(w, groupHash, goal, now)
	}
	if s == &w.overflow {
		hash = ^groupHash
	}
	return rate, w.keeps(hash, count, rate)
}

func mix(a, b, c uint64) uint64 {
	var all [24]byte
	binary.LittleEndian.PutUint64(all[:], a)
	binary.LittleEndian.PutUint64(all[8:], b)
	binary.LittleEndian.PutUint64(all[16:], c)
	return xxhash.Sum64(all[:])
}

func (t *traffic) group(hash uint64, goal int64, now time.Time) *group {
	known, ok := t.groups.Load(hash)
	if !ok {
		if t.size.Load() >= int64(t.maxGroups) {
			return nil
		}
		g := &group{goal: goal}
		g.window.Store(newWindow(now))
		if known, ok = t.groups.LoadOrStore(hash, g); !ok {
			t.groupCount.Set(float64(t.size.Add(1)))
		}
	}
	return known.(*group)
}

// sweep frees, once a window, what silent groups hold.
func (t *traffic) sweep(now time.Time) {
	t.sweeping.Lock()
	defer t.sweeping.Unlock()
	if now.Sub(t.ungrouped.Load().start) < t.window {
		return
	}
	defer t.ungrouped.Store(&window{start: now})
	life := max(groupLife, 2*keyWindows*t.window)
	if t.size.Load() >= int64(t.maxGroups) || t.spareKeys.Load() <= 0 {
		life = 2 * t.window
	}
	t.groups.Range(func(hash, value any) bool {
		g := value.(*group)
		g.turning.Lock()
		defer g.turning.Unlock()
		switch w := g.window.Load(); {
		case now.Sub(w.start) >= life:
			w.counts.close(&t.spareKeys)
			t.groups.Delete(hash)
			t.groupCount.Set(float64(t.size.Add(-1)))
		case now.Sub(w.start)/t.window > keyWindows && !g.emptied:
			empty := t.next(w, g.goal, now)
			empty.start, g.emptied = w.start, true
			g.window.Store(empty)
		}
		return true
	})
}
