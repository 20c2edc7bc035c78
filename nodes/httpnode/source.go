package httpnode

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Source takes events by POST or PUT, and answers 200 only once they have been
// delivered, filtered or rejected. $meta has the request's `path`, `peer` and
// `headers`, in lower case and without those that hold credentials.
type Source struct {
	// Listen is the host:port to listen on. With no host, it is every interface.
	Listen dsl.HostPort `yaml:"listen" required:"true"`
	// Token, if given, must come with each request as a bearer token.
	Token dsl.Secret `yaml:"token"`
	// TLS makes it https.
	TLS *transport.TLS `yaml:"tls"`
	// MaxBodyBytes is the size of the largest request, once it is decompressed.
	MaxBodyBytes dsl.Size `yaml:"max_body_bytes" min:"1"`
	// MaxConnections is the most connections at once. Further ones wait.
	MaxConnections int `yaml:"max_connections" min:"1"`
	// Timeout is how long a request may take to arrive, and then how long its
	// events may take to finish before the answer is 503.
	Timeout time.Duration `yaml:"timeout" min:"1ms"`
	format.Input
}

// SetDefaults implements dsl.Defaulter.
func (s *Source) SetDefaults() {
	s.MaxBodyBytes, s.MaxConnections, s.Timeout = 32<<20, transport.DefaultMaxConnections, 30*time.Second
}

// Compile implements the node.
func (s *Source) Compile(c *spec.Context) spec.Source {
	listener := transport.Listener{
		Addresses: []transport.Address{transport.TCPAddress(s.Listen)}, TLS: s.TLS.Server(c),
		Protocol: fmt.Sprint("http ", s.MaxConnections), MaxConnections: s.MaxConnections,
	}
	if s.Listen != "" {
		c.Claim(&s.Listen, listener.Addresses[0].String())
	}
	if c.IsSet(&s.Token) && !s.Token.IsSet() {
		c.Errorf(&s.Token, "`token` is empty").Hint("to let anyone send, leave it out")
	}
	return spec.Source{Decoder: s.Decoder(c), Open: func(env *engine.Env) (engine.Source, error) {
		opened := listener
		opened.ServeHTTP = (&handler{Source: s, env: env}).serve
		return opened.Open(env)
	}}
}

const (
	// roomWait is how long a request waits for room in a full queue before it gets 429.
	roomWait = time.Second
	// A large request goes through the pipeline in batches, so that queues keep their bounds.
	maxBatchEvents = 4096
	maxBatchBytes  = 1 << 20
)

// refusal is an answer other than 200.
type refusal struct {
	status int
	reason string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

type handler struct {
	*Source
	env *engine.Env
	// buffered is the memory that all request bodies take.
	buffered atomic.Int64
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request, relay *transport.Relay) {
	// The server lifts the deadline once the body has been read.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(h.Timeout))
	status := http.StatusOK
	if refused := h.take(r, relay); refused != nil {
		switch status = refused.status; status {
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusMethodNotAllowed:
			w.Header().Set("Allow", "POST, PUT")
		}
		http.Error(w, refused.reason, status)
	}
	h.env.Stats.Counter("http_requests_total", "status", strconv.Itoa(status)).Inc()
}

func (h *handler) take(r *http.Request, relay *transport.Relay) *refusal {
	switch {
	case !h.authorized(r):
		return refuse(http.StatusUnauthorized, "send the source's token as `Authorization: Bearer TOKEN`")
	case r.Method == http.MethodHead:
		return nil
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		return refuse(http.StatusMethodNotAllowed, "send events with POST or PUT")
	case r.Header.Get("Origin") != "" && !h.Token.IsSet():
		// Otherwise any web page could write to a listener on its visitor's machine.
		return refuse(http.StatusForbidden, "a request from a web page needs the source to have a `token`")
	}
	body := body{handler: h}
	refused := body.read(r)
	var records iter.Seq[[]byte]
	if refused == nil {
		records, refused = split(body.data, h.Format, r.Header.Get("Content-Type"))
	}
	ctx, cancel := context.WithTimeout(r.Context(), h.Timeout)
	defer cancel()
	sent := delivery{relay: relay, finished: make(chan struct{})}
	if refused == nil {
		refused = sent.send(ctx, records, metadata(r))
	}
	if body.release(); refused != nil {
		return refused
	}
	return sent.await(ctx)
}

func (h *handler) authorized(r *http.Request) bool {
	if !h.Token.IsSet() {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing hashes keeps the token's length out of the timing too.
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(h.Token.Reveal()))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// metadata is an event with all but its body. It has no query, and no headers
// about the request's own encoding, which would be wrong wherever it goes next.
func metadata(r *http.Request) event.Event {
	e := event.Event{Origin: &event.Origin{Path: r.URL.Path, Peer: r.RemoteAddr}, Headers: []event.Header{}}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		switch name {
		case "Accept", "Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Expect":
		default:
			if !credential.MatchString(name) {
				e.Headers = append(e.Headers, event.Header{Name: []byte(strings.ToLower(name)), Value: []byte(strings.Join(r.Header[name], ", "))})
			}
		}
	}
	return e
}

// delivery follows one request's events through the pipeline.
type delivery struct {
	relay    *transport.Relay
	begun    bool
	pending  atomic.Int32
	finished chan struct{}
}

func (d *delivery) send(ctx context.Context, records iter.Seq[[]byte], e event.Event) *refusal {
	d.pending.Store(1)
	defer d.done()
	batch, size := engine.Batch{More: true, Done: d.done}, 0
	for e.Body = range records {
		if len(batch.Events) >= maxBatchEvents || size >= maxBatchBytes {
			if refused := d.sendBatch(ctx, &batch); refused != nil {
				return refused
			}
			batch.Events, size = batch.Events[:0], 0
		}
		batch.Events, size = append(batch.Events, e), size+e.Stored()
	}
	batch.More = false
	return d.sendBatch(ctx, &batch)
}

func (d *delivery) sendBatch(ctx context.Context, batch *engine.Batch) *refusal {
	// Once part of a request is in, a refusal would make the client repeat that part.
	if !d.begun {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, roomWait)
		defer cancel()
	}
	d.pending.Add(1)
	switch err := d.relay.Send(ctx, batch); {
	case err == nil:
		d.begun = true
		return nil
	case !d.begun && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return refuse(http.StatusTooManyRequests, "the pipeline is full, and took none of the events")
	default:
		return unfinished
	}
}

var unfinished = refuse(http.StatusServiceUnavailable, "the events were not finished in time: send them again")

func (d *delivery) done() {
	if d.pending.Add(-1) == 0 {
		close(d.finished)
	}
}

func (d *delivery) await(ctx context.Context) *refusal {
	select {
	case <-d.finished:
		return nil
	case <-ctx.Done():
		return unfinished
	}
}
