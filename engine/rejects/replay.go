package rejects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/dataflow/dataflow/engine"
)

// The size of a replay's batches.
const (
	batchEvents = 500
	batchBytes  = 1 << 20
)

// Target is the running pipeline that a replay feeds.
type Target interface {
	Plan() *engine.Plan
	Inject(ctx context.Context, node string, batch *engine.Batch) error
}

// Replay gives each chosen record to the node that rejected it, and removes those
// that have been finished by the time that ctx ends. A masked record is replayed
// from its original. One that is rejected again comes back as a new record.
func Replay(ctx context.Context, host *engine.Host, dir string, filter Filter, target Target) (Result, error) {
	f, err := hold(ctx, host, dir, filter)
	if err != nil {
		return Result{}, err
	}
	defer f.release()
	r := &replay{folder: f, target: target, filter: filter, kept: map[string]int{}, nodes: map[string]bool{}, progress: make(chan struct{}, 1)}
	for _, n := range target.Plan().Nodes {
		r.nodes[n.Name] = true
	}
	defer f.masked.allowance.Store(0)
	defer f.originals.allowance.Store(0)

	err = r.run(ctx)
	finished := r.await(ctx)
	result := Result{Removed: len(finished), Kept: r.kept}
	if r.sent > len(finished) {
		result.Kept["its replay has not finished"] = r.sent - len(finished)
	}
	if len(finished) > 0 {
		// The originals go last: after a crash between the two, they can still be replayed.
		gone, always := func(e *entry) bool { return finished.has(e.id) }, context.WithoutCancel(ctx)
		if removeErr := f.masked.remove(always, gone); removeErr != nil {
			return Result{}, fmt.Errorf("%d events were replayed, but their records remain: %w", len(finished), removeErr)
		}
		err = errors.Join(err, f.originals.remove(always, gone))
	}
	return result, err
}

type replay struct {
	*folder
	target Target
	filter Filter
	nodes  map[string]bool
	kept   map[string]int
	sent   int

	// The batch that is being filled, all for one node.
	node  string
	batch engine.Batch
	ids   []uint64
	bytes int

	progress chan struct{}
	mu       sync.Mutex
	finished idSet
}

func (r *replay) run(ctx context.Context) error {
	// Both lengths are fixed before anything is sent, or what is rejected again
	// would be met further on, and replayed once more.
	masked, size, err := r.masked.snapshot()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer masked.Close()
	var originals idSet
	err = scan(ctx, r.originals.path, func(e *entry) error {
		originals = append(originals, e.id)
		return r.take(ctx, e)
	})
	if err != nil {
		return err
	}
	slices.Sort(originals)
	err = scanLines(ctx, r.masked.path, io.LimitReader(masked, size), 0, func(e *entry) error {
		if e.masked && originals.has(e.id) {
			return nil
		}
		return r.take(ctx, e)
	})
	if err != nil {
		return err
	}
	return r.send(ctx)
}

func (r *replay) take(ctx context.Context, e *entry) error {
	if !r.filter.chooses(e) {
		return nil
	}
	var record engine.Record
	decodeErr := json.Unmarshal(e.line, &record)
	original, err := record.Event()
	switch {
	case !r.nodes[e.node]:
		r.kept["the pipeline has no node `"+e.node+"`"]++
	case record.Masked:
		r.kept["it is masked, and its original is not in "+UnmaskedFile]++
	case record.Truncated:
		r.kept["only the start of the event was stored"]++
	case decodeErr != nil || err != nil || record.ID == "":
		r.kept["the record is damaged"]++
	default:
		if e.node != r.node || len(r.ids) >= batchEvents || r.bytes >= batchBytes {
			if err := r.send(ctx); err != nil {
				return err
			}
		}
		r.node, r.batch.Events = e.node, append(r.batch.Events, original)
		r.ids, r.bytes = append(r.ids, e.id), r.bytes+len(e.line)
	}
	return nil
}

func (r *replay) send(ctx context.Context) error {
	batch, ids := r.batch, r.ids
	if len(ids) == 0 {
		return nil
	}
	// A full file must have room for these if they are rejected again, with a longer
	// reason too: they cannot leave it before that.
	room := 2*int64(r.bytes) + int64(len(ids))*maxReasonBytes
	r.masked.allowance.Add(room)
	r.originals.allowance.Add(room)
	r.batch, r.ids, r.bytes = engine.Batch{}, nil, 0
	batch.Done = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.finished = append(r.finished, ids...)
		select {
		case r.progress <- struct{}{}:
		default:
		}
	}
	if err := r.target.Inject(ctx, r.node, &batch); err != nil {
		return err
	}
	r.sent += len(ids)
	return nil
}

// await returns the records that are finished, once all are or ctx has ended.
func (r *replay) await(ctx context.Context) idSet {
	for {
		r.mu.Lock()
		if finished := r.finished; len(finished) == r.sent || ctx.Err() != nil {
			r.finished = nil
			r.mu.Unlock()
			slices.Sort(finished)
			return finished
		}
		r.mu.Unlock()
		select {
		case <-r.progress:
		case <-ctx.Done():
		}
	}
}
