package engine_test

import (
	"context"
	"slices"
	"testing"

	"github.com/dataflow/dataflow/engine"
)

// idleOutlet takes batches and finishes none.
type idleOutlet struct{ engine.Outlet }

func (idleOutlet) Send(context.Context, *engine.Batch) error { return nil }

func (idleOutlet) Flush() {}

func TestATrackerCommitsNothingAfterItsDrain(t *testing.T) {
	var committed []int
	tracker, batches := engine.NewTracker(func(position int) { committed = append(committed, position) }), make([]engine.Batch, 2)
	for i := range batches {
		if err := tracker.Send(t.Context(), idleOutlet{}, &batches[i], i); err != nil {
			t.Fatal(err)
		}
	}
	batches[0].Done()
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	drained := tracker.Drain(expired, idleOutlet{})
	if batches[1].Done(); drained || !slices.Equal(committed, []int{0}) {
		t.Errorf("committed %v, and drained: %t", committed, drained)
	}
}
