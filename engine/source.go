package engine

import (
	"context"

	"github.com/dataflow/dataflow/engine/event"
)

// Source reads records from outside.
type Source interface {
	// Run sends records until there are no more or ctx ends. It then waits for
	// their acknowledgements, no longer than out.Grace lasts, saves its position
	// and returns nil. A server that is down is for Run to report to Env.Health
	// and try again; an error ends the whole run. Run is called even if ctx has
	// ended by then, since a socket may already hold data.
	Run(ctx context.Context, out Outlet) error
	// Close releases what OpenSource took. It follows Run, or stands in for it if
	// a reload is called off.
	Close() error
}

// Outlet is where a source sends its records. It is safe for concurrent use,
// and keeps the order of one goroutine's batches.
type Outlet interface {
	// Send runs a batch through the pipeline, and waits while a queue that it
	// needs is full. It copies what it keeps, so the source may then reuse the
	// batch and its bytes. If it returns an error, which only ctx causes, no event
	// has reached a sink and Done will not be called.
	Send(ctx context.Context, batch *Batch) error
	// Flush tells the sinks not to wait for more.
	Flush()
	// Grace outlasts Run's context by the time allowed for draining. A source
	// whose sender cannot repeat itself passes it to Send.
	Grace() context.Context
}

// Batch is records from one source, in order.
type Batch struct {
	Events []event.Event
	// Rejected holds records that the source itself could not take.
	Rejected []Rejection
	// More says that another batch follows at once, so that sinks may wait for it.
	More bool
	// Done, if set, is called once, from any goroutine, when every event has been
	// delivered, filtered, sampled out or rejected. It must not block.
	Done func()
}

// Rejection is an event that cannot go on, and why.
type Rejection struct {
	Event event.Event
	Err   error
}

// outlet is the Outlet of one run of one source.
type outlet struct {
	pipeline *Pipeline
	stage    *stage
	grace    context.Context
}

func (o *outlet) Send(ctx context.Context, batch *Batch) error {
	return o.pipeline.submit(ctx, o.stage, batch)
}

func (o *outlet) Flush() { o.pipeline.flush() }

func (o *outlet) Grace() context.Context { return o.grace }

// sourceRun is an opened source, from its start until it has been closed.
type sourceRun struct {
	stop    context.CancelFunc
	abandon context.CancelFunc
	closed  chan struct{}
}

// startSource runs a source once the one that it replaces, if any, has ended.
// The caller holds p.mu.
func (p *Pipeline) startSource(st *stage, source Source, replaces *sourceRun) *sourceRun {
	grace, abandon := context.WithCancel(p.alive)
	ctx, stop := context.WithCancel(p.reading)
	run := &sourceRun{stop: stop, abandon: abandon, closed: make(chan struct{})}
	p.runningSources++
	p.sources.Go(func() {
		defer close(run.closed)
		defer abandon()
		defer stop()
		if replaces != nil {
			<-replaces.closed
			st.live.health.reset()
		}
		if err := source.Run(ctx, &outlet{p, st, grace}); err != nil && ctx.Err() == nil {
			p.fail(st.Name, err)
		}
		p.flush()
		if err := source.Close(); err != nil {
			st.env.Log.Warn("cannot close the source", "error", err)
		}
		p.sourceEnded()
	})
	return run
}
