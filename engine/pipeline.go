package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Pipeline is a running plan. It starts empty: its first plan is a reload like
// any other. Prepare, Commit and Stop are for one goroutine at a time, and the
// other methods are safe for any once there has been a Commit.
type Pipeline struct {
	host *Host
	name string

	// reading ends when the sources must stop, and alive when everything must.
	reading, alive       context.Context
	stopReading, abandon context.CancelFunc
	program              atomic.Pointer[program]
	sources, sinks       sync.WaitGroup
	ended                chan struct{}
	end                  func()

	mu             sync.Mutex
	runningSources int
	removedSinks   []*sinkRunner
	stopping       bool
	err            error
}

// NewPipeline returns a pipeline with no plan yet.
func NewPipeline(host *Host, name string) *Pipeline {
	p := &Pipeline{host: host, name: name, ended: make(chan struct{})}
	p.alive, p.abandon = context.WithCancel(context.Background())
	p.reading, p.stopReading = context.WithCancel(p.alive)
	p.end = sync.OnceFunc(func() { close(p.ended) })
	return p
}

// Name is the pipeline's name.
func (p *Pipeline) Name() string { return p.name }

// Plan is the plan that is running.
func (p *Pipeline) Plan() *Plan { return p.program.Load().plan }

// Ended is closed when every source has ended, or a node has failed. The
// pipeline must still be stopped.
func (p *Pipeline) Ended() <-chan struct{} { return p.ended }

// Idle reports whether the sinks have nothing left to send, in memory or on disk.
// One that may drop its events, and is failing, is not waited for.
func (p *Pipeline) Idle() bool {
	// In the graph's order, since a sink's rejections feed later ones.
	for _, st := range p.program.Load().sinks {
		mayGiveUp := st.Sink.Delivery.WhenFull == Drop && st.live.health.Fault() != nil
		if !mayGiveUp && !st.live.sink.queue.empty() {
			return false
		}
	}
	return true
}

// Err is why a node failed, or nil.
func (p *Pipeline) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

func (p *Pipeline) fail(node string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		p.err = fmt.Errorf("%s: %w", node, err)
	}
	p.end()
}

func (p *Pipeline) sourceEnded() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runningSources--; p.runningSources == 0 {
		p.end()
	}
}

// Stop stops the sources, and waits for what they have sent to be finished.
// When patience ends it gives up on the rest, which stays unacknowledged, and
// gives the sources until deadline ends to save their positions.
func (p *Pipeline) Stop(patience, deadline context.Context) error {
	p.mu.Lock()
	p.stopping = true
	prog := p.program.Load()
	prog.flush()
	runners := slices.Clone(p.removedSinks)
	interrupted := p.runningSources > 0 || p.err != nil
	p.mu.Unlock()
	for _, st := range prog.sinks {
		runners = append(runners, st.live.sink)
	}
	interrupt := func() {
		for _, r := range runners {
			r.interrupted.CompareAndSwap(nil, new(time.Now()))
			signal(r.queue.wake)
		}
	}
	// A run whose sources have ended goes on to deliver its spills, until it is told to stop.
	if begun, ok := patience.Value(drainBegun{}).(context.Context); interrupted {
		interrupt()
	} else if ok {
		defer context.AfterFunc(begun, interrupt)()
	}

	p.stopReading()
	defer context.AfterFunc(patience, p.abandon)()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		p.sources.Wait()
		// In the graph's order, since a sink's rejections feed later ones.
		for _, r := range runners {
			r.drain()
			<-r.ended
		}
		p.sinks.Wait()
	}()
	select {
	case <-stopped:
	case <-deadline.Done():
	}
	p.abandon()
	if err := p.Err(); err != nil {
		return err
	}
	return unfinished(runners)
}

// drainBegun is the key under which patience holds the context that starts it running.
type drainBegun struct{}

// DrainContexts returns the two contexts for Stop, both counted from when begin
// ends, so that stopping takes no longer than timeout.
func DrainContexts(begin context.Context, timeout time.Duration) (patience, deadline context.Context, release func()) {
	patience, giveUp := context.WithCancel(context.WithValue(context.Background(), drainBegun{}, begin))
	deadline, leave := context.WithCancel(context.Background())
	forget := context.AfterFunc(begin, func() {
		margin := min(timeout/5, 2*time.Second)
		Sleep(patience, timeout-margin)
		giveUp()
		Sleep(deadline, margin*3/4)
		leave()
	})
	return patience, deadline, func() { forget(); giveUp(); leave() }
}

// ErrDrainTimeout is wrapped by Stop's error when events were left unfinished.
var ErrDrainTimeout = errors.New("the drain timed out")

func unfinished(runners []*sinkRunner) error {
	var left []string
	for _, r := range runners {
		switch state := r.queue.state(); {
		case state.Events == 0:
		case state.WhenFull == Drop:
			r.queue.stats.Dropped.Add(state.Events)
		default:
			left = append(left, fmt.Sprintf("%d in %s", state.Events, r.name))
		}
	}
	if len(left) == 0 {
		return nil
	}
	return fmt.Errorf("%w with events not delivered, and not acknowledged to their sources: %s", ErrDrainTimeout, strings.Join(left, ", "))
}

// NodeState is a running node at one moment.
type NodeState struct {
	*Node
	Stats *Stats
	Fault *Fault
	// Rejections holds the last few, masked and cut short, oldest first.
	Rejections []Record
	// Queue is set for sinks.
	Queue *QueueState
}

// Nodes describes the plan's nodes in order, then its two rejects sinks.
func (p *Pipeline) Nodes() []NodeState {
	stages := p.program.Load().stages
	states := make([]NodeState, len(stages))
	for i, st := range stages {
		states[i] = NodeState{Node: st.Node, Stats: st.live.stats, Fault: st.live.health.Fault(), Rejections: st.live.recent.list()}
		if st.Role == SinkRole {
			states[i].Queue = new(st.live.sink.queue.state())
		}
	}
	return states
}
