package splunk

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

// ticket is a request that HEC has taken and not yet acknowledged.
type ticket struct {
	posted, deadline time.Time
	hurried          bool
	outcome          chan engine.Result
}

func (t *ticket) wait(ctx context.Context) engine.Result {
	select {
	case result := <-t.outcome:
		return result
	case <-ctx.Done():
		return engine.Retry(ctx.Err())
	}
}

// Whoever calls the methods of this file holds the channel, except for poll.

func (c *channel) settle(id int64, result engine.Result) {
	if t := c.pending[id]; t != nil {
		t.outcome <- result
		delete(c.pending, id)
	}
}

// distrust retires a channel after a post whose reply was lost. That post may
// have been the first to reach a restarted or different indexer. It then has id
// 0 there, and its acknowledgement would be taken for that of the older id 0.
func (c *channel) distrust() {
	c.retired = true
	c.settle(0, engine.Resend())
}

// hurry is for a channel that has lost touch with its indexer. If that restarted,
// nothing pending will ever be acknowledged, so the full wait would only stall.
func (s *sink) hurry(c *channel) {
	soon := time.Now().Add(s.AckTimeout / 10)
	for _, t := range c.pending {
		if soon.Before(t.deadline) {
			t.deadline, t.hurried = soon, true
		}
	}
}

// expect notes the id of a post, and returns the result for its events.
func (s *sink) expect(c *channel, id int64) engine.Result {
	if id < c.nextID {
		ambiguous := c.pending[id] != nil
		again := engine.Retry(fmt.Errorf("%s reused an ack id, so what was pending is sent again: "+
			"an indexer restarted, or a balancer does not keep sessions sticky", c.indexer.name))
		for old := range c.pending {
			c.settle(old, again)
		}
		// Two indexers now know the id, and there is no telling which would answer for it.
		if c.retired = true; ambiguous && s.Ack != ackOff {
			return again
		}
	}
	t := &ticket{posted: time.Now(), deadline: time.Now().Add(s.AckTimeout), outcome: make(chan engine.Result, 1)}
	c.acksOn, c.nextID, c.pending[id] = true, id+1, t
	if !c.polling {
		c.polling = true
		first := s.pollDelay(c)
		s.background.Go(func() { s.poll(c, first) })
	}
	if s.Ack != ackOff {
		return engine.Await(t.wait)
	}
	// The id is still polled, since an indexer stops taking data once too many pile up.
	s.ignoredAcks.Do(func() {
		s.env.Log.Warn("the token has indexer acknowledgement on, but `ack` is off: events count as delivered before they are indexed")
	})
	return engine.Delivered()
}

// poll asks about a channel's pending ids until it has none.
func (s *sink) poll(c *channel, delay time.Duration) {
	for more := true; more && engine.Sleep(s.alive, delay) && c.hold(s.alive); {
		if len(c.pending) > 0 {
			s.collect(c)
		}
		more, delay = len(c.pending) > 0, s.pollDelay(c)
		c.polling = more
		c.release()
	}
}

// pollDelay is a quarter of the time that acknowledgements take. Quick ones then
// free the queue soon, and slow ones cost few polls.
func (s *sink) pollDelay(c *channel) time.Duration {
	const least = 50 * time.Millisecond
	lag := c.lag
	for _, t := range c.pending {
		lag = max(lag, time.Since(t.posted))
	}
	return min(max(lag/4, least), s.AckPollInterval)
}

// collect settles the tickets that are acknowledged or overdue.
func (s *sink) collect(c *channel) {
	ctx, cancel := context.WithTimeout(s.alive, min(s.Timeout, max(s.AckTimeout, time.Second)))
	defer cancel()
	reply, err := s.ask(ctx, c, slices.Sorted(maps.Keys(c.pending)))
	if err != nil || reply.Acks == nil && reply.hidesOutcome() {
		s.hurry(c)
	}
	if err == nil && reply.Acks == nil {
		err = reply.err()
	}
	if err == nil {
		for id, indexed := range reply.Acks {
			if t := c.pending[id]; indexed && t != nil {
				c.lag = time.Since(t.posted)
				c.settle(id, engine.Delivered())
			}
		}
	} else if s.Ack != ackOff && s.alive.Err() == nil {
		s.env.Health.Trouble(fmt.Errorf("cannot ask for acknowledgements: %w", err))
	}
	now := time.Now()
	for id, t := range c.pending {
		if now.After(t.deadline) {
			c.retired = true
			c.settle(id, s.overdue(c, t))
		}
	}
}

func (s *sink) overdue(c *channel, t *ticket) engine.Result {
	if s.Ack == ackOff {
		return engine.Delivered()
	}
	err := fmt.Errorf("%s did not acknowledge a request within the `ack_timeout` of %s", c.indexer.name, s.AckTimeout)
	if t.hurried {
		err = fmt.Errorf("%s has not acknowledged a request from before its connection failed, and may have restarted", c.indexer.name)
	}
	return s.failOver(c.indexer, err, 0, engine.Retry(err))
}

func (s *sink) ask(ctx context.Context, c *channel, ids []int64) (*reply, error) {
	body, _ := json.Marshal(map[string][]int64{"acks": ids}) // numbers always encode
	return s.call(ctx, c, ackPath, transport.Request{Body: body})
}

// askAboutAcks finds out whether the token has acknowledgement on. It asks about
// an id that has not been issued, since each id is true only once.
func (s *sink) askAboutAcks(ctx context.Context, c *channel) (*reply, error) {
	reply, err := s.ask(ctx, c, []int64{c.nextID})
	c.acksOn = err == nil && reply.Acks != nil
	return reply, err
}
