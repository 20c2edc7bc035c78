package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// Change is a plan that is ready to take over: everything that can fail has
// been done. Exactly one of Commit and Abort must follow.
type Change struct {
	// The names of the plan's own nodes, by what the change does to them.
	Added, Changed, Kept, Removed []string

	pipeline  *Pipeline
	old, next *program
	sources   map[*stage]Source
	sinks     map[*stage]Sink
	backlog   map[*stage]bool // sinks whose spill holds events
}

// Prepare opens the sources and sinks that the plan adds or changes. The running
// ones are not touched, so if it fails nothing has happened.
func (p *Pipeline) Prepare(plan *Plan) (*Change, error) {
	c := &Change{pipeline: p, old: p.program.Load(), sources: map[*stage]Source{}, sinks: map[*stage]Sink{}, backlog: map[*stage]bool{}}
	if c.old == nil {
		c.old = &program{plan: &Plan{}, replaced: make(chan struct{})}
	}
	c.next = link(plan, func(st *stage) { p.bind(st, c.old.byName[st.Name]) })
	for _, st := range c.next.stages {
		before := c.old.byName[st.Name]
		kept := before != nil && before.env == st.env
		if st.id < len(plan.Nodes) {
			c.note(st, before, kept)
		}
		if kept {
			continue
		}
		if err := c.open(st); err != nil {
			c.Abort()
			return nil, fmt.Errorf("%s: %w", st.Name, err)
		}
	}
	if c.old.stages == nil {
		p.warnOfStrandedSpills(c.next)
	}
	for _, n := range c.old.plan.Nodes {
		if c.next.byName[n.Name] == nil {
			c.Removed = append(c.Removed, n.Name)
		}
	}
	return c, nil
}

// bind carries over from the running node of the same name what it can.
func (p *Pipeline) bind(st, before *stage) {
	log := p.host.Log.With("pipeline", p.name, "node", st.Name)
	if before == nil || before.Role != st.Role {
		st.live = &liveNode{stats: newStats(p.name, st.Node), health: &Health{log: log}}
		if st.Role == SinkRole {
			st.live.sink = newSinkRunner(p, st.Name, st.live.stats)
		}
	} else if st.live = before.live; before.Fingerprint == st.Fingerprint {
		st.env = before.env
		return
	}
	st.env = &Env{
		Host: p.host, Pipeline: p.name, Node: st.Name, Dir: filepath.Join(p.host.DataDir, p.name),
		Log: log, Health: st.live.health, Stats: st.live.stats,
	}
}

func (c *Change) note(st, before *stage, kept bool) {
	switch {
	case before == nil:
		c.Added = append(c.Added, st.Name)
	case kept && before.Written == st.Written && slices.Equal(before.Inputs, st.Inputs):
		c.Kept = append(c.Kept, st.Name)
	default:
		c.Changed = append(c.Changed, st.Name)
	}
}

func (c *Change) open(st *stage) error {
	switch st.Role {
	case SourceRole:
		source, err := st.OpenSource(st.env)
		if err != nil {
			return err
		}
		c.sources[st] = source
	case SinkRole:
		if before := c.old.byName[st.Name]; !st.env.DryRun && (before == nil || before.live != st.live) {
			var err error
			if c.backlog[st], err = hasBacklog(st.env); err != nil {
				return err
			}
		}
		sink, err := st.Sink.Open(st.env)
		if err != nil {
			return err
		}
		c.sinks[st] = sink
	}
	return nil
}

// Abort closes what Prepare opened. Nothing has used it, so nothing can be lost.
func (c *Change) Abort() {
	for _, source := range c.sources {
		_ = source.Close()
	}
	for _, sink := range c.sinks {
		_ = sink.Close()
	}
}

// Commit switches to the new plan. It waits for nothing: the nodes that it
// replaces or removes finish in the background, within RetireTimeout.
func (c *Change) Commit() {
	p := c.pipeline
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removedSinks = slices.DeleteFunc(p.removedSinks, (*sinkRunner).hasEnded)
	for _, st := range c.old.stages {
		after := c.next.byName[st.Name]
		removed := after == nil || after.live != st.live
		if run := st.live.source; run != nil && (removed || after.env != st.env) {
			run.stop()
			time.AfterFunc(RetireTimeout, run.abandon)
		}
		if r := st.live.sink; r != nil && removed {
			r.removed.Store(new(time.Now()))
			r.drain()
			p.removedSinks = append(p.removedSinks, r)
		}
	}
	for _, st := range c.next.sinks {
		st.live.sink.rebind(st, c.sinks[st])
		if c.backlog[st] || st.Sink.Delivery.WhenFull == Spill && !st.env.DryRun {
			st.live.sink.startOverflow(st.env, c.backlog[st])
		}
		if before := c.old.byName[st.Name]; before == nil || before.live != st.live {
			p.sinks.Go(st.live.sink.run)
		}
	}
	p.program.Store(c.next)
	close(c.old.replaced)
	for st, source := range c.sources {
		st.live.source = p.startSource(st, source, st.live.source)
	}
}
