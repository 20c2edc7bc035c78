package engine

import (
	"context"
	"sync"
)

// Tracker turns batches that finish in any order into a position that only ever
// covers an unbroken prefix of them. A source keeps one for each ordered stream,
// such as a partition or a file.
type Tracker[P any] struct {
	commit func(P)

	mu     sync.Mutex
	newest *tracked[P]
	closed bool
	idle   chan struct{} // closed when the last pending batch finishes
}

// tracked is an unfinished batch. Its position is that of the last finished
// batch behind it, so the list is never longer than the unfinished batches.
type tracked[P any] struct {
	position     P
	older, newer *tracked[P]
}

// NewTracker returns a tracker that calls commit, in order and under a lock,
// whenever the finished prefix grows.
func NewTracker[P any](commit func(position P)) *Tracker[P] { return &Tracker[P]{commit: commit} }

// Send sends a batch that ends at position. After an error the stream must not
// go on, since a later position would cover the batch that was not sent.
func (t *Tracker[P]) Send(ctx context.Context, out Outlet, batch *Batch, position P) error {
	entry := t.add(position)
	batch.Done = func() { t.remove(entry, true) }
	err := out.Send(ctx, batch)
	if err != nil {
		t.remove(entry, false)
	}
	return err
}

func (t *Tracker[P]) add(position P) *tracked[P] {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := &tracked[P]{position: position, older: t.newest}
	if t.newest != nil {
		t.newest.newer = entry
	} else {
		t.idle = make(chan struct{})
	}
	t.newest = entry
	return entry
}

func (t *Tracker[P]) remove(entry *tracked[P], finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry.older != nil {
		entry.older.newer = entry.newer
		if finished {
			entry.older.position = entry.position
		}
	} else if finished && !t.closed {
		t.commit(entry.position)
	}
	if entry.newer != nil {
		entry.newer.older = entry.older
	} else if t.newest = entry.older; t.newest == nil {
		close(t.idle)
	}
}

// Drain waits until every batch has finished or ctx ends, and reports whether
// they did. Acknowledgements that come later are ignored.
func (t *Tracker[P]) Drain(ctx context.Context, out Outlet) bool {
	out.Flush()
	t.mu.Lock()
	idle := t.idle
	t.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return t.newest == nil
}
