// Package rmi is a client of Java's remote method protocol, JRMP.
//
// It takes no leases and acknowledges no references. A JMX server keeps a busy
// connection alive without them, and the caller replaces one that has expired.
package rmi

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

const (
	hello = "JRMI\x00\x02\x4B"
	// anonymous is the client's own endpoint: no host, and port 0.
	anonymous = "\x00\x00\x00\x00\x00\x00"

	messageAck    = 0x4E
	messageCall   = 0x50
	messageReturn = 0x51
	tlsAlert      = 0x15

	returnValue       = 1
	returnHeaderBytes = 15
)

// Endpoint is where and how to connect.
type Endpoint struct {
	Address string
	// TLS is nil for a plain connection.
	TLS *tls.Config
	// Timeout bounds connecting, and the wait for each reply.
	Timeout time.Duration
}

// The ends disagree about TLS.
var (
	ErrWantsTLS = errors.New("the port answers with TLS")
	ErrNoTLS    = errors.New("the port does not answer a TLS handshake")
)

// conn is one socket.
type conn struct {
	net.Conn
	in      *bufio.Reader
	reader  *javaser.Reader
	timeout time.Duration
}

func (e Endpoint) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if e.TLS != nil {
		dial = (&tls.Dialer{Config: e.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", e.Address)
	if e.TLS != nil && errors.Is(err, io.EOF) {
		err = ErrNoTLS
	}
	if err != nil {
		return nil, withoutAddresses(err)
	}
	in := bufio.NewReaderSize(socket, 32<<10)
	c := &conn{Conn: socket, in: in, reader: javaser.NewReader(in), timeout: e.Timeout}
	defer c.closeWith(ctx)()
	if err := c.greet(); err != nil {
		_ = c.Close()
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("no RMI greeting: %w", withoutAddresses(err))
	}
	return c, nil
}

// closeWith makes the end of ctx interrupt the socket, until stop is called.
func (c *conn) closeWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

func (c *conn) greet() error {
	if _, err := io.WriteString(c, hello); err != nil {
		return err
	}
	var reply [3]byte
	if _, err := io.ReadFull(c.in, reply[:]); err != nil {
		return err
	}
	if reply[0] == tlsAlert {
		return ErrWantsTLS
	} else if reply[0] != messageAck {
		return fmt.Errorf("the port answers %q", reply)
	}
	// The server tells the client its own host and port.
	if _, err := c.in.Discard(int(binary.BigEndian.Uint16(reply[1:])) + 4); err != nil {
		return err
	}
	_, err := io.WriteString(c, anonymous)
	return err
}

func (c *conn) send(calls []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
	_, err := c.Write(calls)
	return err
}

// receive reads one return. After any error but an *Exception, the socket is of no more use.
func (c *conn) receive(void bool) (*javaser.Value, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout))
	if message, err := c.in.ReadByte(); err != nil {
		return nil, err
	} else if message != messageReturn {
		return nil, javaser.FormatError(fmt.Sprintf("byte 0x%02X does not begin an RMI return", message))
	}
	if err := c.reader.Begin(); err != nil {
		return nil, err
	}
	header, err := c.reader.Read()
	if err != nil {
		return nil, err
	}
	if header.Kind() != javaser.Block || len(header.Text()) != returnHeaderBytes {
		return nil, javaser.FormatError("an RMI return has no header")
	}
	returned := header.Text()[0] == returnValue
	if returned && void {
		return nil, nil
	}
	value, err := c.reader.Read()
	if err == nil && !returned {
		return nil, &Exception{value}
	}
	return value, err
}

// withoutAddresses drops the local port from an error, so that one fault reads
// the same each time.
func withoutAddresses(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		return op.Err
	}
	return err
}
