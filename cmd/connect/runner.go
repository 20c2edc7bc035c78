package connect

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/engine"
)

// deletionGrace is how long a deleted connector's pipeline may stay, with its
// source stopped. By then the source has given up on what is undelivered, and so
// leaves it in Kafka. Were the sink removed with it, those events would be
// rejected and committed past.
const deletionGrace = engine.RetireTimeout + 2*time.Second

// runner keeps the process's pipelines in step with the connectors. It is for one
// goroutine at a time.
type runner struct {
	supervisor *supervisor.Supervisor
	translator *translator
	log        *slog.Logger
	instances  map[string]*instance
}

// instance is a connector that this worker runs, or has run. Once it has a
// pipeline it keeps one, with the source stopped while it is paused, placed
// elsewhere or broken, so that what is queued is still delivered.
type instance struct {
	// connector is what compiled, or failure, was made from.
	connector *connector
	compiled  *compiler.Pipeline
	failure   error
	// applied is the pipeline that is running, if any, and reading whether its source is.
	applied *compiler.Pipeline
	reading bool
	deleted time.Time
	watch   watch
}

// change is the next pipeline for an instance. nil removes it.
type change struct {
	*instance
	next  *compiler.Pipeline
	reads bool
}

// reconcile runs the connectors that are placed here, and returns their conditions.
func (r *runner) reconcile(connectors map[string]*connector, placedHere func(name string) bool) report {
	here := map[string]bool{}
	for name, c := range connectors {
		here[name] = placedHere(name)
		if r.instances[name] == nil && here[name] && c.Target == running {
			r.instances[name] = &instance{}
		}
	}
	// What fails to apply is stopped in a further round.
	for range 2 {
		r.apply(r.changes(connectors, here))
	}
	maps.DeleteFunc(r.instances, func(name string, in *instance) bool { return connectors[name] == nil && in.applied == nil })

	pipelines, conditions := r.pipelines(), report{}
	for name, c := range connectors {
		switch in := r.instances[name]; {
		case !here[name]:
		case c.Target != running:
			conditions[name] = condition{Revision: c.revision, State: c.Target}
		case in.failure != nil:
			conditions[name] = condition{Revision: c.revision, State: failed, Broken: true, Trace: r.trace(in.failure)}
		default:
			conditions[name] = condition{Revision: c.revision, State: running}
			if p := pipelines[pipelineName(name)]; p != nil {
				if err := in.watch.check(p.Nodes(), time.Now()); err != nil {
					conditions[name] = condition{Revision: c.revision, State: failed, Trace: r.trace(err)}
				}
			}
		}
	}
	return conditions
}

// trace is short enough for the most connectors to fit in one report.
func (r *runner) trace(err error) string {
	return clip(r.supervisor.Redact(err.Error()), 500)
}

func (r *runner) pipelines() map[string]*engine.Pipeline {
	byName := map[string]*engine.Pipeline{}
	for _, p := range r.supervisor.Pipelines() {
		byName[p.Name()] = p.Pipeline
	}
	return byName
}

func (r *runner) changes(connectors map[string]*connector, here map[string]bool) (changes []change) {
	pipelines := r.pipelines()
	for _, name := range slices.Sorted(maps.Keys(r.instances)) {
		in, c := r.instances[name], connectors[name]
		if c == nil {
			if in.deleted.IsZero() {
				in.deleted = time.Now()
			}
			if in.reading {
				changes = append(changes, change{in, withoutSources(in.applied), false})
			} else if p := pipelines[pipelineName(name)]; p != nil && (p.Idle() || time.Since(in.deleted) > deletionGrace) {
				changes = append(changes, change{instance: in})
			}
			continue
		}
		fresh := r.compile(name, in, c)
		switch reads := here[name] && c.Target == running && in.failure == nil; {
		case reads && (fresh || !in.reading):
			changes = append(changes, change{in, in.compiled, true})
		case !reads && fresh && in.applied != nil:
			changes = append(changes, change{in, withoutSources(in.compiled), false})
		case !reads && in.reading:
			changes = append(changes, change{in, withoutSources(in.applied), false})
		}
	}
	return changes
}

// compile brings an instance up to a connector, and reports whether that gave it a
// new pipeline.
func (r *runner) compile(name string, in *instance, c *connector) bool {
	was := in.connector
	if was != nil && in.deleted.IsZero() && (was == c || was.Restarts == c.Restarts && maps.Equal(was.Config, c.Config)) {
		return false
	}
	in.connector, in.deleted, in.failure = c, time.Time{}, c.unreadable
	in.watch.restart()
	if in.failure == nil {
		in.compiled, in.failure = r.translator.build(c)
	}
	if in.failure != nil {
		r.log.Error("cannot start the connector", "connector", name, "error", in.failure)
	}
	return in.failure == nil
}

// apply makes the changes in one reload. A reload is all or nothing, so if that
// fails each gets its own, and only the connector at fault goes without.
func (r *runner) apply(changes []change) {
	if len(changes) == 0 || len(changes) > 1 && r.reload(changes) == nil {
		return
	}
	for _, c := range changes {
		if err := r.reload([]change{c}); err != nil {
			c.failure = err
		}
	}
}

func (r *runner) reload(changes []change) error {
	next := map[*instance]*compiler.Pipeline{}
	for _, in := range r.instances {
		next[in] = in.applied
	}
	for _, c := range changes {
		next[c.instance] = c.next
	}
	pipelines := slices.DeleteFunc(slices.Collect(maps.Values(next)), func(p *compiler.Pipeline) bool { return p == nil })
	slices.SortFunc(pipelines, func(a, b *compiler.Pipeline) int { return cmp.Compare(a.Plan.Name, b.Plan.Name) })
	if outcome := r.supervisor.Reload("connect", func() ([]*compiler.Pipeline, error) { return pipelines, nil }); !outcome.OK {
		return errors.New(outcome.Error)
	}
	for _, c := range changes {
		c.applied, c.reading = c.next, c.reads
	}
	return nil
}

// withoutSources returns a copy of a pipeline whose sources read nothing.
func withoutSources(p *compiler.Pipeline) *compiler.Pipeline {
	idle, plan := *p, *p.Plan
	idle.Plan, plan.Nodes = &plan, slices.Clone(plan.Nodes)
	for i, n := range plan.Nodes {
		if n.Role == engine.SourceRole {
			plan.Nodes[i] = new(*n)
			plan.Nodes[i].Fingerprint = "idle"
			plan.Nodes[i].OpenSource = func(*engine.Env) (engine.Source, error) { return idleSource{}, nil }
		}
	}
	return &idle
}

type idleSource struct{}

func (idleSource) Run(ctx context.Context, _ engine.Outlet) error {
	<-ctx.Done()
	return nil
}

func (idleSource) Close() error { return nil }
