package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// ErrStopping is the answer to a change that comes after Stop has begun.
var ErrStopping = errors.New("the process is stopping")

// Report lists what an Apply did, as PIPELINE/NODE.
type Report struct {
	Added   []string `json:"added"`
	Changed []string `json:"changed"`
	Kept    []string `json:"kept"`
	Removed []string `json:"removed"`
}

func newReport() Report { return Report{[]string{}, []string{}, []string{}, []string{}} }

func (r *Report) add(pipeline string, change *engine.Change) {
	for list, names := range map[*[]string][]string{&r.Added: change.Added, &r.Changed: change.Changed, &r.Kept: change.Kept, &r.Removed: change.Removed} {
		for _, name := range names {
			*list = append(*list, pipeline+"/"+name)
		}
	}
}

// step is one pipeline's part of an Apply.
type step struct {
	*member
	starts bool
	// next is nil if the pipeline is being removed.
	next   *compiler.Pipeline
	slots  map[string]*sourceSlot
	change *engine.Change
}

// Apply makes the pipelines, which have compiled without errors, the running
// set. It does all of that or none, and waits for no source or sink.
func (s *Supervisor) Apply(pipelines []*compiler.Pipeline) (Report, error) {
	s.applying.Lock()
	defer s.applying.Unlock()
	if s.stopping.Err() != nil {
		return newReport(), ErrStopping
	}
	s.secrets.learn(pipelines, s.Pipelines())
	wanted := map[string]*compiler.Pipeline{}
	for name := range s.running {
		wanted[name] = nil
	}
	for _, compiled := range pipelines {
		wanted[compiled.Plan.Name] = compiled
	}

	var steps []*step
	abort := func(err error) (Report, error) {
		for _, st := range steps {
			st.abort()
		}
		return newReport(), err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		st, err := s.prepare(name, wanted[name])
		if err != nil {
			return abort(fmt.Errorf("pipeline %s: %s", name, s.Redact(err.Error())))
		}
		steps = append(steps, st)
	}
	report, err := s.commit(steps, hashOf(pipelines))
	if err != nil {
		return abort(err)
	}
	return report, nil
}

func (s *Supervisor) prepare(name string, next *compiler.Pipeline) (*step, error) {
	st := &step{member: s.running[name], next: next}
	if st.starts = st.member == nil; st.starts {
		unlock, err := Lock(s.host, name)
		if err != nil {
			return nil, err
		}
		st.member = &member{Pipeline: engine.NewPipeline(s.host, name), unlock: unlock, removed: make(chan struct{})}
		st.alive, st.stopped = context.WithCancel(context.Background())
	}
	var plan *engine.Plan
	if next == nil {
		plan = emptied(st.Plan())
	} else {
		plan, st.slots = s.superviseSources(st.member, next.Plan)
	}
	var err error
	if st.change, err = st.Prepare(plan); err != nil {
		st.abort()
	}
	return st, err
}

// emptied is the plan that removes all of a plan's nodes, so that what they hold
// is delivered or rejected, and the pipeline then ends.
func emptied(plan *engine.Plan) *engine.Plan {
	empty := *plan
	empty.Nodes, empty.Index = nil, event.NewIndex()
	return &empty
}

func (st *step) abort() {
	if st.change != nil {
		st.change.Abort()
	}
	if st.starts {
		st.stopped()
		_ = st.unlock()
	}
}

func (s *Supervisor) commit(steps []*step, hash string) (Report, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		return Report{}, ErrStopping
	}
	report, running := newReport(), map[string]*member{}
	for _, st := range steps {
		st.change.Commit()
		report.add(st.Name(), st.change)
		if st.next == nil {
			s.retiring[st.Name()] = st.member
			close(st.removed)
			continue
		}
		st.Compiled, st.sources, running[st.Name()] = st.next, st.slots, st.member
		if st.starts {
			s.watchers.Go(func() { s.watch(st.member) })
		}
	}
	s.running, s.config.Hash = running, hash
	return report, nil
}
