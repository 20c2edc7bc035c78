package sample

import (
	"bytes"
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// window is a group's state from one setting of its rates to the next.
type window struct {
	start  time.Time
	counts *table
	// overflow counts, as one key, those that counts has no room for.
	overflow slot

	// rates is the window before, with a rate for each key. It is nil at first.
	rates        *table
	overflowRate int64 // 0 if nothing overflowed

	// A key with no rate is presumed rare and kept, but only for so many events.
	// First sightings have their own share, which a new common key cannot use up.
	newKeys, newRepeats atomic.Int64
	// even counts the events that were sampled evenly, and kept estimates those that
	// were kept by their key's rate.
	even, kept atomic.Int64
}

// leastNewEvents is the smallest share for keys with no rate.
const leastNewEvents = 100

func newWindow(now time.Time) *window { return &window{start: now, counts: newTable()} }

// keeps picks, at random, one of each run of rate events of a key. Every event has
// the chance that a draw of its own would give it, but the key's weights then add up
// to within one rate of its count.
func (w *window) keeps(hash uint64, count, rate int64) bool {
	if rate == 1 {
		return true
	}
	run, place := (count-1)/rate, (count-1)%rate
	return mix(hash+uint64(rate), uint64(w.start.UnixNano()), uint64(run))%uint64(rate) == uint64(place)
}

func (t *traffic) slotOf(w *window, hash uint64, key []byte) *slot {
	if s := w.counts.find(hash); s != nil {
		return s
	}
	if s := w.counts.insert(hash, key, t.maxKeys, &t.spareKeys); s != nil {
		return s
	}
	t.keyOverflow.Inc()
	return &w.overflow
}

// rate is the rate for the event that brought a slot to count, or 0 if its key has none.
func (t *traffic) rate(w *window, hash uint64, s *slot, count, goal int64) (rate int64) {
	if w.rates == nil {
		return 0
	}
	if known := w.rates.find(hash); known != nil {
		rate = known.rate
	} else if s == &w.overflow {
		rate = w.overflowRate
	}
	switch {
	case rate > 0 && t.perSecond:
		return t.braked(w, hash, rate, count, goal)
	case rate > 0:
		return rate
	case count == 1 && w.newKeys.Add(-1) >= 0, count > 1 && w.newRepeats.Add(-1) >= 0:
		return 1
	default:
		return 0
	}
}

// evenly meets the goal with no regard to keys.
func (t *traffic) evenly(w *window, groupHash uint64, goal int64, now time.Time) (rate int64, keep bool) {
	count := w.even.Add(1)
	if rate = goal; t.perSecond {
		allowed := float64(goal) * max(now.Sub(w.start), min(time.Second, t.window)).Seconds()
		rate = int64(math.Ceil(float64(count) / allowed))
	}
	return rate, w.keeps(groupHash, count, rate)
}

// braked holds back a surge that last window's rates did not foresee. Once the
// budget is well overspent, each further quarter of it doubles the rates.
func (t *traffic) braked(w *window, hash uint64, rate, count, goal int64) int64 {
	budget := max(t.budget(goal, 0), leastNewEvents)
	if over := float64(w.kept.Load())/budget - 1.25; over > 0 {
		rate = int64(min(math.Ldexp(float64(rate), int(4*over)+1), maxRate))
	}
	// Keys are out of step with each other by their hashes, so that many rare ones add up too.
	if (hash>>1+uint64(count))%uint64(rate) == 0 {
		w.kept.Add(1)
	}
	return rate
}

// budget is how many of a window's events to keep.
func (t *traffic) budget(goal int64, total float64) float64 {
	if t.perSecond {
		return float64(goal) * t.window.Seconds()
	}
	return total / float64(goal)
}

// next closes a window, and returns the one that follows it.
func (t *traffic) next(w *window, goal int64, now time.Time) *window {
	names, following := w.counts.close(&t.spareKeys), newWindow(now)
	windows := now.Sub(w.start) / t.window
	if following.rates = w.counts; windows > keyWindows {
		following.rates, names = newTable(), nil
	}
	slices.SortStableFunc(names, func(a, b name) int { return bytes.Compare(a.start[:], b.start[:]) })

	counts, targets := make([]float64, 0, len(names)+1), make([]*int64, 0, len(names)+1)
	var total float64
	add := func(count int64, rate *int64) {
		if count > 0 {
			counts, targets, total = append(counts, float64(count)), append(targets, rate), total+float64(count)
		}
	}
	for _, n := range names {
		s := w.counts.find(n.hash)
		add(s.count.Load(), &s.rate)
	}
	if windows <= keyWindows {
		add(w.overflow.count.Load(), &following.overflowRate)
	}

	budget, floor := t.budget(goal, total), t.minPerSecond*t.window.Seconds()
	keepAll := total <= budget || total < floor*float64(windows)
	for i, rate := range logShares(counts, budget) {
		if *targets[i] = rate; keepAll {
			*targets[i] = 1
		}
	}
	share := int64(min(max(budget/4, floor, leastNewEvents), maxRate))
	following.newKeys.Store(share)
	following.newRepeats.Store(share)
	return following
}
