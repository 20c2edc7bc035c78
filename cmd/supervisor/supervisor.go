// Package supervisor runs a changing set of pipelines in one process.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Supervisor owns the running pipelines. Apply is the one way to change them.
type Supervisor struct {
	host *engine.Host
	// patience and deadline end after Stop begins; see engine.Pipeline.Stop.
	patience, deadline context.Context
	stopping           context.Context
	beginStop          context.CancelFunc
	release            func()
	watchers           sync.WaitGroup
	done               chan struct{}
	finish             func()

	mu      sync.Mutex
	running map[string]*Running
	active  int
	errs    []error
}

// Running is a pipeline that has been started.
type Running struct {
	*engine.Pipeline
	// Compiled is what it ran when it was listed.
	Compiled *compiler.Pipeline
	// ended means that it has stopped or is stopping, and takes no more reloads.
	ended bool
}

// New returns a supervisor with no pipelines.
func New(host *engine.Host, drainTimeout time.Duration) *Supervisor {
	s := &Supervisor{host: host, running: map[string]*Running{}, done: make(chan struct{})}
	s.finish = sync.OnceFunc(func() { close(s.done) })
	s.stopping, s.beginStop = context.WithCancel(context.Background())
	s.patience, s.deadline, s.release = engine.DrainContexts(s.stopping, drainTimeout)
	return s
}

// Report lists what an Apply did, as PIPELINE/NODE.
type Report struct {
	Added   []string `json:"added"`
	Changed []string `json:"changed"`
	Kept    []string `json:"kept"`
	Removed []string `json:"removed"`
}

func (r *Report) add(pipeline string, change *engine.Change) {
	for list, names := range map[*[]string][]string{&r.Added: change.Added, &r.Changed: change.Changed, &r.Kept: change.Kept, &r.Removed: change.Removed} {
		for _, name := range names {
			*list = append(*list, pipeline+"/"+name)
		}
	}
}

// Apply makes the pipelines, which have compiled without errors, the running
// set. It does all of that or none, and waits for no source or sink.
func (s *Supervisor) Apply(pipelines []*compiler.Pipeline) (Report, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		return Report{}, errors.New("the process is stopping")
	}
	next, plans := map[string]*Running{}, map[*Running]*engine.Plan{}
	for _, compiled := range pipelines {
		r := s.running[compiled.Plan.Name]
		if r == nil {
			r = &Running{Pipeline: engine.NewPipeline(s.host, compiled.Plan.Name)}
		}
		next[r.Name()], plans[r] = r, compiled.Plan
	}
	for name, r := range s.running {
		if next[name] == nil {
			plans[r] = emptied(r.Plan())
		}
	}
	changes, err := prepare(plans)
	if err != nil {
		return Report{}, err
	}

	var report Report
	for _, r := range slices.SortedFunc(maps.Keys(changes), byName) {
		changes[r].Commit()
		report.add(r.Name(), changes[r])
		if s.running[r.Name()] == nil {
			s.active++
			s.watchers.Go(func() { s.watch(r) })
		}
	}
	for _, compiled := range pipelines {
		next[compiled.Plan.Name].Compiled = compiled
	}
	s.running = next
	return report, nil
}

func byName(a, b *Running) int { return strings.Compare(a.Name(), b.Name()) }

// emptied is the plan that removes all of a plan's nodes, so that what they hold
// is delivered or rejected, and the pipeline then ends.
func emptied(plan *engine.Plan) *engine.Plan {
	return &engine.Plan{Name: plan.Name, Index: event.NewIndex(), Rejects: plan.Rejects, Unmasked: plan.Unmasked, Redact: plan.Redact}
}

func prepare(plans map[*Running]*engine.Plan) (map[*Running]*engine.Change, error) {
	changes := map[*Running]*engine.Change{}
	for r, plan := range plans {
		if r.ended {
			continue
		}
		change, err := r.Prepare(plan)
		if err != nil {
			for _, prepared := range changes {
				prepared.Abort()
			}
			return nil, fmt.Errorf("pipeline %s: %s", plan.Name, plan.Redact(err.Error()))
		}
		changes[r] = change
	}
	return changes, nil
}

// watch stops a pipeline once its sources end or the supervisor stops.
func (s *Supervisor) watch(r *Running) {
	select {
	case <-r.Ended():
	case <-s.stopping.Done():
	}
	s.mu.Lock()
	r.ended = true
	s.mu.Unlock()
	if r.Err() != nil {
		s.finish()
	}
	err := r.Stop(s.patience, s.deadline)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.errs = append(s.errs, fmt.Errorf("pipeline %s: %s", r.Name(), r.Plan().Redact(err.Error())))
	}
	if s.active--; s.active == 0 || err != nil {
		s.finish()
	}
}

// Done is closed when every pipeline has ended, or one has failed.
func (s *Supervisor) Done() <-chan struct{} { return s.done }

// Stop drains every pipeline, within the drain timeout, and returns what went wrong.
func (s *Supervisor) Stop() error {
	defer s.release()
	s.beginStop()
	s.mu.Lock() // an Apply that is under way may still start pipelines
	s.mu.Unlock()
	s.watchers.Wait()
	return errors.Join(s.errs...)
}

// Pipelines lists the pipelines by name.
func (s *Supervisor) Pipelines() []Running {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []Running
	for _, r := range slices.SortedFunc(maps.Values(s.running), byName) {
		list = append(list, *r)
	}
	return list
}
