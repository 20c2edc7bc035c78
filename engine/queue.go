package engine

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/dataflow/dataflow/engine/event"
)

// chunk is a block of events in a queue.
type chunk struct {
	block      *event.Block
	bytes      int
	queued     time.Time
	receipt    *receipt // nil if the batch does not wait for this chunk
	unfinished atomic.Int32
	element    *list.Element
}

func newChunk(block *event.Block, ack *receipt, now time.Time) *chunk {
	c := &chunk{block: block, bytes: block.Footprint(), queued: now, receipt: ack}
	c.unfinished.Store(int32(len(block.Events)))
	if ack != nil {
		ack.pending.Add(1)
	}
	return c
}

func (c *chunk) release() {
	c.block.Release()
	if c.receipt != nil {
		c.receipt.release()
	}
}

// ref is one event in a queue.
type ref struct {
	chunk *chunk
	index int
}

func (r ref) event() *event.Event { return &r.chunk.block.Events[r.index] }

// queue holds a sink's events, unencoded, and is charged for them until they
// are finished. It belongs to the sink's name, and so outlasts a change of sink.
//
// All queues of a pipeline share its lock, so that a batch enters them together.
type queue struct {
	mu    *sync.Mutex
	stats *Stats
	// room wakes one waiting sender, who passes it on if there is more.
	room chan struct{}
	// wake tells the sink's runner that something has changed.
	wake chan struct{}

	maxBytes int
	whenFull WhenFull
	bytes    int
	chunks   list.List     // every unfinished chunk, oldest first
	unread   *list.Element // the first that the runner has not taken
	more     bool

	// overflow is nil unless the sink spills, or did so in an earlier run.
	overflow          *overflow
	spillBytes        int64
	spilled, replayed *metrics.Counter
}

func newQueue(mu *sync.Mutex, stats *Stats) *queue {
	return &queue{mu: mu, stats: stats, room: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// The caller holds the lock for the methods from here to take.

func (q *queue) configure(d Delivery) {
	q.maxBytes, q.whenFull, q.spillBytes = d.QueueBytes, d.WhenFull, d.SpillBytes
	q.offerRoom()
}

// A queue takes a whole batch while it has any room, so no batch is too large.
func (q *queue) full() bool { return q.bytes >= q.maxBytes }

func (q *queue) spills() bool {
	return q.overflow.inUse() || q.overflow != nil && q.whenFull == Spill && q.full()
}

func (q *queue) blocks() bool {
	switch {
	case q.whenFull == Drop:
		return false
	case q.spills():
		return q.overflow.atCap() || q.overflow.writingBytes >= maxWritingBytes
	default:
		return q.full()
	}
}

func (q *queue) offerRoom() {
	if !q.blocks() {
		signal(q.room)
	}
}

func (q *queue) expectMore(more bool) {
	if q.more && !more {
		signal(q.wake)
	}
	q.more = more
}

func (q *queue) push(block *event.Block, ack *receipt, now time.Time) {
	switch {
	case q.whenFull == Drop && q.full():
		q.stats.Dropped.Add(len(block.Events))
		block.Release()
	case q.whenFull == Drop:
		// A sink that may drop never holds its sources back, or their positions.
		q.keep(newChunk(block, nil, now))
	case q.spills():
		q.overflow.add(newChunk(block, ack, now))
	default:
		q.keep(newChunk(block, ack, now))
	}
}

func (q *queue) keep(c *chunk) {
	c.element = q.chunks.PushBack(c)
	if q.unread == nil {
		q.unread = c.element
	}
	q.bytes += c.bytes
	signal(q.wake)
}

// take returns the next unread chunk, or nil.
func (q *queue) take() *chunk {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.unread == nil {
		return nil
	}
	c := q.unread.Value.(*chunk)
	q.unread = q.unread.Next()
	return c
}

// finish marks events as finished, and frees the chunks that have no others.
func (q *queue) finish(refs []ref) {
	for len(refs) > 0 {
		c, n := refs[0].chunk, 1
		for n < len(refs) && refs[n].chunk == c {
			n++
		}
		if refs = refs[n:]; c.unfinished.Add(int32(-n)) == 0 {
			q.free(c)
		}
	}
}

func (q *queue) free(c *chunk) {
	c.release()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.chunks.Remove(c.element)
	q.bytes -= c.bytes
	q.offerRoom()
	if q.overflow.inUse() {
		signal(q.overflow.wake)
	}
	if q.chunks.Len() == 0 {
		signal(q.wake)
	}
}

// QueueState is a sink's queue at one moment.
type QueueState struct {
	Bytes, MaxBytes int
	Events          int
	WhenFull        WhenFull
	// Oldest is when the oldest pending event was queued; zero if there is none.
	Oldest time.Time
	// Blocking says that the queue is full, and holds the flow.
	Blocking bool
	// SpillBytes is what the queue has on disk.
	SpillBytes int64
}

func (q *queue) state() QueueState {
	q.mu.Lock()
	defer q.mu.Unlock()
	state := QueueState{Bytes: q.bytes, MaxBytes: q.maxBytes, WhenFull: q.whenFull, Blocking: q.blocks()}
	if o := q.overflow; o != nil {
		state.SpillBytes = o.diskBytes
		for _, c := range o.writing {
			state.Events += len(c.block.Events)
		}
	}
	for e := q.chunks.Front(); e != nil; e = e.Next() {
		c := e.Value.(*chunk)
		if state.Events += int(c.unfinished.Load()); state.Oldest.IsZero() {
			state.Oldest = c.queued
		}
	}
	return state
}

func (q *queue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.chunks.Len() == 0 && !q.overflow.busy()
}

// worthWaiting reports whether a request that is not full may still grow.
func (q *queue) worthWaiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.more && !q.full()
}
