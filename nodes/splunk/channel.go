package splunk

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"sync"
	"time"
	"uuid"
)

// channel is an HEC channel, with the cookies that tie it to one indexer behind
// a balancer.
//
// It carries one request at a time. Its ack ids therefore arrive in the order
// they were issued, and no poll overlaps a post: if the indexer has restarted, or
// another has taken its place, the channel learns that before a reused id can
// vouch for an older request.
type channel struct {
	id      string
	token   string
	indexer *indexer
	cookies http.CookieJar

	// held is a lock that can be waited for with a deadline, and is granted in
	// order. It guards the fields below.
	held chan struct{}
	// retired channels take no more posts, and poll until nothing is pending.
	retired bool
	acksOn  bool
	polling bool
	nextID  int64
	pending map[int64]*ticket
	// lag is how long the latest acknowledgement took.
	lag time.Duration
}

func newChannel(x *indexer, token string) *channel {
	jar, _ := cookiejar.New(nil) // it cannot fail
	return &channel{id: uuid.New().String(), token: token, indexer: x, cookies: jar, held: make(chan struct{}, 1), pending: map[int64]*ticket{}}
}

func (c *channel) tryHold() bool {
	select {
	case c.held <- struct{}{}:
		return true
	default:
		return false
	}
}

func (c *channel) hold(ctx context.Context) bool {
	select {
	case c.held <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *channel) release() { <-c.held }

// channelPool holds one token's channels to one indexer. They are used in turn,
// which spreads data over whatever is behind a balancer.
type channelPool struct {
	mu       sync.Mutex
	channels []*channel
	turn     int
}

func (p *channelPool) acquire(ctx context.Context, open func() *channel) (*channel, error) {
	for {
		c, held := p.pick(open)
		if !held && !c.hold(ctx) {
			return nil, fmt.Errorf("%s did not answer its polls within the `timeout`: %w", c.indexer.name, ctx.Err())
		}
		if !c.retired {
			return c, nil
		}
		c.release()
	}
}

// pick holds the next idle channel, and replaces it if it is retired. If all are
// busy, it returns one to wait for.
func (p *channelPool) pick(open func() *channel) (c *channel, held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range p.channels {
		p.turn = (p.turn + 1) % len(p.channels)
		if c = p.channels[p.turn]; c != nil {
			if !c.tryHold() {
				continue
			}
			if !c.retired {
				return c, true
			}
			c.release()
		}
		c = open()
		p.channels[p.turn] = c
		return c, c.tryHold()
	}
	p.turn = (p.turn + 1) % len(p.channels)
	return p.channels[p.turn], false
}
