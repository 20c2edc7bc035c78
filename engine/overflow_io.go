package engine

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/engine/spill"
)

// spillWorker is the state of an overflow's goroutine.
type spillWorker struct {
	*overflow
	log     *spill.Log
	tracker *Tracker[spill.Position]
}

func (w *spillWorker) noteFinished(position spill.Position) {
	w.locked(func() { w.finished = &position })
	signal(w.wake)
}

func (w *spillWorker) locked(f func()) {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	f()
}

// work goes on after a failed write, since replaying is what frees a full disk.
func (w *spillWorker) work(dir string, segmentBytes int64) (err error) {
	if w.log == nil {
		if w.log, err = spill.Open(dir, segmentBytes); err != nil {
			return err
		}
	}
	err = errors.Join(w.evacuate(), w.commit(), w.write(), w.replay())
	w.locked(func() {
		w.publish()
		w.queue.offerRoom()
		signal(w.queue.wake)
	})
	return err
}

func (w *spillWorker) publish() { w.diskBytes, w.unread = w.log.Size(), w.log.Unread() }

func (w *spillWorker) commit() error {
	var position *spill.Position
	if w.locked(func() { position, w.finished = w.finished, nil }); position == nil {
		return nil
	}
	if err := w.log.Commit(*position); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

func (w *spillWorker) write() error {
	var chunks []*chunk
	if w.locked(func() { chunks = w.writing }); len(chunks) == 0 {
		return nil
	}
	runs := make([][]event.Event, len(chunks))
	for i, c := range chunks {
		runs[i] = c.block.Events
	}
	if err := w.log.Append(runs...); err != nil {
		return err
	}
	w.locked(func() {
		w.writing = slices.Clone(w.writing[len(chunks):])
		for _, c := range chunks {
			w.writingBytes -= c.bytes
			w.queue.spilled.Add(len(c.block.Events))
		}
		w.publish()
	})
	for _, c := range chunks {
		c.release()
	}
	return nil
}

// evacuate moves the events that a stopping sink has not delivered to the front
// of the log, since they are older than all that is still to be read there.
func (w *spillWorker) evacuate() error {
	var refs []ref
	if w.locked(func() { refs = w.evacuated }); len(refs) == 0 {
		return nil
	}
	events := make([]event.Event, len(refs))
	for i, at := range refs {
		events[i] = *at.event()
	}
	if err := w.log.Prepend(slices.Collect(slices.Chunk(events, evacuationEvents))...); err != nil {
		return err
	}
	w.locked(func() { w.evacuated = slices.Clone(w.evacuated[len(refs):]) })
	w.queue.spilled.Add(len(refs))
	w.queue.finish(refs)
	return nil
}

// replay refills the queue from disk, and stops early when there is writing to do.
func (w *spillWorker) replay() error {
	for first := true; w.log.Unread(); first = false {
		var wanted bool
		if w.locked(func() { wanted = !w.stopping && !w.queue.full() && (first || w.writingBytes < maxWritingBytes/2) }); !wanted {
			return nil
		}
		block, position, err := w.log.Next()
		damage, damaged := errors.AsType[*spill.DamageError](err)
		if err != nil && !damaged {
			return err
		}
		entry := w.tracker.add(position)
		if damaged {
			w.report(damage)
			w.tracker.remove(entry, true)
			continue
		}
		ack := &receipt{done: func() { w.tracker.remove(entry, true) }}
		w.locked(func() {
			// If a stop came in between, the record stays unfinished, and on disk.
			if !w.stopping {
				w.queue.replayed.Add(len(block.Events))
				w.queue.keep(newChunk(block, ack, time.Now()))
				w.queue.expectMore(w.log.Unread())
			}
		})
	}
	return nil
}

func (w *spillWorker) report(damage *spill.DamageError) {
	if damage.Torn {
		w.env.Log.Warn("repaired the spill", "detail", damage)
		return
	}
	w.env.Log.Error("passed over a part of the spill", "error", damage)
	w.env.Stats.Counter("spill_damaged_bytes_total").AddInt64(damage.Bytes)
}
