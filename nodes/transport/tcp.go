package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	handshakeTimeout = 10 * time.Second
	// A connection that has been silent this long gives way to a new one at the limit.
	idleEnough = time.Second
	// longRecordSlots is how many connections at once may hold more than a read's
	// worth of one record, and longRecordTime how long they may keep others waiting.
	longRecordSlots = 4
	longRecordTime  = 5 * time.Second
	// maxUnreadBytes is more than the buffers at both ends of a connection hold.
	maxUnreadBytes = 16 << 20
	retryInterval  = 50 * time.Millisecond
)

var errHungUp = errors.New("the listener closed the connection")

// streams serves a TCP socket, with a goroutine for each connection.
type streams struct {
	*Relay
	stopping    atomic.Bool
	running     sync.WaitGroup
	longRecords chan struct{}

	mu   sync.Mutex
	open map[*connection]struct{}
}

func serveStreams(r *Relay) *streams {
	s := &streams{Relay: r, open: map[*connection]struct{}{}, longRecords: make(chan struct{}, longRecordSlots)}
	_ = r.tcp.SetDeadline(time.Time{})
	s.running.Go(s.accept)
	return s
}

func (s *streams) drain(context.Context) {
	s.mu.Lock()
	s.stopping.Store(true)
	for c := range s.open {
		c.hangUp()
	}
	s.mu.Unlock()
	_ = s.tcp.SetDeadline(time.Now())
	s.running.Wait()
}

func (s *streams) accept() {
	var conn *net.TCPConn
	failures := 0
	accept := func() int {
		var err error
		if conn, err = s.tcp.AcceptTCP(); err == nil {
			failures = 0
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			failures++
			s.count("listener_errors_total", "accept", 1, "error", err)
			time.Sleep(engine.Backoff(failures))
		}
		return 0
	}
	for !s.stopping.Load() {
		accept()
		s.admit(conn)
	}
	// Senders that the kernel has let in may have written already.
	for last := (lastReads{}); last.next(math.MaxInt, s.tcp.SetDeadline, accept); {
		s.admit(conn)
	}
}

func (s *streams) admit(conn *net.TCPConn) {
	if conn == nil {
		return
	}
	c := &connection{Conn: conn, streams: s}
	for s.full() && !s.evict("idle_at_max_connections", idleEnough, func(c *connection) int64 { return c.silentSince.Load() }) {
		time.Sleep(retryInterval)
	}
	s.add(c)
	s.running.Go(func() {
		defer s.remove(c)
		defer conn.Close()
		c.serve()
	})
}

func (s *streams) full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open) >= s.shift().MaxConnections
}

func (s *streams) add(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[c] = struct{}{}
	if s.report(); s.stopping.Load() {
		c.hangUp()
	}
}

func (s *streams) remove(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, c)
	s.report()
}

func (s *streams) report() {
	s.shift().env.Stats.Gauge("listener_connections", "address", s.address.String()).Set(float64(len(s.open)))
}

// evict hangs up on the connection with the earliest since, if that is over age
// ago. One that waits for the pipeline, and not for its sender, is left alone.
func (s *streams) evict(reason string, age time.Duration, since func(*connection) int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var oldest *connection
	earliest := time.Now().Add(-age).UnixNano()
	for c := range s.open {
		if at := since(c); at != 0 && at < earliest && c.silentSince.Load() != 0 && !c.closing.Load() {
			oldest, earliest = c, at
		}
	}
	if oldest != nil {
		oldest.hangUp()
		s.count("listener_closed_connections_total", reason, 1, "peer", oldest.RemoteAddr().String())
	}
	return oldest != nil
}

// connection is one sender's stream, below any TLS.
type connection struct {
	net.Conn
	streams *streams
	closing atomic.Bool
	last    lastReads
	// silentSince is when the read that is under way began, and longSince when the
	// connection took a slot for a long record. Each is Unix nanoseconds, or 0.
	silentSince, longSince atomic.Int64
}

// hangUp tells the sender to go, and lets Read return what it has sent by then.
func (c *connection) hangUp() {
	c.closing.Store(true)
	_ = c.Conn.(*net.TCPConn).CloseWrite()
	_ = c.SetReadDeadline(time.Now())
}

func (c *connection) Read(p []byte) (n int, err error) {
	read := func() int {
		c.silentSince.Store(time.Now().UnixNano())
		n, err = c.Conn.Read(p)
		c.silentSince.Store(0)
		return n
	}
	for {
		if !c.closing.Load() {
			read()
		} else if !c.last.next(maxUnreadBytes, c.SetReadDeadline, read) {
			return 0, errHungUp
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

func (c *connection) serve() {
	var stream io.Reader = c
	if config := c.streams.shift().TLS; config != nil {
		ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
		secure := tls.Server(c, config)
		err := secure.HandshakeContext(ctx)
		cancel()
		if stream = secure; err != nil {
			// A health check connects and says nothing.
			if !errors.Is(err, io.EOF) {
				c.streams.count("listener_closed_connections_total", "tls_handshake", 1, "peer", c.RemoteAddr().String(), "error", err)
			}
			return
		}
	}
	f := framer{relay: c.streams.Relay, from: &event.Origin{Peer: c.RemoteAddr().String()}}
	f.readAll(stream, c.holdLongRecord)
}

// holdLongRecord takes, renews or gives back the connection's slot.
func (c *connection) holdLongRecord(hold bool) {
	slots, held := c.streams.longRecords, c.longSince.Load() != 0
	if !hold {
		if c.longSince.Store(0); held {
			<-slots
		}
		return
	}
	for !held {
		select {
		case slots <- struct{}{}:
			held = true
		case <-time.After(retryInterval):
			c.streams.evict("slow_long_record", longRecordTime, func(c *connection) int64 { return c.longSince.Load() })
		}
	}
	c.longSince.Store(time.Now().UnixNano())
}
