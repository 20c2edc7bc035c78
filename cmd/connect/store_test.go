package connect

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/nodes/kafka"
)

// racedJournal lets other writers in between a writer's read and its write, which
// a broker does too seldom to rely on.
type racedJournal struct {
	entries []kafka.Entry
	end     int64
	meddle  func()
}

func (j *racedJournal) Read(_ context.Context, from int64, _ time.Duration) (kafka.Page, error) {
	return kafka.Page{Entries: slices.DeleteFunc(slices.Clone(j.entries), func(e kafka.Entry) bool { return e.Offset < from }), Next: j.end, End: j.end}, nil
}

func (j *racedJournal) Append(_ context.Context, key string, value []byte) (int64, error) {
	j.meddle()
	j.entries, j.end = append(j.entries, kafka.Entry{Offset: j.end, Key: key, Value: value}), j.end+1
	return j.end - 1, nil
}

// Whatever the races, every worker ends up with the result of the accepted edits
// in the order of their replies: also one that starts after a compaction.
func TestRacingEditsTakeEffectOneAfterAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, j, refused := context.Background(), &racedJournal{}, errors.New("refused")
		edits := []edit{
			func(c *connector) (*connector, error) { // create
				if c != nil {
					return nil, refused
				}
				return &connector{Restarts: int(j.end) * 1000}, nil
			},
			func(c *connector) (*connector, error) { // restart
				if c == nil {
					return nil, refused
				}
				return restarted(c), nil
			},
			func(c *connector) (*connector, error) { // delete
				if c == nil {
					return nil, refused
				}
				return nil, nil
			},
		}
		newWorker := func() *store { return newStore(j, slog.New(slog.DiscardHandler)) }
		workers := []*store{newWorker(), newWorker(), newWorker()}
		var want *connector
		busy, races := 0, 20
		act := func() {
			busy++
			defer func() { busy-- }()
			var basis, result *connector
			change := rapid.SampledFrom(edits).Draw(t, "edit")
			if workers[busy-1].update(ctx, "x", func(c *connector) (_ *connector, err error) {
				basis = c
				result, err = change(c)
				return result, err
			}) == nil {
				if !alike(basis, want) {
					t.Fatalf("an edit of %v was accepted over %v", basis, want)
				}
				want = result
			}
		}
		j.meddle = func() {
			if busy < len(workers) && races > 0 && rapid.Bool().Draw(t, "race") {
				races--
				act()
			}
		}
		for range rapid.IntRange(1, 8).Draw(t, "edits") {
			act()
			for _, w := range workers {
				if err := w.catchUp(ctx); err != nil || !alike(w.all()["x"], want) {
					t.Fatalf("a worker has %v, want %v (%v)", w.all()["x"], want, err)
				}
			}
			// Compaction has reached some offset, and kept only the last record before it.
			j.entries = j.entries[rapid.IntRange(0, max(len(j.entries)-1, 0)).Draw(t, "compacted"):]
			if fresh := newWorker(); fresh.catchUp(ctx) != nil || !alike(fresh.all()["x"], want) {
				t.Fatalf("a new worker has %v, want %v", fresh.all()["x"], want)
			}
		}
	})
}

func alike(a, b *connector) bool {
	return a == b || a != nil && b != nil && a.Restarts == b.Restarts
}
