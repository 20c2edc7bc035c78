package httpnode

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Sink sends events to any HTTP server.
type Sink struct {
	// URL is where to send. Its path and query may vary by event, and the event's
	// text is then percent-encoded.
	URL dsl.Template `yaml:"url" required:"true"`
	// Method is the request's method.
	Method string `yaml:"method" enum:"POST,PUT,PATCH,DELETE"`
	// Headers are sent with each request. They may vary by event, and one that is
	// nil is left out.
	Headers []dsl.Named[dsl.Template] `yaml:"headers"`
	// Token is sent as a bearer token.
	Token dsl.Secret `yaml:"token"`
	// Username is for basic authentication.
	Username string `yaml:"username"`
	// Password is for basic authentication.
	Password dsl.Secret `yaml:"password"`
	// Body is how events make up a request: `lines` has one on each line, `array`
	// is a JSON array, and `single` sends a request for each.
	Body string `yaml:"body" enum:"lines,array,single"`
	// Compression is the Content-Encoding of requests.
	Compression string `yaml:"compression" enum:"none,gzip,zstd"`
	format.Output
	transport.HTTP
	spec.Network
}

// SetDefaults implements dsl.Defaulter.
func (s *Sink) SetDefaults() { s.Method, s.Body, s.Compression = http.MethodPost, "lines", "none" }

// endpoint is a compiled Sink.
type endpoint struct {
	*Sink
	target  target
	fixed   http.Header
	varying []header
	// credentialVaries says that events choose a header that the server may know them by.
	credentialVaries bool
}

type header struct {
	name  string
	value *exprs.Expr
}

// Compile implements the node.
func (s *Sink) Compile(c *spec.Context) spec.Sink {
	e := &endpoint{Sink: s, target: compileTarget(c, &s.URL), fixed: http.Header{"Content-Type": {s.contentType()}}}
	e.compileHeaders(c)
	e.compileAuth(c)
	delivery, separator := s.Delivery(), ""
	switch s.Body {
	case "lines":
		s.RequireLines(c)
		separator = "\n"
	case "array":
		if separator = ","; s.Format != "json" {
			c.Errorf(&s.Body, "an `array` holds JSON, not `%s`", s.Format)
		}
	default:
		c.NoEffect("with `body: single`", &s.Batch)
		delivery.BatchEvents = 1
	}
	newClient, newEncoder := s.HTTP.Compile(c, &e.target.sample), s.Encoder(c)
	return spec.Sink{
		Delivery: delivery,
		NewEncoder: func(env *engine.Env) engine.Encoder {
			encode := newEncoder(env)
			return engine.EncoderFunc(func(v *event.View, item *engine.Item) error {
				record, err := encode(item.Body, v)
				if err != nil {
					return err
				}
				item.Body = append(record, separator...)
				return e.address(v, item)
			})
		},
		Open:  func(*engine.Env) (engine.Sink, error) { return &sender{endpoint: e, Client: newClient()}, nil },
		Probe: func(ctx context.Context, _ *engine.Env) error { return e.probe(ctx, newClient()) },
	}
}

func (s *Sink) contentType() string {
	switch s.Format {
	case "json":
		if s.Body == "lines" {
			return "application/x-ndjson"
		}
		return "application/json"
	case "text", "logfmt", "influx":
		return "text/plain; charset=utf-8"
	default:
		return "application/octet-stream"
	}
}

func (e *endpoint) compileHeaders(c *spec.Context) {
	for _, h := range e.Headers {
		name, compile := http.CanonicalHeaderKey(h.Name), c.SecretSetting
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			c.Doc.Errorf(h.Key, "`%s` cannot be the name of a header", h.Name)
		case name == "Content-Length" || name == "Content-Encoding" || name == "Transfer-Encoding":
			c.Doc.Errorf(h.Key, "the sink sets `%s` itself", name)
		case !credential.MatchString(name):
			compile = func(name string, setting dsl.Template) *exprs.Expr { return c.Setting(name, setting) }
		}
		value := compile("headers."+h.Name, h.Value)
		constant, fixed := value.Constant()
		switch text := string(constant.Text(nil)); {
		case !fixed:
			e.varying = append(e.varying, header{name, value})
			e.credentialVaries = e.credentialVaries || credential.MatchString(name)
		case !httpguts.ValidHeaderFieldValue(text):
			c.Doc.Errorf(h.Value.Node, "a header cannot hold a line break or another control character")
		case !constant.IsNil():
			e.fixed.Set(name, text)
		}
	}
}

func (e *endpoint) compileAuth(c *spec.Context) {
	var value string
	switch {
	case e.Token.IsSet():
		c.NoEffect("with a `token`", &e.Username, &e.Password)
		if value = "Bearer " + e.Token.Reveal(); !httpguts.ValidHeaderFieldValue(value) {
			c.Errorf(&e.Token, "`token` holds a line break or another control character")
		}
	case e.Username != "":
		value = transport.BasicAuth(c, e.Username, e.Password.Reveal())
	case e.Password.IsSet():
		c.Errorf(&e.Password, "`password` needs a `username`")
	}
	if value == "" {
		return
	}
	for _, h := range e.Headers {
		if strings.EqualFold(h.Name, "Authorization") {
			c.Doc.Errorf(h.Key, "`token` or `username` already sets this header").Hint("remove one of them")
		}
	}
	e.fixed.Set("Authorization", value)
}

// address writes the item's destination: its URL, then a line `name:value` for
// each header that varies.
func (e *endpoint) address(v *event.View, item *engine.Item) error {
	url, err := e.target.render(v)
	if err != nil {
		return err
	}
	item.Destination, item.FromEvent = append(item.Destination, url...), e.target.FromEvent(url)
	for _, h := range e.varying {
		value, err := h.value.Text(v)
		switch {
		case err != nil:
			return fmt.Errorf("header %s: %w", h.name, err)
		case len(value) > maxFieldBytes || !httpguts.ValidHeaderFieldValue(event.Borrow(value)):
			return fmt.Errorf("header %s would hold a control character, or more than %d bytes", h.name, maxFieldBytes)
		case value != nil:
			item.Destination = append(append(append(append(item.Destination, '\n'), h.name...), ':'), value...)
			item.FromEvent = item.FromEvent || h.value.FromEvent(value)
		}
	}
	return nil
}

// probe asks with HEAD. A server that takes only POST may answer that with any
// refusal, so only wrong credentials and an outage count.
func (e *endpoint) probe(ctx context.Context, client *transport.Client) error {
	defer client.Close()
	response, err := client.Do(ctx, transport.Request{Method: http.MethodHead, URL: e.target.probe, Header: e.fixed})
	if err != nil {
		return err
	}
	if status := response.Status; status == http.StatusUnauthorized && !e.credentialVaries || status > http.StatusNotImplemented {
		return response.Err()
	}
	return nil
}

type sender struct {
	*endpoint
	*transport.Client
	// accepted says that the server has taken a request, and so the file's credentials.
	accepted atomic.Bool
}

func (s *sender) Send(ctx context.Context, r *engine.Request) engine.Result {
	url, lines, varies := strings.Cut(r.Destination, "\n")
	request := transport.Request{Method: s.Method, URL: url, Header: s.fixed, Body: r.Body, Compression: s.Compression}
	if varies {
		request.Header = s.fixed.Clone()
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ":")
			request.Header.Set(name, value)
		}
	}
	if s.Body == "array" {
		request.Body = slices.Concat([]byte("["), r.Body)
		request.Body[len(r.Body)] = ']'
	}
	response, err := s.Do(ctx, request)
	switch {
	case err != nil:
		return engine.Retry(err)
	case response.OK():
		s.accepted.Store(true)
	case s.blamesTheFile(response.Status):
		return engine.Hold(response.Err())
	}
	return response.Result(r)
}

// blamesTheFile reports whether a refusal is of something that no event chose,
// even if events chose another part of the request.
func (s *sender) blamesTheFile(status int) bool {
	switch status {
	case http.StatusUnauthorized:
		return !s.credentialVaries
	case http.StatusForbidden:
		return !s.credentialVaries && !s.accepted.Load()
	case http.StatusNotFound:
		return !s.target.varies
	default:
		return false
	}
}
