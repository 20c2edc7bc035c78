// Package listen holds the sources that senders reach over UDP or TCP: gelf,
// syslog and socket.
package listen

import (
	"bytes"
	"slices"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{
	spec.DeclareSource[GELF]("gelf"), spec.DeclareSource[Syslog]("syslog"), spec.DeclareSource[Socket]("socket"),
}

// Sockets holds the settings that every listener takes.
type Sockets struct {
	// Listen is one or more addresses, each udp://host:port or tcp://host:port.
	// With no host, it is every interface.
	Listen []transport.Address `yaml:"listen" required:"true"`
	// TLS encrypts the TCP addresses.
	TLS *transport.TLS `yaml:"tls"`
	// MaxConnections is the most connections to each TCP address. At the limit, the
	// one that has been silent longest makes way for a new one.
	MaxConnections int `yaml:"max_connections" min:"1"`
	// ReceiveBuffer is the size of the system's buffer for each UDP address.
	ReceiveBuffer dsl.Size `yaml:"receive_buffer" min:"1"`
}

// SetDefaults implements dsl.Defaulter.
func (s *Sockets) SetDefaults() {
	s.MaxConnections, s.ReceiveBuffer = transport.DefaultMaxConnections, 16<<20
}

const largestSize dsl.Size = 1 << 29

func (s *Sockets) source(c *spec.Context, decoder spec.Transform, l transport.Listener) spec.Source {
	known := len(s.Listen) > 0 && c.IsKnown(&s.Listen)
	for i, address := range s.Listen {
		known = known && c.IsKnown(&s.Listen[i])
		c.Claim(&s.Listen[i], address.String())
	}
	if known && !slices.ContainsFunc(s.Listen, transport.Address.IsUDP) {
		c.NoEffect("without a udp:// address", &s.ReceiveBuffer)
	}
	if known && !slices.ContainsFunc(s.Listen, func(a transport.Address) bool { return !a.IsUDP() }) {
		c.NoEffect("without a tcp:// address", &s.TLS, &s.MaxConnections)
	}
	l.Addresses, l.Protocol, l.TLS = s.Listen, c.Type, s.TLS.Server(c)
	l.MaxConnections, l.ReceiveBuffer = s.MaxConnections, min(s.ReceiveBuffer, largestSize)
	return spec.Source{Decoder: decoder, Open: l.Open}
}

// Messages holds the settings of a listener whose protocol has its own format.
type Messages struct {
	format.Declared
	// MaxEventBytes is the size of the largest message, once it is decompressed. A
	// larger one is rejected.
	MaxEventBytes dsl.Size `yaml:"max_event_bytes" min:"1"`
}

// SetDefaults implements dsl.Defaulter.
func (m *Messages) SetDefaults() { m.MaxEventBytes = format.DefaultMaxEventBytes }

func (m *Messages) limit(c *spec.Context) dsl.Size {
	if m.MaxEventBytes > largestSize {
		c.Errorf(&m.MaxEventBytes, "`max_event_bytes` can be at most %s", largestSize)
	}
	return m.MaxEventBytes
}

// Socket reads one record from each line of a TCP stream or a UDP datagram.
type Socket struct {
	Sockets
	format.Input
}

// Compile implements the node.
func (s *Socket) Compile(c *spec.Context) spec.Source {
	return s.source(c, s.LineDecoder(c), transport.Listener{
		MaxEventBytes: s.MaxEventBytes, Framing: transport.Framing{Delimiters: "\n"}, NewUnpacker: stateless(unpackLines),
	})
}

func unpackLines(datagram []byte, from *event.Origin, into *transport.Collector) {
	for line := range bytes.SplitSeq(datagram, []byte("\n")) {
		into.Add(bytes.TrimSuffix(line, []byte("\r")), from)
	}
}

// unpackFunc is an Unpacker for which each datagram stands alone.
type unpackFunc func(datagram []byte, from *event.Origin, into *transport.Collector)

func stateless(f unpackFunc) func() transport.Unpacker { return func() transport.Unpacker { return f } }

func (f unpackFunc) Unpack(datagram []byte, from *event.Origin, _ time.Time, into *transport.Collector) {
	f(datagram, from, into)
}

func (unpackFunc) Expire(time.Time, *transport.Collector) {}
