// Package hectest is an HTTP Event Collector for tests, as strict as Splunk is
// reported to be. It indexes a request up to its first bad event, numbers code 7
// one too high, silently discards from an unknown envelope key on, and counts ack
// ids from 0 for each channel.
package hectest

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"uuid"

	"github.com/klauspost/compress/gzip"
)

// Token is the token that a server accepts unless it is given others.
const Token = "00000000-1111-2222-3333-444444444444"

// Options set up a server. The zero value accepts Token, for any index, with no acks.
type Options struct {
	// Addr is where to listen: by default a free port on loopback.
	Addr string
	// TLS makes the server speak https.
	TLS    *tls.Config
	Tokens []string
	// Indexes is the tokens' allow-list. Without one, any index is taken.
	Indexes []string
	// Ack turns indexer acknowledgement on. A request is then indexed AckDelay
	// after its reply, and with NeverAck it is lost.
	Ack      bool
	AckDelay time.Duration
	NeverAck bool
	// MaxRequestBytes draws a 413, and MaxEventBytes (by default 5 MiB) code 6.
	MaxRequestBytes, MaxEventBytes int
	// LineBreaker separates the events of a raw request: by default a line feed.
	LineBreaker string
	// OnEvent is given each event as it is indexed, one call at a time. The server
	// then stores none.
	OnEvent func(Event)
	// Intercept sees each request first, and may block to delay it. If it returns
	// a reply, that is sent and nothing is indexed.
	Intercept func(*Request) *Reply
}

// Endpoint is what a request's path asks for.
type Endpoint string

// The endpoints. An unknown path has none.
const (
	EventEndpoint  Endpoint = "event"
	RawEndpoint    Endpoint = "raw"
	AckEndpoint    Endpoint = "ack"
	HealthEndpoint Endpoint = "health"
)

var endpoints = map[string]Endpoint{
	"": EventEndpoint, "/event": EventEndpoint, "/event/1.0": EventEndpoint, "/raw": RawEndpoint, "/raw/1.0": RawEndpoint,
	"/ack": AckEndpoint, "/health": HealthEndpoint, "/health/1.0": HealthEndpoint,
}

// Request is a request with its body read and inflated.
type Request struct {
	*http.Request
	Endpoint Endpoint
	Channel  string
	Content  []byte
	// LoseReply, if Intercept sets it, cuts the connection once the request has had its effect.
	LoseReply bool
}

// IsData reports whether the request carries events.
func (r *Request) IsData() bool { return r.Endpoint == EventEndpoint || r.Endpoint == RawEndpoint }

// Server is one indexer.
type Server struct {
	URL  string
	http *httptest.Server

	mu       sync.Mutex
	options  Options
	channels map[string]*channel
	events   []Event
	count    int
	requests map[Endpoint]int
}

// Start starts a server that stops with the test.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{options: options, channels: map[string]*channel{}, requests: map[Endpoint]int{}}
	listener, err := net.Listen("tcp", cmp.Or(options.Addr, "127.0.0.1:0"))
	if err != nil {
		t.Fatal(err)
	}
	s.http = &httptest.Server{Listener: listener, TLS: options.TLS, Config: &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)}}
	if options.TLS != nil {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	s.URL = s.http.URL
	t.Cleanup(s.Close)
	return s
}

// Close stops the server. Another can then start at its Addr.
func (s *Server) Close() {
	s.Restart()
	s.http.Close()
}

// Addr is the host and port that the server listens on.
func (s *Server) Addr() string { return s.http.Listener.Addr().String() }

// Restart cuts the connections, forgets every channel, and loses what was
// accepted but not yet indexed.
func (s *Server) Restart() {
	s.http.CloseClientConnections()
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.channels)
}

// Configure changes the options of a running server, apart from Addr and TLS.
func (s *Server) Configure(change func(*Options)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.options)
}

// Events returns the events indexed so far.
func (s *Server) Events() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

// Count is the number of events indexed so far, those given to OnEvent included.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Requests is the number of requests that an endpoint has had.
func (s *Server) Requests(endpoint Endpoint) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[endpoint]
}

// index needs the lock.
func (s *Server) index(events []Event) {
	s.count += len(events)
	if s.options.OnEvent == nil {
		s.events = append(s.events, events...)
		return
	}
	for _, e := range events {
		s.options.OnEvent(e)
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := &Request{Request: r, Channel: cmp.Or(r.Header.Get("X-Splunk-Request-Channel"), r.URL.Query().Get("channel"))}
	if rest, ok := strings.CutPrefix(r.URL.Path, "/services/collector"); ok {
		request.Endpoint = endpoints[rest]
	}
	reply := request.read()
	s.mu.Lock()
	s.requests[request.Endpoint]++
	options := s.options
	s.mu.Unlock()
	if reply == nil && options.Intercept != nil {
		reply = options.Intercept(request)
	}
	if reply == nil {
		reply = s.answer(request, &options)
	}
	if request.LoseReply {
		panic(http.ErrAbortHandler)
	}
	reply.write(w)
}

// read fills in Content, or returns why it cannot.
func (r *Request) read() *Reply {
	var body io.Reader = r.Body
	switch r.Header.Get("Content-Encoding") {
	case "":
	case "gzip":
		inflated, err := gzip.NewReader(body)
		if err != nil {
			return Code(6)
		}
		body = inflated
	default:
		return Page(http.StatusUnsupportedMediaType)
	}
	content := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := content.ReadFrom(body); err != nil {
		return Code(6)
	}
	r.Content = content.Bytes()
	return nil
}

func (s *Server) answer(r *Request, o *Options) *Reply {
	switch {
	case r.Endpoint == "":
		return notFound(http.StatusNotFound)
	case r.Endpoint == HealthEndpoint:
		return Code(17)
	case r.Method != http.MethodPost:
		return notFound(http.StatusMethodNotAllowed)
	case o.MaxRequestBytes > 0 && len(r.Content) > o.MaxRequestBytes:
		return Page(http.StatusRequestEntityTooLarge)
	}
	token, refusal := r.authorize(o)
	switch {
	case refusal != nil:
		return refusal
	case r.Endpoint == AckEndpoint && !o.Ack:
		return Code(14)
	case r.Channel == "" && o.Ack:
		return Code(10)
	case r.Channel != "" && !isUUID(r.Channel):
		return Code(11)
	case r.Endpoint == AckEndpoint:
		return s.answerPoll(r)
	}
	events, reply := parse(r, token, o)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !o.Ack {
		s.index(events)
	} else if len(events) > 0 || reply.Status == http.StatusOK {
		reply.AckID = new(s.accept(r.Channel, events))
	}
	return reply
}

func (r *Request) authorize(o *Options) (token string, refusal *Reply) {
	header := r.Header.Get("Authorization")
	token, ok := strings.CutPrefix(header, "Splunk ")
	if !ok {
		_, token, ok = r.BasicAuth()
	}
	switch {
	case r.URL.Query().Has("token"):
		return "", Code(16)
	case header == "":
		return "", Code(2)
	case !ok:
		return "", Code(3)
	case slices.Contains(o.Tokens, token), o.Tokens == nil && token == Token:
		return token, nil
	default:
		return "", Code(4)
	}
}

// channel holds the acknowledgements of one client channel.
type channel struct {
	next    int64
	indexed map[int64]bool
}

// accept gives a request its ack id. It needs the lock.
func (s *Server) accept(name string, events []Event) int64 {
	c := s.channels[name]
	if c == nil {
		c = &channel{indexed: map[int64]bool{}}
		s.channels[name] = c
	}
	id := c.next
	c.next++
	if !s.options.NeverAck {
		time.AfterFunc(s.options.AckDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.channels[name] == c {
				s.index(events)
				c.indexed[id] = true
			}
		})
	}
	return id
}

// answerPoll reports each id as true once, and as false ever after.
func (s *Server) answerPoll(r *Request) *Reply {
	var poll struct {
		Acks []int64 `json:"acks"`
	}
	if json.Unmarshal(r.Content, &poll) != nil || len(poll.Acks) == 0 {
		return Code(6)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c, acks := cmp.Or(s.channels[r.Channel], &channel{}), map[int64]bool{}
	for _, id := range poll.Acks {
		acks[id] = c.indexed[id]
		delete(c.indexed, id)
	}
	return &Reply{Status: http.StatusOK, Acks: acks}
}

func isUUID(text string) bool {
	_, err := uuid.Parse(text)
	return err == nil
}
