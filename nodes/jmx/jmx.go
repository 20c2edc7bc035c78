// Package jmx polls the beans of a JVM. It speaks RMI itself, and needs no Java.
package jmx

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
	"github.com/dataflow/dataflow/nodes/jmx/mbean"
	"github.com/dataflow/dataflow/nodes/jmx/render"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSource[Source]("jmx")}

// Source polls a JVM over JMX, and gives one event for each bean: an object of its
// attributes. $meta has `bean` (its canonical name), that name's `domain` and
// `properties`, `url`, and the `time` at which the poll began.
type Source struct {
	// URL is the JVM's JMX address: service:jmx:rmi:///jndi/rmi://host:port/jmxrmi,
	// or host:port for short. No other host is ever dialled.
	URL mbean.URL `yaml:"url" required:"true"`
	// Username is the user to log in as, who needs only `readonly` access.
	Username string `yaml:"username"`
	// Password is the password of `username`.
	Password dsl.Secret `yaml:"password"`
	// Beans lists the beans to read, by name or by a pattern such as
	// `java.lang:type=GarbageCollector,*`. By default it is all of them.
	Beans []string `yaml:"beans"`
	// Interval is the time from the start of one poll to the start of the next.
	Interval time.Duration `yaml:"interval" min:"1ms"`
	// Values says how attributes are written: `typed` gives numbers, lists and
	// objects, and `string` gives the text of Java's toString.
	Values string `yaml:"values" enum:"typed,string"`
	// TLS is for a JVM with com.sun.management.jmxremote.ssl=true.
	TLS *transport.TLS `yaml:"tls"`
	// RegistryTLS uses `tls` for the RMI registry too, for a JVM with
	// com.sun.management.jmxremote.registry.ssl=true.
	RegistryTLS bool `yaml:"registry_tls"`
	// Timeout is how long connecting, or one reply, may take.
	Timeout time.Duration `yaml:"timeout" min:"1ms"`
	// Reconnect sets how a poll tries again when the JVM cannot be reached.
	Reconnect Reconnect `yaml:"reconnect"`
	format.Declared
}

// Reconnect sets how a poll tries again. When it gives up, the next poll starts afresh.
type Reconnect struct {
	// Attempts is the most times that one poll tries to connect.
	Attempts int `yaml:"attempts" min:"1"`
	// Backoff is the wait between two attempts.
	Backoff time.Duration `yaml:"backoff"`
}

// SetDefaults implements dsl.Defaulter.
func (s *Source) SetDefaults() {
	s.Interval, s.Values, s.Timeout = 10*time.Second, "typed", 10*time.Second
	s.Reconnect = Reconnect{Attempts: 3, Backoff: time.Second}
}

// plan is a compiled Source.
type plan struct {
	server    mbean.Server
	patterns  []string
	interval  time.Duration
	reconnect Reconnect
	render    render.Func
}

// Compile implements the node.
func (s *Source) Compile(c *spec.Context) spec.Source {
	p := &plan{
		server: mbean.Server{
			URL: s.URL, Username: s.Username, Password: s.Password.Reveal(),
			TLS: s.TLS.Client(c), RegistryTLS: s.RegistryTLS, Timeout: s.Timeout,
		},
		patterns: s.patterns(c), interval: s.Interval, reconnect: s.Reconnect, render: render.Typed,
	}
	if !c.IsSet(&s.Username) {
		c.NoEffect("without `username`", &s.Password)
	}
	if s.RegistryTLS && s.TLS == nil {
		c.Errorf(&s.RegistryTLS, "`registry_tls` needs `tls`").Hint("add `tls: {ca: FILE}`")
	}
	port := types.PortOf(types.MapOf(types.Any))
	if s.Values == "string" {
		p.render, port.Body = render.String, types.MapOf(types.String)
	}
	port = port.With(event.MetaPath("bean"), types.String).With(event.MetaPath("url"), types.String).
		With(event.MetaPath("domain"), types.String).With(event.MetaPath("properties"), types.MapOf(types.String))
	return spec.Source{
		Decoder: s.Apply(c, spec.Transform{Ports: spec.MainPort(port), NewProcessor: spec.Stateless(format.DecodeJSON)}),
		Open:    func(env *engine.Env) (engine.Source, error) { return newPoller(p, env), nil },
		Probe:   p.probe,
	}
}

func (s *Source) patterns(c *spec.Context) (patterns []string) {
	for i := 0; i < len(s.Beans); i++ {
		setting, pattern := &s.Beans[i], s.Beans[i]
		// A lone ${…} has been split at commas, but names hold them too. A part with
		// no domain belongs to the one before it.
		for i+1 < len(s.Beans) && !hasDomain(s.Beans[i+1]) && c.Doc.NodeOf(&s.Beans[i+1]).Position == c.Doc.NodeOf(setting).Position {
			i++
			pattern += "," + s.Beans[i]
		}
		if _, err := mbean.ParseName(pattern); err != nil && c.IsKnown(setting) {
			c.Errorf(setting, "`%s` is not a bean name or pattern: %v", pattern, err).
				Hint(`write it in quotes, like "java.lang:type=GarbageCollector,*"`)
		}
		patterns = append(patterns, pattern)
	}
	if patterns == nil {
		return []string{"*:*"}
	}
	return patterns
}

func hasDomain(text string) bool {
	beforeValue, _, _ := strings.Cut(text, `"`)
	return strings.Contains(beforeValue, ":")
}

// probe logs in, and checks that there is something to read.
func (p *plan) probe(ctx context.Context, _ *engine.Env) error {
	session, err := p.server.Connect(ctx)
	if err != nil {
		return err
	}
	defer closeSession(session)
	for _, pattern := range p.patterns {
		if names, err := session.Names(ctx, pattern); err != nil || len(names) > 0 {
			return err
		}
	}
	return fmt.Errorf("no bean matches %s", strings.Join(p.patterns, " or "))
}
