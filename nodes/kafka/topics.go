package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/dataflow/dataflow/engine"
)

// partitionCounts lists topics, and how many partitions each has.
type partitionCounts map[string]int

func (p partitionCounts) names() []string { return slices.Sorted(maps.Keys(p)) }

// findTopics returns the source's topics that can be read, and an error about
// the others. If the cluster did not answer, the topics are nil.
func (s *source) findTopics(ctx context.Context, cluster *cluster) (partitionCounts, error) {
	described, err := cluster.describe(ctx, s.Topics, false)
	if err != nil {
		return nil, err
	}
	found := partitionCounts{}
	for _, name := range slices.Sorted(maps.Keys(described)) {
		switch topic := described[name]; {
		case s.pattern != nil && (topic.internal || s.pattern.FindString(name) != name):
		case topic.err == nil:
			found[name] = len(topic.leaders)
		case s.pattern == nil || !isAny(topic.err, kerr.LeaderNotAvailable):
			err = cmp.Or(err, explainTopic(name, "topics", topic.err))
		}
	}
	if len(found) == 0 && err == nil {
		err = fmt.Errorf("no topic that this client may see matches `topics_regex` as a whole: %s", s.pattern)
	}
	return found, err
}

func (c *consumer) watchTopics(ctx context.Context) {
	for failures := 0; ; {
		topics, err := c.findTopics(ctx, c.cluster)
		if ctx.Err() != nil {
			return
		}
		if topics != nil {
			c.subscription.update(topics)
		}
		c.faults.set(c.subscription, err)
		wait := c.RefreshInterval
		if failures++; err == nil {
			failures = 0
		} else {
			wait = min(wait, engine.Backoff(failures))
		}
		if !engine.Sleep(ctx, wait) {
			return
		}
	}
}

// subscription is the topics that a source reads, as they come and go.
type subscription struct {
	mu             sync.Mutex
	first, current partitionCounts
	changed        chan struct{} // closed when the names change
}

func newSubscription() *subscription { return &subscription{changed: make(chan struct{})} }

func (s *subscription) update(topics partitionCounts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == nil {
		s.first = topics
	}
	if !slices.Equal(topics.names(), s.current.names()) {
		close(s.changed)
		s.changed = make(chan struct{})
	}
	s.current = topics
}

// isNew reports whether a partition was made after the source started.
func (s *subscription) isNew(p partition) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(p.index) >= s.first[p.topic]
}

// follow calls read, again and again until ctx ends, with the topics and a
// context that ends when they change. read returns the wait before the next call.
func (s *subscription) follow(ctx context.Context, read func(context.Context, partitionCounts) time.Duration) {
	for ctx.Err() == nil {
		s.mu.Lock()
		topics, changed := s.current, s.changed
		s.mu.Unlock()
		unchanged, cancel := context.WithCancel(ctx)
		go func() {
			defer cancel()
			select {
			case <-changed:
			case <-unchanged.Done():
			}
		}()
		if len(topics) == 0 {
			<-unchanged.Done()
		} else {
			engine.Sleep(unchanged, read(unchanged, topics))
		}
		cancel()
	}
}
