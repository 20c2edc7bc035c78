package cassandra

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// connection makes a session when one is needed, and again after it is dropped.
type connection struct {
	configure func() *gocql.ClusterConfig

	mu      sync.Mutex
	current *attempt
}

// attempt runs on its own goroutine, since the driver's connecting takes no context.
type attempt struct {
	done    chan struct{}
	session *gocql.Session
	err     error
}

func (c *connection) get(ctx context.Context) (*attempt, error) {
	c.mu.Lock()
	a := c.current
	if a == nil {
		a = &attempt{done: make(chan struct{})}
		c.current = a
		go func() {
			defer close(a.done)
			a.session, a.err = c.configure().CreateSession()
		}()
	}
	c.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil, errors.New("no node in `hosts` answered within the `timeout`")
	case <-a.done:
	}
	if a.err != nil {
		c.drop(a)
		return nil, explainConnecting(a.err)
	}
	return a, nil
}

// drop closes an attempt's session, unless another has already taken its place.
func (c *connection) drop(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a == nil || c.current != a {
		return
	}
	c.current = nil
	go func() {
		if <-a.done; a.err == nil {
			a.session.Close()
		}
	}()
}

func (c *connection) Close() error {
	c.mu.Lock()
	a := c.current
	c.mu.Unlock()
	c.drop(a)
	return nil
}

// explainConnecting goes by the error's text, since the driver does not wrap its causes.
func explainConnecting(err error) error {
	advice := "check `hosts`"
	switch text := strings.ToLower(err.Error()); {
	case strings.Contains(text, "password"), strings.Contains(text, "authentication"):
		advice = "check `username` and `password`"
	case strings.Contains(text, "x509"):
		advice = "check `tls.ca` and `tls.server_name`"
	case strings.Contains(text, "tls"), strings.Contains(text, "eof"), strings.Contains(text, "reset"):
		advice = "check `hosts`, and whether the server expects `tls`"
	case strings.Contains(text, "host was filtered"):
		advice = "`hosts` must name a node of the `datacenter`"
	case errors.Is(err, gocql.ErrNoConnectionsStarted):
		advice = "check `datacenter`, and that the addresses that the nodes announce can be reached"
	}
	return fmt.Errorf("cannot connect to Cassandra: %w: %s", err, advice)
}
