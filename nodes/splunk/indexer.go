package splunk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

const (
	// maxRest bounds the Retry-After of one indexer among several.
	maxRest = 10 * time.Minute
	// maxTokens is how many tokens keep their channels to one indexer.
	maxTokens = 1000
)

// indexer is one of the sink's URLs. It may be a balancer in front of several.
type indexer struct {
	name      string
	collector *url.URL
	unhealthy atomic.Bool
	// negotiates is set once it has asked for Kerberos.
	negotiates atomic.Bool

	// failing and restsUntil are guarded by the rotation.
	failing    bool
	restsUntil time.Time

	mu    sync.Mutex
	pools map[string]*channelPool // by token
}

// newIndexer keeps a proxy's path prefix, and takes a URL that goes on to name an endpoint.
func newIndexer(u url.URL) *indexer {
	prefix, _, _ := strings.Cut(u.Path, collectorPath)
	base := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(prefix, "/")}
	collector := base
	collector.Path += collectorPath
	return &indexer{name: base.String(), collector: &collector, pools: map[string]*channelPool{}}
}

// acquire returns a channel for the caller to release.
func (x *indexer) acquire(ctx context.Context, token string, concurrency int) (*channel, error) {
	x.mu.Lock()
	pool := x.pools[token]
	if pool == nil {
		// Channels that are forgotten still poll for what they have pending.
		if len(x.pools) >= maxTokens {
			clear(x.pools)
		}
		// With twice as many channels as requests, a poll seldom keeps a post waiting.
		pool = &channelPool{channels: make([]*channel, 2*concurrency)}
		x.pools[token] = pool
	}
	x.mu.Unlock()
	return pool.acquire(ctx, func() *channel { return newChannel(x, token) })
}

// rotation takes indexers in turn.
type rotation struct {
	all []*indexer

	mu   sync.Mutex
	turn int
}

// next prefers an indexer that is not resting, and then one that is healthy. If
// all are down it still returns one: the engine's backoff sets the pace.
func (r *rotation) next() *indexer {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, best, leastDoubt := time.Now(), 0, 4
	for step := range r.all {
		i, doubt := (r.turn+step)%len(r.all), 0
		if now.Before(r.all[i].restsUntil) {
			doubt += 2
		}
		if r.all[i].unhealthy.Load() {
			doubt++
		}
		if doubt < leastDoubt {
			best, leastDoubt = i, doubt
		}
	}
	r.turn = best + 1
	return r.all[best]
}

// failed rests an indexer. It reports whether that is news, and whether some
// other did not fail its last request.
func (r *rotation) failed(x *indexer, rest time.Duration) (news, others bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	news, x.failing, x.restsUntil = !x.failing, true, time.Now().Add(rest)
	for _, other := range r.all {
		others = others || !other.failing && !other.unhealthy.Load()
	}
	return news, others
}

// succeeded reports whether one of several indexers has recovered.
func (r *rotation) succeeded(x *indexer) (news bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	news, x.failing, x.restsUntil = x.failing, false, time.Time{}
	return news && len(r.all) > 1
}

// watchHealth checks each indexer until the sink closes. A lone one has no
// other to give way to.
func (s *sink) watchHealth() {
	if len(s.indexers.all) == 1 || s.HealthInterval == 0 {
		return
	}
	for _, x := range s.indexers.all {
		s.background.Go(func() {
			for alive := true; alive; alive = engine.Sleep(s.alive, s.HealthInterval) {
				err := s.checkHealth(s.alive, x)
				switch was := x.unhealthy.Swap(err != nil); {
				case err != nil && !was && s.alive.Err() == nil:
					s.env.Log.Warn("an indexer fails its health check", "url", x.name, "error", err)
				case err == nil && was:
					s.env.Log.Info("an indexer passes its health check again", "url", x.name)
				}
			}
		})
	}
}

func (s *sink) checkHealth(ctx context.Context, x *indexer) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	reply, err := s.call(ctx, newChannel(x, s.fixedToken), healthPath, transport.Request{Method: http.MethodGet})
	if err == nil && !reply.OK() {
		return reply.err()
	}
	return err
}

// probe checks every indexer, and writes nothing.
func (s *sink) probe(ctx context.Context) error {
	var problems []error
	for _, x := range s.indexers.all {
		err := s.checkHealth(ctx, x)
		if err == nil && s.fixedToken != "" {
			err = s.checkToken(ctx, newChannel(x, s.fixedToken))
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// checkToken posts an empty body, which HEC objects to only once it has accepted
// the token. The health endpoint ignores tokens.
func (s *sink) checkToken(ctx context.Context, c *channel) error {
	reply, err := s.call(ctx, c, eventPath, transport.Request{})
	switch {
	case err != nil:
		return err
	case reply.Code != codeNoData && !reply.accepted():
		return reply.err()
	case s.Ack != ackOn:
		return nil
	}
	if reply, err = s.askAboutAcks(ctx, c); err == nil && !c.acksOn {
		return fmt.Errorf("cannot ask for acknowledgements: %w", reply.err())
	}
	return err
}
