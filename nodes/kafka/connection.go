package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/IBM/sarama"
	gometrics "github.com/rcrowley/go-metrics"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes/transport"
)

const (
	dialTimeout    = 10 * time.Second
	requestTimeout = 30 * time.Second
)

// Nothing reads sarama's own meters, and they would keep a timer running.
func init() { gometrics.UseNilMetrics = true }

// Connection holds the settings for reaching a cluster.
type Connection struct {
	// Brokers lists some of the cluster's brokers, as host:port. They name the rest.
	Brokers []dsl.HostPort `yaml:"brokers" required:"true"`
	// ClientID names this client in the brokers' logs and quotas.
	ClientID string `yaml:"client_id"`
	// TLS encrypts the connections. `tls: {}` trusts the system's authorities.
	TLS *transport.TLS `yaml:"tls"`
	// SASL logs in to the brokers.
	SASL *SASL `yaml:"sasl"`
}

// SetDefaults implements dsl.Defaulter.
func (conn *Connection) SetDefaults() { conn.ClientID = "dataflow" }

// Connector compiles the settings.
func (conn *Connection) Connector(c *spec.Context) *Connector {
	connector := &Connector{clientID: conn.ClientID, tls: conn.TLS.Client(c)}
	for _, broker := range conn.Brokers {
		connector.seeds = append(connector.seeds, string(broker))
	}
	if conn.SASL != nil {
		connector.login = conn.SASL.compile(c, connector.tls != nil)
	}
	return connector
}

// Connector makes connections to one cluster.
type Connector struct {
	seeds    []string
	clientID string
	tls      *tls.Config
	login    *login
}

// NewClient returns a sarama client, which connects when it is first used. Its
// connections are cut when ctx ends. adjust may be nil.
func (c *Connector) NewClient(ctx context.Context, adjust func(*sarama.Config)) (sarama.Client, error) {
	config := c.config(func(address string) (net.Conn, error) { return c.dial(ctx, address) })
	if adjust != nil {
		adjust(config)
	}
	return sarama.NewClient(c.seeds, config)
}

func (c *Connector) config(dial dialer) *sarama.Config {
	config := sarama.NewConfig()
	config.ClientID = c.clientID
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, dial
	config.Metadata.Full, config.Metadata.AllowAutoTopicCreation = false, false
	if c.login != nil {
		config.Net.SASL.Enable = true
		c.login.configure(config)
	}
	return config
}

type dialer func(address string) (net.Conn, error)

func (d dialer) Dial(_, address string) (net.Conn, error) { return d(address) }

// dial returns a connection that is closed when ctx ends, which is the only way
// to interrupt a call to sarama.
func (c *Connector) dial(ctx context.Context, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	dial := plain.DialContext
	if c.tls != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: c.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &boundConn{conn, context.AfterFunc(ctx, func() { _ = conn.Close() })}, nil
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c *boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

// explain says why a new connection failed, and which setting would mend it. A
// broker that dislikes a client mostly just hangs up, so some of it is a guess.
func (c *Connector) explain(address string, err error) error {
	_, garbled := errors.AsType[sarama.PacketDecodingError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	token, noToken := errors.AsType[*tokenError](err)
	cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "kafka server: ")), " ")
	switch {
	case noToken:
		return token
	case errors.Is(err, sarama.ErrSASLAuthenticationFailed):
		return fmt.Errorf("broker %s refused the login (%s): check %s", address, cause, c.login.settings)
	case errors.Is(err, sarama.ErrUnsupportedSASLMechanism):
		return fmt.Errorf("broker %s does not offer this `sasl.mechanism`", address)
	case errors.Is(err, sarama.ErrIllegalSASLState):
		return fmt.Errorf("broker %s takes no login on this port: remove `sasl`", address)
	case strings.Contains(cause, "remote error: tls:"):
		return fmt.Errorf("broker %s refused the TLS connection (%s): it may need a client certificate that it trusts, in `tls.cert` and `tls.key`", address, cause)
	case garbled && c.tls == nil:
		return fmt.Errorf("%s does not answer as a Kafka broker does: it may need `tls`, or be the wrong address in `brokers`", address)
	case notTLS:
		return fmt.Errorf("broker %s does not speak TLS: remove `tls`", address)
	case hungUp(err):
		return fmt.Errorf("broker %s closed the connection: check that `tls` and `sasl` are what its listener needs", address)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("broker %s did not answer in time", address)
	}
	if _, network := errors.AsType[net.Error](err); network {
		return fmt.Errorf("cannot reach broker %s (`brokers`): %w", address, err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || c.login == nil {
		return fmt.Errorf("cannot connect to broker %s: %w", address, transport.ExplainTLS(err))
	}
	return fmt.Errorf("cannot log in to broker %s (%s): check %s", address, cause, c.login.settings)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
