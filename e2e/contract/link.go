package contract

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Link is the network between a node and its server: a TCP relay that can fail.
type Link struct {
	// Address is where the node connects.
	Address string

	cut, stalled atomic.Bool
	swallowed    atomic.Int64
}

// NewLink relays to a server until the test ends.
func NewLink(t testing.TB, server string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &Link{Address: listener.Addr().String()}
	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			relays.Go(func() { l.relay(ctx, conn, server) })
		}
	})
	return l
}

// Cut hangs up on whatever the node sends, until it is called with false.
func (l *Link) Cut(cut bool) { l.cut.Store(cut) }

// Stall swallows what the node sends from now on, and keeps its connections open.
func (l *Link) Stall() { l.stalled.Store(true) }

func (l *Link) relay(ctx context.Context, node net.Conn, address string) {
	defer node.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { node.Close() })()
	go func() {
		_, _ = io.Copy(node, server)
		node.Close()
	}()
	for buffer := make([]byte, 32<<10); ; {
		switch n, err := node.Read(buffer); {
		case err != nil || l.cut.Load():
			return
		case l.stalled.Load():
			l.swallowed.Add(int64(n))
		default:
			_, _ = server.Write(buffer[:n]) // the copy above ends the relay if the server has gone
		}
	}
}
