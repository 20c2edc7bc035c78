// Package supervisor runs a changing set of pipelines in one process. It holds
// the one reload path, and describes what is running to whoever asks.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/engine"
)

// Options set a Supervisor up.
type Options struct {
	// DrainTimeout is the longest that Stop takes.
	DrainTimeout time.Duration
	// StayUp is for a server that is given its pipelines over time: neither the end
	// of their sources nor the failure of one closes Done.
	StayUp bool
}

// Supervisor owns the running pipelines. Apply is the one way to change them.
type Supervisor struct {
	host    *engine.Host
	options Options
	began   time.Time
	secrets secrets

	// patience and deadline end after stopping does; see engine.Pipeline.Stop.
	stopping, patience, deadline context.Context
	beginStop, giveUp, release   context.CancelFunc
	watchers                     sync.WaitGroup
	done                         chan struct{}
	finish                       func()
	// lookout is held by the one watcher that polls for the end of the run. If all
	// did, the work would grow with the square of the pipelines.
	lookout chan struct{}

	// reloading and applying are held across I/O, so Stop waits for neither.
	reloading, applying sync.Mutex

	mu      sync.Mutex
	running map[string]*member
	// retiring holds the pipelines that have been removed and are still draining.
	retiring map[string]*member
	config   Config
	errs     []error
}

// Running is a pipeline, and what it ran when it was listed.
type Running struct {
	*engine.Pipeline
	Compiled *compiler.Pipeline
}

// member is a pipeline from its start until it has stopped. One whose sources
// have ended stays a member, so that a reload can still mend its sinks.
type member struct {
	Running
	sources map[string]*sourceSlot
	// feeders counts the open sources and the replays.
	feeders atomic.Int32
	unlock  func() error
	// alive ends once the pipeline has stopped.
	alive   context.Context
	stopped context.CancelFunc
	removed chan struct{}
}

// New returns a supervisor with no pipelines.
func New(host *engine.Host, options Options) *Supervisor {
	s := &Supervisor{
		host: host, options: options, began: time.Now(), retiring: map[string]*member{},
		done: make(chan struct{}), lookout: make(chan struct{}, 1),
	}
	s.finish = sync.OnceFunc(func() { close(s.done) })
	s.stopping, s.beginStop = context.WithCancel(context.Background())
	s.patience, s.deadline, s.release = engine.DrainContexts(s.stopping, options.DrainTimeout)
	s.patience, s.giveUp = context.WithCancel(s.patience)
	return s
}

// watch stops a pipeline once it fails or is removed, or the supervisor stops.
func (s *Supervisor) watch(m *member) {
	select {
	case <-m.Ended():
	case <-s.stopping.Done():
	}
	for s.keeps(m) {
		select {
		case s.lookout <- struct{}{}:
			for wait := time.Millisecond; s.keeps(m); wait = min(2*wait, 25*time.Millisecond) {
				engine.Sleep(s.stopping, wait)
			}
			<-s.lookout
		case <-m.removed:
		case <-s.stopping.Done():
		}
	}
	err := m.Stop(s.patience, s.deadline)
	m.stopped()
	_ = m.unlock() // the system releases it with the process at the latest

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retiring[m.Name()] == m {
		delete(s.retiring, m.Name())
	}
	if err != nil {
		s.errs = append(s.errs, fmt.Errorf("pipeline %s: %s", m.Name(), s.Redact(err.Error())))
	}
}

// keeps reports whether a pipeline whose sources have ended is to stay, and
// closes Done if the whole run is over.
func (s *Supervisor) keeps(m *member) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	failed := m.Err() != nil
	for _, other := range s.running {
		failed = failed || other.Err() != nil
	}
	if failed {
		s.beginStop()
		s.finish()
	}
	if s.stopping.Err() != nil || s.running[m.Name()] != m {
		return false
	}
	for _, other := range s.running {
		if s.options.StayUp || other.feeders.Load() > 0 || !other.Idle() {
			return true
		}
	}
	s.beginStop()
	s.finish()
	return false
}

// Done is closed when every pipeline has run to its end, or one has failed. It
// stays open while there are no pipelines.
func (s *Supervisor) Done() <-chan struct{} { return s.done }

// Stop drains every pipeline, within the drain timeout, and returns what went wrong.
func (s *Supervisor) Stop() error {
	defer s.release()
	s.mu.Lock() // no commit is under way, and none will follow
	s.beginStop()
	s.mu.Unlock()
	s.watchers.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.errs...)
}

// Abandon makes Stop give up on pending events, which stay unacknowledged.
// Sources still save their positions.
func (s *Supervisor) Abandon() { s.giveUp() }

// Pipelines lists the pipelines by name.
func (s *Supervisor) Pipelines() []Running {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]Running, 0, len(s.running))
	for _, name := range slices.Sorted(maps.Keys(s.running)) {
		list = append(list, s.running[name].Running)
	}
	return list
}

// Resolve finds the port that a person means by NODE, NODE.PORT, or either behind
// "PIPELINE/". The pipeline can be left out if only one has such a node.
func (s *Supervisor) Resolve(target string) (Running, engine.PortRef, error) {
	pipeline, rest, qualified := strings.Cut(target, "/")
	if !qualified {
		rest = target
	}
	var ref engine.PortRef
	ref.Node, ref.Port, _ = strings.Cut(rest, ".")
	var found Running
	var matches, all []string
	for _, r := range s.Pipelines() {
		for _, n := range r.Plan().Nodes {
			all = append(all, r.Name()+"/"+n.Name)
			if n.Name == ref.Node && (!qualified || r.Name() == pipeline) {
				found, matches = r, append(matches, r.Name()+"/"+rest)
			}
		}
	}
	const mostListed = 20
	switch {
	case len(matches) == 1:
		return found, ref, nil
	case len(matches) > 1:
		return Running{}, ref, fmt.Errorf("several pipelines have a node `%s`: write %s", ref.Node, strings.Join(matches, " or "))
	case len(all) == 0 || len(all) > mostListed:
		return Running{}, ref, fmt.Errorf("there is no node `%s`", target)
	default:
		return Running{}, ref, fmt.Errorf("there is no node `%s`; there are %s", target, strings.Join(all, ", "))
	}
}
