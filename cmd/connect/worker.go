package connect

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lookEvery is how often a worker looks at its group and its pipelines.
	lookEvery = 250 * time.Millisecond
	// retraceEvery spares the topic a report for each new wording of the same failure.
	retraceEvery = 10 * time.Second
)

// worker joins the store, the group and the pipelines.
type worker struct {
	log    *slog.Logger
	store  *store
	member string
	// members lists the group, or says why this worker is not in it.
	members func() ([]string, error)

	// loaded is closed once the store has been read.
	loaded chan struct{}
	// trouble is why the store has not been read yet.
	trouble atomic.Pointer[error]

	settling sync.Mutex
	runner   *runner
	// own is this worker's report, which is fresher than the store's copy.
	own       atomic.Pointer[report]
	published time.Time
}

// run keeps the pipelines in step until ctx ends.
func (w *worker) run(ctx context.Context) {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		w.settle()
		select {
		case <-w.store.changed:
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// settle runs this worker's share of the connectors, which is none while it is
// out of the group: the others may have taken that over.
func (w *worker) settle() {
	w.settling.Lock()
	defer w.settling.Unlock()
	members, _ := w.members()
	connectors := w.store.all()
	w.own.Store(new(w.runner.reconcile(connectors, func(name string) bool {
		return slices.Contains(place(name, min(connectors[name].tasks(), len(members)), members), w.member)
	})))
}

// publish brings the stored reports up to date: its own, and as the first member
// also those that former members have left behind.
func (w *worker) publish(ctx context.Context) error {
	members, err := w.members()
	own := w.own.Load()
	if err != nil || own == nil {
		return nil //nolint:nilerr // the group reports its own trouble
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	stored := w.store.allReports()
	sameState := func(a, b condition) bool {
		return a.Revision == b.Revision && a.State == b.State && a.Broken == b.Broken
	}
	if !maps.EqualFunc(stored[w.member], *own, sameState) || !maps.Equal(stored[w.member], *own) && time.Since(w.published) > retraceEvery {
		w.published = time.Now()
		return w.store.publish(ctx, w.member, *own)
	}
	for member := range stored {
		if members[0] == w.member && !slices.Contains(members, member) {
			return w.store.publish(ctx, member, nil)
		}
	}
	return nil
}
