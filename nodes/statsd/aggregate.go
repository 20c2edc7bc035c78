package statsd

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	// maxSeriesBytes is the memory for series, past which they are sent early.
	maxSeriesBytes = 4 << 20
	seriesOverhead = 128
	// A socket is made anew this often, to follow a name whose address has changed.
	socketLifetime = time.Minute
)

// aggregator finishes an event once it has counted it. UDP confirms nothing, so
// holding events for the interval would only slow their sources.
type aggregator struct {
	*Sink
	env *engine.Env

	mu     sync.Mutex
	conn   net.Conn
	dialed time.Time
	timer  *time.Timer // set while something is unsent
	byKey  map[string]*series
	series []*series
	bytes  int
	key    []byte
	line   []byte
	packet []byte
	warned bool
}

// series is one metric's aggregate. Its line is head, the value, and tail.
type series struct {
	head, tail string
	// A counter's whole numbers are added exactly.
	whole    int64
	fraction float64
	last     []byte
}

func newAggregator(s *Sink, env *engine.Env) *aggregator {
	return &aggregator{Sink: s, env: env, byKey: map[string]*series{}}
}

func (s *Sink) dial(ctx context.Context) (net.Conn, error) {
	// UDP cannot find out which of a name's addresses answers, and most servers
	// listen only on IPv4.
	dialer := net.Dialer{Timeout: 10 * time.Second}
	conn, err := dialer.DialContext(ctx, "udp4", string(s.Address))
	if err != nil {
		conn, err = dialer.DialContext(ctx, "udp", string(s.Address))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the statsd `address`: %w", err)
	}
	return conn, nil
}

// probe can only tell that the name resolves and has a route.
func (s *Sink) probe(ctx context.Context, _ *engine.Env) error {
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (a *aggregator) Send(ctx context.Context, r *engine.Request) engine.Result {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn == nil || time.Since(a.dialed) > socketLifetime {
		conn, err := a.dial(ctx)
		if err != nil && a.conn == nil {
			return engine.Retry(err)
		}
		if a.dialed = time.Now(); err == nil {
			a.closeSocket()
			a.conn = conn
		}
	}
	for i := range r.Len() {
		if a.add(r.Item(i)); a.bytes > maxSeriesBytes {
			a.flush()
		}
	}
	if a.timer == nil {
		a.timer = time.AfterFunc(a.Interval, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.timer = nil
			a.flush()
		})
	}
	return engine.Delivered()
}

func (a *aggregator) add(line []byte) {
	start, end := bytes.IndexByte(line, ':')+1, bytes.IndexByte(line, '|')
	switch a.Metric {
	case "counter":
		a.find(line[:start], line[end:]).count(line[start:end])
	case "gauge":
		s := a.find(line[:start], line[end:])
		s.last = append(s.last[:0], line[start:end]...)
	case "set":
		a.find(line[:end], line[end:])
	default:
		// The server needs every timing for its percentiles.
		a.pack(line)
	}
}

func (a *aggregator) find(head, tail []byte) *series {
	a.key = append(append(a.key[:0], head...), tail...)
	s := a.byKey[string(a.key)]
	if s == nil {
		key := string(a.key)
		s = &series{head: key[:len(head)], tail: key[len(head):]}
		a.byKey[key], a.series, a.bytes = s, append(a.series, s), a.bytes+len(key)+seriesOverhead
	}
	return s
}

func (s *series) count(number []byte) {
	if n, ok := event.ParseInt(number); ok && (s.whole+n > s.whole) == (n > 0) {
		s.whole += n
		return
	}
	f, _ := strconv.ParseFloat(event.Borrow(number), 64) // the encoder wrote it
	s.fraction += f
}

func (a *aggregator) flush() {
	for _, s := range a.series {
		line := append(a.line[:0], s.head...)
		switch {
		case a.Metric == "counter" && s.fraction == 0:
			line = strconv.AppendInt(line, s.whole, 10)
		case a.Metric == "counter":
			line = appendDecimal(line, float64(s.whole)+s.fraction)
		case bytes.HasPrefix(s.last, []byte("-")):
			// A sign makes a gauge's value a change, so it starts from zero, in the same datagram.
			line = append(append(append(append(line, '0'), s.tail...), s.head...), s.last...)
		default:
			line = append(line, s.last...)
		}
		a.line = append(line, s.tail...)
		a.pack(a.line)
	}
	a.sendPacket()
	clear(a.byKey)
	a.series, a.bytes = nil, 0
}

func (a *aggregator) pack(line []byte) {
	if len(a.packet)+len(line)-1 > int(a.MaxPacketBytes) {
		a.sendPacket()
	}
	a.packet = append(a.packet, line...)
}

func (a *aggregator) sendPacket() {
	if len(a.packet) == 0 {
		return
	}
	// An error is usually the news that an earlier datagram was refused, and
	// this one has not been sent.
	for range 2 {
		_, err := a.conn.Write(a.packet[:len(a.packet)-1])
		if err == nil {
			break
		}
		if a.env.Stats.Counter("statsd_lost_packets_total").Inc(); !a.warned {
			a.env.Log.Warn("metrics are being lost: is a statsd server at the `address`?", "error", err)
			a.warned = true
		}
	}
	a.packet = a.packet[:0]
}

func (a *aggregator) closeSocket() {
	if a.conn != nil {
		_ = a.conn.Close() // it holds nothing unsent
	}
}

func (a *aggregator) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
	}
	a.flush()
	a.closeSocket()
	return nil
}
