package rmi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

// pipelineBytes is how much is sent before any reply is read. It fits a socket's
// buffers, so the two ends cannot both be stuck writing.
const pipelineBytes = 16 << 10

// ObjectID names a remote object. It is all that a call needs, so it is as secret
// as the password that obtained it.
type ObjectID [22]byte

// Method identifies a remote method.
type Method struct {
	// Operation is ByHash, except for the registry's methods.
	Operation int32
	Hash      int64
	Void      bool
}

// ByHash is the Operation of a method that its hash alone identifies.
const ByHash = -1

// noSuchObject is the class of the Exception for a remote object that is gone.
const noSuchObject = "java.rmi.NoSuchObjectException"

// Exception is what a remote method threw.
type Exception struct{ Thrown *javaser.Value }

// Error gives the exception and its innermost cause.
func (e *Exception) Error() string {
	describe := func(v *javaser.Value) string {
		if message := v.Field("detailMessage").Text(); message != "" {
			return fmt.Sprintf("%s: %.500s", v.ClassName(), message)
		}
		return v.ClassName()
	}
	root := e.Thrown
	for range javaser.MaxDepth { // causes can form a cycle
		for _, field := range []string{"detail", "runtimeException", "exception", "error", "cause"} {
			if cause := root.Field(field); cause != root && cause.Is("java.lang.Throwable") {
				root = cause
				break
			}
		}
	}
	if root == e.Thrown {
		return describe(root)
	}
	return e.Thrown.ClassName() + ", caused by " + describe(root)
}

// Threw reports whether err is an Exception of the named class or of a subclass.
func Threw(err error, class string) bool {
	exception, ok := errors.AsType[*Exception](err)
	return ok && exception.Thrown.Is(class)
}

// BrokenReply means that one call's reply could not be read, although the server
// still answers. It cost a socket.
type BrokenReply struct{ Err error }

func (b *BrokenReply) Error() string { return b.Err.Error() }
func (b *BrokenReply) Unwrap() error { return b.Err }

// Client calls one remote object, and dials whenever it has no socket. It may send
// a call twice, so the methods must be safe to repeat. It is for one goroutine.
type Client struct {
	Endpoint Endpoint
	Object   ObjectID

	conn    *conn
	request []byte
}

// Arguments appends those of the call with an index.
type Arguments func(dst []byte, i int) []byte

// Handler takes the result of the call with an index: a value, an *Exception or a
// *BrokenReply. It must not use the Client. If it returns an error, the calls end.
type Handler func(i int, result *javaser.Value, err error) error

// Call makes one call.
func (c *Client) Call(ctx context.Context, method Method, arguments []byte) (result *javaser.Value, err error) {
	err = c.CallEach(ctx, method, 1,
		func(dst []byte, _ int) []byte { return append(dst, arguments...) },
		func(_ int, value *javaser.Value, err error) error {
			result = value
			return err
		})
	return result, err
}

// CallEach makes n calls, and handles their results in order. The server runs one
// call at a time on a socket, but sending several ahead saves a round trip for each.
// It fails if the server cannot be reached, or the object is gone.
func (c *Client) CallEach(ctx context.Context, method Method, n int, arguments Arguments, handle Handler) error {
	repeated := -1
	for next := 0; next < n; {
		if err := c.connect(ctx); err != nil {
			return err
		}
		end := n
		if next == repeated {
			end = next + 1
		}
		var broken, err error
		next, broken, err = c.exchange(ctx, method, next, c.encode(method, next, end, arguments), handle)
		if err != nil {
			return err
		}
		if broken == nil {
			continue
		}
		c.Close()
		// A socket can be lost for no fault of the call: it was stale, or was reset
		// over a later call. Only a call that fails alone is to blame.
		if lostSocket(broken) && next != repeated {
			repeated = next
			continue
		}
		if err := c.connect(ctx); err != nil {
			return err
		}
		if err := handle(next, nil, c.explain(broken)); err != nil {
			return err
		}
		next++
	}
	return nil
}

// encode puts as many calls from first up to end into the request as fit, and
// returns the index after the last.
func (c *Client) encode(method Method, first, end int, arguments Arguments) int {
	header := binary.BigEndian.AppendUint32(c.Object[:], uint32(method.Operation))
	header = binary.BigEndian.AppendUint64(header, uint64(method.Hash))
	c.request = c.request[:0]
	for i := first; i < end; i++ {
		longer := arguments(javaser.AppendBlock(javaser.AppendHeader(append(c.request, messageCall)), header), i)
		if len(longer) > pipelineBytes && i > first {
			return i
		}
		c.request = longer
	}
	return end
}

// exchange sends the request, and handles replies until end or until the socket
// is broken. It returns the index of the first call that it did not handle.
func (c *Client) exchange(ctx context.Context, method Method, first, end int, handle Handler) (next int, broken, err error) {
	defer c.conn.closeWith(ctx)()
	if err := c.conn.send(c.request); err != nil {
		return first, err, nil
	}
	for next = first; next < end; next++ {
		result, err := c.conn.receive(method.Void)
		if _, thrown := errors.AsType[*Exception](err); err != nil && !thrown {
			return next, err, nil
		}
		if !Threw(err, noSuchObject) {
			err = handle(next, result, err)
		}
		if err != nil {
			c.Close() // later replies may be on their way
			return next, nil, err
		}
	}
	return end, nil, nil
}

func lostSocket(err error) bool {
	_, malformed := errors.AsType[javaser.FormatError](err)
	_, aborted := errors.AsType[*javaser.AbortError](err)
	return !malformed && !aborted && !errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *Client) explain(broken error) *BrokenReply {
	if errors.Is(broken, os.ErrDeadlineExceeded) {
		return &BrokenReply{fmt.Errorf("no whole reply within the timeout of %s", c.Endpoint.Timeout)}
	}
	return &BrokenReply{withoutAddresses(broken)}
}

func (c *Client) connect(ctx context.Context) (err error) {
	if c.conn == nil {
		if c.conn, err = c.Endpoint.dial(ctx); err != nil {
			return fmt.Errorf("cannot connect to %s: %w", c.Endpoint.Address, err)
		}
	}
	return nil
}

// Close drops the socket. The remote object stays.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
