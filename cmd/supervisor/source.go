package supervisor

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/dataflow/dataflow/engine"
)

// sourceSlot is one opening of a source, which reloads keep until it changes or fails.
type sourceSlot struct {
	settings string // the node's own fingerprint
	id       string // the one that the engine is given
	// fatal means that the source's failure ends the run. That is so only for those
	// that the process started with: a mistake in a reload must not stop the rest.
	fatal bool
	// after, if set, is closed once the sources of a removed pipeline with the same
	// name have saved their positions.
	after  <-chan struct{}
	failed atomic.Bool
}

// superviseSources returns a copy of the plan whose sources report to m.
func (s *Supervisor) superviseSources(m *member, plan *engine.Plan) (*engine.Plan, map[string]*sourceSlot) {
	var after <-chan struct{}
	s.mu.Lock()
	if predecessor := s.retiring[plan.Name]; predecessor != nil {
		after = predecessor.Ended()
	}
	s.mu.Unlock()

	supervised, slots := *plan, map[string]*sourceSlot{}
	supervised.Nodes = slices.Clone(plan.Nodes)
	for i, n := range plan.Nodes {
		if n.Role != engine.SourceRole {
			continue
		}
		slot := m.sources[n.Name]
		if slot == nil || slot.settings != n.Fingerprint || slot.failed.Load() {
			slot = &sourceSlot{settings: n.Fingerprint, id: rand.Text(), fatal: s.running == nil && !s.options.StayUp, after: after}
		}
		node := *n
		node.Fingerprint = slot.id
		node.OpenSource = func(env *engine.Env) (engine.Source, error) {
			inner, err := n.OpenSource(env)
			if err != nil {
				return nil, err
			}
			m.feeders.Add(1)
			return &source{inner, slot, env.Health, &m.feeders}, nil
		}
		supervised.Nodes[i], slots[n.Name] = &node, slot
	}
	return &supervised, slots
}

type source struct {
	inner   engine.Source
	slot    *sourceSlot
	health  *engine.Health
	feeders *atomic.Int32
}

func (s *source) Run(ctx context.Context, out engine.Outlet) error {
	if s.slot.after != nil {
		select {
		case <-s.slot.after:
		case <-ctx.Done():
		}
	}
	err := s.inner.Run(ctx, out)
	if err == nil || ctx.Err() != nil || s.slot.fatal {
		return err
	}
	// Starting it again unasked could repeat what it has already sent.
	s.slot.failed.Store(true)
	s.health.Trouble(fmt.Errorf("%w; the source has stopped until the next reload", err))
	out.Flush()
	<-ctx.Done()
	s.health.Forget()
	return nil
}

func (s *source) Close() error {
	defer s.feeders.Add(-1)
	return s.inner.Close()
}
