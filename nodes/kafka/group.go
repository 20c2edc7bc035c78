package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/dataflow/dataflow/engine"
)

const (
	rebalanceTimeout = time.Minute
	// revokeTimeout is how long the events of a revoked partition have to finish.
	// It leaves time to commit before the group gives up on this member.
	revokeTimeout = 45 * time.Second
	// leaveTimeout is how long a drained source has to commit and leave its group.
	leaveTimeout = 5 * time.Second
)

// member is a source's membership of its group, and sarama's handler for it.
type member struct {
	*consumer
	group    sarama.ConsumerGroup
	close    func()
	eager    bool
	failures int

	mu sync.Mutex
	// reached is how far each partition had got when its claim last ended.
	reached map[partition]progress
}

type progress struct {
	offset     int64
	generation int32
}

func (c *consumer) readInGroup(ctx context.Context) error {
	connected, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	defer context.AfterFunc(ctx, func() {
		c.reader.waitForClaims()
		engine.Sleep(connected, leaveTimeout)
		hangUp()
	})()

	m := &member{consumer: c, eager: c.Rebalance == "eager", close: func() {}, reached: map[partition]progress{}}
	defer func() { m.close() }()
	c.subscription.follow(ctx, func(ctx context.Context, topics partitionCounts) time.Duration {
		var err error
		if m.group == nil {
			err = m.open(connected)
		}
		if err == nil {
			err = m.group.Consume(ctx, topics.names(), m)
		}
		return m.ended(ctx, err)
	})
	return nil
}

// ended deals with the end of a session, and returns the wait before the next.
func (m *member) ended(ctx context.Context, err error) time.Duration {
	switch {
	case err == nil || ctx.Err() != nil:
		return 0
	case errors.Is(err, sarama.ErrInconsistentGroupProtocol) && !m.eager:
		m.env.Log.Info("the group has members that cannot rebalance cooperatively, so joining it eagerly", "group", m.Group)
		m.close()
		m.group, m.eager = nil, true
		return 0
	}
	if m.failures++; m.failures > passingFailures {
		m.faults.set(m, m.explainGroup(err))
	}
	return engine.Backoff(m.failures)
}

func (s *source) explainGroup(err error) error {
	switch {
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		return fmt.Errorf("this client may not use group %s: check `group` and the broker's ACLs", s.Group)
	case errors.Is(err, sarama.ErrFencedInstancedId):
		return fmt.Errorf("another member of group %s has the `instance_id` %s: give each copy its own", s.Group, s.InstanceID)
	case errors.Is(err, sarama.ErrInvalidSessionTimeout):
		return fmt.Errorf("the broker refuses a `session_timeout` of %s: by default it takes 6s to 30m", s.SessionTimeout)
	case errors.Is(err, sarama.ErrInconsistentGroupProtocol):
		return fmt.Errorf("the members of group %s are not consumers, or assign partitions in a way of their own: choose another `group`", s.Group)
	default:
		return fmt.Errorf("cannot use group %s: %w", s.Group, err)
	}
}

func (m *member) open(connected context.Context) error {
	client, err := m.connector.NewClient(connected, m.configure)
	if err != nil {
		return err
	}
	group, err := sarama.NewConsumerGroupFromClient(m.Group, &membershipOnly{client, sarama.NewBroker("")})
	if err != nil {
		return errors.Join(err, client.Close())
	}
	var logging sync.WaitGroup
	logging.Go(func() { m.logFailures(group.Errors()) })
	m.group, m.close = group, sync.OnceFunc(func() {
		// A member that fails to leave is dropped after its session timeout.
		_, _ = group.Close(), client.Close()
		logging.Wait()
	})
	return nil
}

func (m *member) configure(config *sarama.Config) {
	config.ChannelBufferSize = 16
	config.Net.ReadTimeout = rebalanceTimeout + dialTimeout
	config.Metadata.RefreshFrequency = m.RefreshInterval
	config.Consumer.Return.Errors = true
	config.Consumer.Retry.Backoff = math.MaxInt64 // see membershipOnly
	config.Consumer.IsolationLevel = sarama.IsolationLevel(m.isolation())

	group := &config.Consumer.Group
	group.InstanceId = m.InstanceID
	group.Session.Timeout, group.Heartbeat.Interval = m.SessionTimeout, min(m.SessionTimeout/5, 3*time.Second)
	group.Rebalance.Timeout, group.Rebalance.Retry.Backoff = rebalanceTimeout, 250*time.Millisecond
	// sarama rebalances eagerly as soon as one of these needs it.
	group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	if m.eager {
		group.Rebalance.GroupStrategies = append([]sarama.BalanceStrategy{
			sarama.NewBalanceStrategyRange(), sarama.NewBalanceStrategyRoundRobin(), sarama.NewBalanceStrategySticky(),
		}, group.Rebalance.GroupStrategies...)
	}
}

// logFailures logs a sample of the commits and heartbeats that failed. Until the
// source stops, a broker that does not answer at all is reported as a fault instead.
func (m *member) logFailures(errs <-chan error) {
	var logged time.Time
	for err := range errs {
		code, refused := errors.AsType[sarama.KError](err)
		news := refused && code != sarama.ErrRebalanceInProgress || m.reader.ctx.Err() != nil && errors.Is(err, sarama.ErrOutOfBrokers)
		if news && time.Since(logged) > 30*time.Second {
			m.env.Log.Warn("a commit or a heartbeat failed, so some records may be read again", "error", m.explainGroup(err))
			logged = time.Now()
		}
	}
}

func (m *member) Setup(session sarama.ConsumerGroupSession) error {
	m.failures = 0
	m.faults.set(m, nil)
	// A session can end before its claims start, and still vouches for them.
	m.mu.Lock()
	defer m.mu.Unlock()
	for p, last := range m.reached {
		if session.GenerationID() == last.generation+1 && slices.Contains(session.Claims()[p.topic], p.index) {
			m.reached[p] = progress{last.offset, session.GenerationID()}
		}
	}
	return nil
}

func (*member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

// ConsumeClaim reads a partition until it is revoked, which sarama tells only by
// closing the channel of messages. sarama commits what is marked once it returns.
func (m *member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	p := partition{claim.Topic(), claim.Partition()}
	ctx, revoke := context.WithCancel(session.Context())
	go func() {
		defer revoke()
		<-claim.Messages()
	}()
	marked := m.resumeAt(p, progress{claim.InitialOffset(), session.GenerationID()})
	session.MarkOffset(p.topic, p.index, marked, "")
	m.reader.read(ctx, p, marked, func(offset int64) {
		// The offset falls only when the partition has lost its end.
		if offset < marked {
			session.ResetOffset(p.topic, p.index, offset, "")
		} else {
			session.MarkOffset(p.topic, p.index, offset, "")
		}
		marked = offset
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reached[p] = progress{marked, session.GenerationID()}
	return nil
}

// resumeAt is the committed offset, unless this member got further and could not
// commit, as when the coordinator went down. The generations show that nobody
// else has had the partition, or reset its offset, in between.
func (m *member) resumeAt(p partition, committed progress) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	last, ok := m.reached[p]
	delete(m.reached, p)
	if since := committed.generation - last.generation; ok && committed.offset >= 0 && (since == 0 || since == 1) {
		return max(committed.offset, last.offset)
	}
	return committed.offset
}

// membershipOnly is the client as sarama's consumer group sees it. The group
// starts a consumer of its own for every claim, and this keeps those off the
// network: any offset is in range, and the leader is a broker that is never opened.
// Their first fetch fails, and they back off until the claim ends.
type membershipOnly struct {
	sarama.Client
	nowhere *sarama.Broker
}

func (*membershipOnly) GetOffset(_ string, _ int32, timestamp int64) (int64, error) {
	if timestamp == sarama.OffsetOldest {
		return 0, nil
	}
	return math.MaxInt64, nil
}

func (c *membershipOnly) LeaderAndEpoch(string, int32) (*sarama.Broker, int32, error) {
	return c.nowhere, -1, nil
}

func (*membershipOnly) PartitionNotReadable(string, int32) bool { return false }

// RefreshMetadata lets the group form while a partition has no leader.
func (c *membershipOnly) RefreshMetadata(topics ...string) error {
	if err := c.Client.RefreshMetadata(topics...); !errors.Is(err, sarama.ErrLeaderNotAvailable) {
		return err
	}
	return nil
}
