package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
)

// DefaultMaxConnections is the default limit on a listener's connections.
const DefaultMaxConnections = 4096

// Listener describes a source that listens. Its sockets belong to the process,
// so a reload passes them, with all that they hold, to the source's successor.
type Listener struct {
	Addresses []Address
	// Protocol is equal for two listeners if one can go on where the other stops.
	Protocol       string
	TLS            *tls.Config
	MaxConnections int
	MaxEventBytes  dsl.Size

	// Framing cuts TCP streams into records, unless there is a ServeHTTP.
	Framing   Framing
	ServeHTTP func(http.ResponseWriter, *http.Request, *Relay)

	// NewUnpacker makes what turns a UDP socket's datagrams into records.
	NewUnpacker   func() Unpacker
	ReceiveBuffer dsl.Size
}

// Open binds the addresses, and reads nothing until the source runs.
func (l *Listener) Open(env *engine.Env) (engine.Source, error) {
	s := &source{Listener: l, env: env, serial: sourcesOpened.Add(1)}
	// Connections that got in under other rules must not outlive them.
	rules := fmt.Sprint(l.Protocol, l.TLS != nil, l.TLS != nil && l.TLS.ClientCAs != nil)
	for _, address := range l.Addresses {
		bound, unbind, err := engine.Share(env.Host, address.String(), func() (*socket, error) { return bind(address) })
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		relay, release, _ := engine.Share(env.Host, address.String()+" "+rules, func() (*Relay, error) { return &Relay{socket: bound}, nil })
		s.holds = append(s.holds, hold{relay, release, unbind})
	}
	return s, nil
}

// socket is a bound address.
type socket struct {
	address Address
	tcp     *net.TCPListener
	udp     *net.UDPConn
	turn    chan struct{} // full while a service reads
	// drops is how many of the kernel's drops have been counted.
	drops atomic.Uint32
}

func bind(address Address) (*socket, error) {
	s := &socket{address: address, turn: make(chan struct{}, 1)}
	var err error
	if address.IsUDP() {
		var conn net.PacketConn
		conn, err = net.ListenPacket("udp", address.hostPort)
		s.udp, _ = conn.(*net.UDPConn)
	} else {
		var listener net.Listener
		listener, err = net.Listen("tcp", address.hostPort)
		s.tcp, _ = listener.(*net.TCPListener)
	}
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("cannot listen on %s: permission denied: a port below 1024 needs root or CAP_NET_BIND_SERVICE", address)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, failure.Err)
	}
	return s, err
}

func (s *socket) Close() error {
	if s.udp != nil {
		return s.udp.Close()
	}
	return s.tcp.Close()
}

// source is one opened Listener.
type source struct {
	*Listener
	env    *engine.Env
	serial int64
	holds  []hold
}

var sourcesOpened atomic.Int64

type hold struct {
	*Relay
	release, unbind func() error
}

func (s *source) Run(ctx context.Context, out engine.Outlet) error {
	var all sync.WaitGroup
	for _, h := range s.holds {
		all.Go(func() {
			h.serve(ctx, s, out)
			h.leave(out.Grace())
		})
	}
	all.Wait()
	return nil
}

func (s *source) Close() (err error) {
	// If a reload is called off after the old source has ended, its records are left to this one.
	grace, cancel := context.WithTimeout(context.Background(), engine.RetireTimeout)
	defer cancel()
	for _, h := range s.holds {
		h.leave(grace)
		err = errors.Join(err, h.unbind())
	}
	return err
}

// leave passes the relay on, or drains it if no source is there to take it.
func (h hold) leave(grace context.Context) {
	if _ = h.release(); h.orphaned.Load() {
		h.drained.Do(func() { h.drain(grace) })
	}
}
