// Package splunk sends events to Splunk's HTTP Event Collector (HEC).
package splunk

import (
	"context"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSink[HEC]("splunk_hec")}

// HEC sends events to Splunk's HTTP Event Collector. An event that Splunk refuses
// is rejected alone, and its neighbours are indexed once.
type HEC struct {
	// URLs lists the indexers or load balancers, such as https://hec.example.com:8088.
	// Requests go to them in turn.
	URLs []dsl.URL `yaml:"urls" required:"true"`
	// Token is the HEC token. It may vary by event, and is required unless there is
	// `kerberos`.
	Token dsl.Template `yaml:"token"`
	// Kerberos answers a gateway in front of HEC that asks for SPNEGO.
	Kerberos *transport.Kerberos `yaml:"kerberos"`

	// Index is the index to write to. Like the three settings after it, it may vary by
	// event, and where it is nil or empty the token's default applies.
	Index dsl.Template `yaml:"index"`
	// Source is the event's source.
	Source dsl.Template `yaml:"source"`
	// Sourcetype is the event's source type.
	Sourcetype dsl.Template `yaml:"sourcetype"`
	// Host is the event's host.
	Host dsl.Template `yaml:"host"`
	// Time is the event's timestamp: a time, RFC 3339 text or a Unix time. By default
	// it is `$meta.time`.
	Time dsl.Template `yaml:"time"`
	// Fields is a map of indexed fields. A nested map is flattened to dotted names.
	Fields dsl.Template `yaml:"fields"`
	// Metrics is a map of names to numbers. With it, each event is sent as a metric
	// event in place of its body, and `fields` are its dimensions.
	Metrics dsl.Template `yaml:"metrics"`
	// Envelope says that the body is already an HEC envelope. One that is not is
	// wrapped like any other body. The sink's settings override the envelope's, and
	// `fields` merge.
	Envelope bool `yaml:"envelope"`
	// AutoExtractTimestamp lets Splunk find the time in the event's text, and so
	// leaves `$meta.time` out.
	AutoExtractTimestamp bool `yaml:"auto_extract_timestamp"`

	// Endpoint is `event`, which sends each event in an envelope, or `raw`, which sends
	// text for the source type's rules to break into events.
	Endpoint string `yaml:"endpoint" enum:"event,raw"`
	// LineBreaker follows each event on the `raw` endpoint.
	LineBreaker string `yaml:"line_breaker"`

	// Ack says when an event is delivered. With `auto`, that is once Splunk confirms it
	// as indexed if the token has acknowledgement on, and otherwise at Splunk's reply.
	// `on` sends nothing with a token that has it off, and `off` never waits.
	Ack ackMode `yaml:"ack" enum:"auto,on,off"`
	// AckTimeout is how long to wait for an acknowledgement before sending again.
	AckTimeout time.Duration `yaml:"ack_timeout" min:"1ms"`
	// AckPollInterval is the longest wait between polls for acknowledgements. While
	// they come quickly, the sink asks sooner.
	AckPollInterval time.Duration `yaml:"ack_poll_interval" min:"1ms"`

	// HealthInterval is how often each of several URLs is asked whether it is healthy.
	// `0s` turns that off.
	HealthInterval time.Duration `yaml:"health_interval"`
	// RestAfterError is how long a URL that failed is passed over, while another works.
	RestAfterError time.Duration `yaml:"rest_after_error"`

	// Compression is how requests are compressed. `gzip` suits a slow or metered link,
	// and costs CPU at both ends.
	Compression string `yaml:"compression" enum:"none,gzip"`
	transport.HTTP
	spec.Network
}

type ackMode string

const (
	ackAuto ackMode = "auto"
	ackOn   ackMode = "on"
	ackOff  ackMode = "off"
)

// SetDefaults implements dsl.Defaulter.
func (h *HEC) SetDefaults() {
	h.Endpoint, h.LineBreaker, h.Compression = "event", "\n", "none"
	h.Ack, h.AckTimeout, h.AckPollInterval = ackAuto, 5*time.Minute, 500*time.Millisecond
	h.HealthInterval, h.RestAfterError = 10*time.Second, 10*time.Second
}

func (h *HEC) raw() bool { return h.Endpoint == "raw" }

// Compile implements the node.
func (h *HEC) Compile(c *spec.Context) spec.Sink {
	h.check(c)
	t, newClient, identity := h.templates(c), h.HTTP.Compile(c), h.Kerberos.Compile(c)
	return spec.Sink{
		Delivery: h.Delivery(),
		NewEncoder: func(env *engine.Env) engine.Encoder {
			if h.raw() {
				return &rawEncoder{templates: t, lineBreaker: h.LineBreaker}
			}
			return newEventEncoder(h, t, refusedIndexesOf(env))
		},
		Open: func(env *engine.Env) (engine.Sink, error) {
			s := newSink(h, t.fixedToken, newClient(), identity, env)
			s.watchHealth()
			return s, nil
		},
		Probe: func(ctx context.Context, env *engine.Env) error {
			s := newSink(h, t.fixedToken, newClient(), identity, env)
			defer s.Close()
			return s.probe(ctx)
		},
	}
}

func (h *HEC) check(c *spec.Context) {
	if h.Token.Node == nil && h.Kerberos == nil {
		c.Errorf(&h.Token, "`%s` needs `token`", c.Key.Text)
	}
	if h.raw() {
		c.NoEffect("with `endpoint: raw`", &h.Fields, &h.Metrics, &h.Time, &h.Envelope, &h.AutoExtractTimestamp)
	} else {
		c.NoEffect("without `endpoint: raw`", &h.LineBreaker)
	}
	if h.Envelope {
		c.NoEffect("with `envelope`", &h.Metrics)
	}
	for i := range h.URLs {
		if u := &h.URLs[i]; u.User != nil || u.RawQuery != "" {
			c.Errorf(u, "an HEC URL takes no user name or query").Hint("give the token in `token`, and metadata in settings such as `index`")
		}
	}
}

// metadataKeys are the parts of an event's metadata, as Splunk names them.
var metadataKeys = [...]string{"index", "source", "sourcetype", "host"}

const indexKey = 0

// templates holds the settings that can vary by event.
type templates struct {
	// token is nil if every event has fixedToken.
	token      *exprs.Expr
	fixedToken string

	metadata              [len(metadataKeys)]*exprs.Expr
	time, fields, metrics *exprs.Expr
}

func (h *HEC) templates(c *spec.Context) *templates {
	t := &templates{token: c.SecretSetting("token", h.Token)}
	if value, constant := t.token.Constant(); constant {
		token, err := checkToken(value.Text(nil))
		if err != nil && t.token != nil && c.IsKnown(&h.Token) {
			c.Errorf(&h.Token, "%v", err)
		}
		t.token, t.fixedToken = nil, string(token)
	}
	for i, setting := range []dsl.Template{h.Index, h.Source, h.Sourcetype, h.Host} {
		t.metadata[i] = c.Setting(metadataKeys[i], setting, types.StringKind, types.FloatKind, types.BoolKind)
	}
	t.time = c.Setting("time", h.Time, types.TimeKind, types.FloatKind, types.StringKind)
	if value, constant := t.time.Constant(); constant && !value.IsNil() && c.IsKnown(&h.Time) {
		if _, ok := timeOf(value, nil); !ok {
			c.Errorf(&h.Time, "`%s` is not a time", value.Text(nil)).Hint(`to read a field, write "{{ %s }}"`, value.Text(nil))
		}
	}
	t.fields = c.Setting("fields", h.Fields, types.ObjectKind)
	t.metrics = c.Setting("metrics", h.Metrics, types.ObjectKind)
	return t
}
