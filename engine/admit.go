package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// receipt acknowledges a batch once all the chunks made from it have finished.
type receipt struct {
	pending atomic.Int32
	done    func()
}

func (r *receipt) release() {
	if r.pending.Add(-1) == 0 && r.done != nil {
		r.done()
	}
}

// Inject gives events to a node as if they had come from its inputs, or to a
// source as if it had read them. It blocks and acknowledges as Outlet.Send does.
func (p *Pipeline) Inject(ctx context.Context, node string, batch *Batch) error {
	st := p.program.Load().byName[node]
	if st == nil {
		return fmt.Errorf("pipeline %s has no node %q", p.name, node)
	}
	for i := range batch.Events {
		if e := &batch.Events[i]; st.Role == SourceRole {
			e.Kind = event.Bytes
		}
	}
	return p.submit(ctx, st, batch)
}

// submit runs a batch through the current program and queues what comes out. If
// a reload comes between the two, it starts over with the new program.
func (p *Pipeline) submit(ctx context.Context, entry *stage, batch *Batch) error {
	var stalled *stage
	for failures := 1; ; {
		prog := p.program.Load()
		if err := ctx.Err(); err != nil {
			return err
		}
		made := prog.run(entry, batch)
		if made.err != nil {
			stalled = made.stalled
			stalled.live.health.Trouble(made.err)
			select {
			case <-time.After(Backoff(failures)):
				failures++
			case <-prog.replaced:
			case <-ctx.Done():
			}
		} else {
			if stalled != nil {
				stalled.live.health.Recover()
			}
			if p.admit(ctx, prog, made, batch) {
				return nil
			}
		}
		made.discard()
	}
}

// admit waits until every queue that the product needs has room, then gives all
// of them their share at once. A batch is never half sent, so a source that
// gives up on it causes no repeats.
func (p *Pipeline) admit(ctx context.Context, prog *program, made *product, batch *Batch) bool {
	var woken *queue
	for {
		p.mu.Lock()
		current := prog == p.program.Load()
		full := firstFull(made)
		var ack *receipt
		if current && full == nil {
			ack = p.enqueue(prog, made, batch)
		}
		if woken != nil {
			woken.offerRoom()
		}
		p.mu.Unlock()

		if ack != nil {
			ack.release()
		}
		if !current || full == nil {
			return current
		}
		select {
		case <-full.room:
			woken = full
		case <-prog.replaced:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func firstFull(made *product) *queue {
	for _, parcel := range made.parcels {
		if q := parcel.sink.live.sink.queue; q.blocks() {
			q.expectMore(false)
			return q
		}
	}
	return nil
}

func (p *Pipeline) enqueue(prog *program, made *product, batch *Batch) *receipt {
	for i := range made.tallies {
		made.tallies[i].commit()
	}
	ack := &receipt{done: batch.Done}
	ack.pending.Store(1)
	now := time.Now()
	for _, parcel := range made.parcels {
		q := parcel.sink.live.sink.queue
		q.push(parcel.block, ack, now)
		q.expectMore(batch.More && !p.stopping)
	}
	if !batch.More {
		prog.flush()
	}
	return ack
}

func (p *Pipeline) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.program.Load().flush()
}

func (p *program) flush() {
	for _, sink := range p.sinks {
		sink.live.sink.queue.expectMore(false)
	}
}
