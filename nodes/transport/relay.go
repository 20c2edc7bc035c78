package transport

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/dataflow/dataflow/engine"
)

// Relay joins the service that reads a socket to whichever source runs there
// now. The service outlives the sources, so a reload interrupts nothing.
type Relay struct {
	*socket
	current atomic.Pointer[shift]

	mu       sync.Mutex
	service  service
	orphaned atomic.Bool
	drained  sync.Once
}

// service reads a socket on goroutines of its own.
type service interface {
	// drain sends what has been received, and ends the goroutines.
	drain(grace context.Context)
}

// shift is the time during which one source takes a relay's records.
type shift struct {
	*source
	ctx  context.Context
	out  engine.Outlet
	last bool
	over chan struct{} // closed when the next shift has begun
}

func (r *Relay) shift() *shift { return r.current.Load() }

func (r *Relay) begin(next *shift) {
	next.over = make(chan struct{})
	if previous := r.current.Swap(next); previous != nil {
		close(previous.over)
	}
}

// serve gives the relay's records to a source until ctx ends.
func (r *Relay) serve(ctx context.Context, s *source, out engine.Outlet) {
	r.mu.Lock()
	// A source that has already been replaced must not displace its successor.
	if current := r.shift(); current == nil || current.serial < s.serial {
		r.begin(&shift{source: s, ctx: ctx, out: out})
	}
	if r.service == nil && r.awaitTurn(ctx) {
		switch {
		case r.udp != nil:
			r.service = serveDatagrams(r)
		case s.ServeHTTP != nil:
			r.service = serveHTTP(r)
		default:
			r.service = serveStreams(r)
		}
		s.env.Log.Info("listening", "address", r.address.String())
	}
	r.mu.Unlock()
	if r.udp != nil {
		r.sizeBuffer(s)
	}
	<-ctx.Done()
}

// awaitTurn waits while a service with another protocol drains the socket.
func (r *Relay) awaitTurn(ctx context.Context) bool {
	select {
	case r.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case r.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// Close is for engine.Share, which holds a lock meanwhile. The draining is left
// to the source that let go last.
func (r *Relay) Close() error {
	r.orphaned.Store(true)
	return nil
}

func (r *Relay) drain(grace context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.service != nil {
		r.begin(&shift{source: r.shift().source, ctx: grace, out: r.shift().out, last: true})
		r.service.drain(grace)
		<-r.turn
	}
}

// Send is Outlet.Send through any number of reloads. It fails only if ctx ends,
// or the time for draining does.
func (r *Relay) Send(ctx context.Context, batch *engine.Batch) error {
	for {
		s := r.shift()
		err := s.send(ctx, batch)
		if err == nil || s.last {
			return err
		}
		select {
		case <-s.over:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *shift) send(ctx context.Context, batch *engine.Batch) error {
	if ctx.Done() == nil {
		return s.out.Send(s.ctx, batch)
	}
	either, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	return s.out.Send(either, batch)
}
