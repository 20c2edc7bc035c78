package sample

import (
	"sync"
	"sync/atomic"
)

// table counts one window's keys by their hashes. Counting a key that is already
// there takes no lock. A count that races with the table's growth may be lost,
// which nudges a later rate and leaves the weights unbiased.
type table struct {
	slots atomic.Pointer[[]slot]
	full  atomic.Bool

	mu    sync.Mutex
	names []name
}

type slot struct {
	hash  atomic.Uint64 // 0 if the slot is free
	count atomic.Int64
	rate  int64 // set once the table is closed
}

// name is the start of a key, which only orders the keys.
type name struct {
	hash  uint64
	start [32]byte
}

func newTable() *table {
	t := new(table)
	t.slots.Store(new(make([]slot, 4)))
	return t
}

// probe returns the slot that has a hash, or else the free one where it belongs.
func probe(slots []slot, hash uint64) *slot {
	for i := hash >> 1; ; i++ {
		s := &slots[i&uint64(len(slots)-1)]
		if found := s.hash.Load(); found == hash || found == 0 {
			return s
		}
	}
}

func (t *table) find(hash uint64) *slot {
	if s := probe(*t.slots.Load(), hash); s.hash.Load() == hash {
		return s
	}
	return nil
}

// insert returns a key's slot, or nil if there is no room for it. The table may
// take limit keys, and each uses up one of spare, which all tables share.
func (t *table) insert(hash uint64, key []byte, limit int, spare *atomic.Int64) *slot {
	if t.full.Load() || spare.Load() <= 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.find(hash); s != nil || t.full.Load() {
		return s
	}
	spare.Add(-1)
	t.names = append(t.names, name{hash: hash})
	copy(t.names[len(t.names)-1].start[:], key)
	t.full.Store(len(t.names) >= limit)

	slots := *t.slots.Load()
	if 5*len(t.names) > 4*len(slots) {
		slots = grown(slots)
		t.slots.Store(&slots)
	}
	s := probe(slots, hash)
	s.hash.Store(hash)
	return s
}

func grown(slots []slot) []slot {
	larger := make([]slot, 2*len(slots))
	for i := range slots {
		if hash := slots[i].hash.Load(); hash != 0 {
			s := probe(larger, hash)
			s.hash.Store(hash)
			s.count.Store(slots[i].count.Load())
		}
	}
	return larger
}

// close stops the table from taking keys, and returns those that it took.
func (t *table) close(spare *atomic.Int64) (names []name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.full.Store(true)
	names, t.names = t.names, nil
	spare.Add(int64(len(names)))
	return names
}
