package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/dsl"
)

const (
	maxReplyBytes = 256 << 20
	// A link lets go of a larger buffer once it is no longer needed.
	keptBufferBytes = 8 << 20
)

// versions holds the range of each request that a link speaks: from Kafka 0.11,
// which brought record batches, to the last that knows topics by name.
var versions = map[kmsg.Key]struct{ oldest, newest int16 }{
	kmsg.Produce: {3, 9}, kmsg.Fetch: {4, 12}, kmsg.ListOffsets: {2, 7}, kmsg.Metadata: {4, 9}, kmsg.InitProducerID: {0, 2},
}

// link is a connection to one broker, for one goroutine and one request at a
// time. sarama opens it and logs in, and between sarama's calls the link writes
// and reads the socket itself. After an error it can only be closed.
type link struct {
	connector *Connector
	address   string
	broker    *sarama.Broker
	conn      net.Conn
	hangUp    context.CancelFunc
	supported map[kmsg.Key]int16
	// proven is set once the broker has answered more than the greeting.
	proven  bool
	greeted time.Time

	formatter      *kmsg.RequestFormatter
	correlation    int32
	request, reply []byte
}

func (c *Connector) openLink(ctx context.Context, address string) (*link, error) {
	alive, hangUp := context.WithCancel(context.Background())
	l := &link{
		connector: c, address: address, broker: sarama.NewBroker(address), hangUp: hangUp,
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.clientID)),
	}
	err := l.broker.Open(c.config(func(address string) (conn net.Conn, err error) {
		l.conn, err = c.dial(alive, address)
		return l.conn, err
	}))
	if err == nil {
		err = l.greet(ctx)
	}
	if err != nil {
		l.close()
		return nil, c.explain(address, err)
	}
	return l, nil
}

// greet asks through sarama what the broker supports. sarama first logs in, if
// it has not or the session is about to run out.
func (l *link) greet(ctx context.Context) error {
	var reply *sarama.ApiVersionsResponse
	answered := make(chan error, 1)
	// A login may wait for a token server or a KDC, which nothing can interrupt.
	go func() {
		var err error
		reply, err = l.broker.ApiVersions(&sarama.ApiVersionsRequest{})
		answered <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-answered:
		if err != nil {
			return err
		}
	}
	l.greeted, l.supported = time.Now(), map[kmsg.Key]int16{}
	for _, api := range reply.ApiKeys {
		l.supported[kmsg.Key(api.ApiKey)] = api.MaxVersion
	}
	return l.conn.SetDeadline(time.Time{})
}

func (l *link) close() {
	l.hangUp()
	// It waits for a login that is under way.
	go func() { _ = l.broker.Close() }()
}

// send writes a request, in the newest version that both ends know.
func (l *link) send(ctx context.Context, request kmsg.Request) error {
	key := kmsg.Key(request.Key())
	newest, known := l.supported[key]
	if !known || newest < versions[key].oldest {
		return fmt.Errorf("broker %s has no usable %s request: it must be Kafka 0.11 or later", l.address, key.Name())
	}
	if l.connector.login != nil && time.Since(l.greeted) > time.Second {
		if err := l.greet(ctx); err != nil {
			return l.explain(ctx, err)
		}
	}
	request.SetVersion(min(newest, versions[key].newest))
	l.correlation++
	l.request = l.formatter.AppendRequest(trimmed(l.request), request, l.correlation)
	defer context.AfterFunc(ctx, l.hangUp)()
	_, err := l.conn.Write(l.request)
	return l.explain(ctx, err)
}

// receive reads the reply to a request. Its bytes last until the next receive.
func (l *link) receive(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	defer context.AfterFunc(ctx, l.hangUp)()
	var header [8]byte
	if _, err := io.ReadFull(l.conn, header[:]); err != nil {
		return nil, l.explain(ctx, err)
	}
	size := int(int32(binary.BigEndian.Uint32(header[:]))) - 4
	if size < 0 || int32(binary.BigEndian.Uint32(header[4:])) != l.correlation {
		return nil, fmt.Errorf("broker %s sent a reply to no request", l.address)
	} else if size > maxReplyBytes {
		return nil, fmt.Errorf("broker %s sent a reply of %d bytes, over the limit of %s", l.address, size, dsl.Size(maxReplyBytes))
	}
	l.reply = slices.Grow(trimmed(l.reply), size)[:size]
	if _, err := io.ReadFull(l.conn, l.reply); err != nil {
		return nil, l.explain(ctx, err)
	}
	reply, body := request.ResponseKind(), l.reply
	if reply.IsFlexible() && size > 0 {
		body = body[1:] // the header's tagged fields, of which these versions have none
	}
	if err := reply.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("broker %s sent a reply that cannot be read: %w", l.address, err)
	}
	l.proven = true
	return reply, nil
}

func (l *link) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return l.connector.explain(l.address, ctx.Err())
	case l.proven && hungUp(err):
		return fmt.Errorf("broker %s closed the connection", l.address)
	default:
		return l.connector.explain(l.address, err)
	}
}

// trimmed empties a buffer, and drops it if it is large and its last use was not.
func trimmed(buffer []byte) []byte {
	if cap(buffer) > keptBufferBytes && len(buffer) < cap(buffer)/4 {
		return nil
	}
	return buffer[:0]
}

func isAny(err error, codes ...*kerr.Error) bool {
	code, ok := errors.AsType[*kerr.Error](err)
	return ok && slices.Contains(codes, code)
}
