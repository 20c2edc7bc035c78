package kafka

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

func awaitClaims(t *testing.T, r *pipetest.Rig, count int) {
	t.Helper()
	pipetest.Eventually(t, "the partitions to be dealt", func() bool { return strings.Count(metricsOf(r), "kafka_lag{") == count })
}

func TestARebalanceWithAFullQueueRepeatsNothing(t *testing.T) {
	for _, rebalance := range []string{"cooperative", "eager"} {
		t.Run(rebalance, func(t *testing.T) {
			b := newBroker(t, 4)
			pipeline := reading("topics: t, rebalance: "+rebalance, "gate, queue: {max_bytes: 1}")
			first, second := b.rig(), b.rig()
			refused := hold(first, "0")
			b.produce(numbered(0, 400, 4)...)
			first.Start(pipeline)
			pipetest.Eventually(t, "the refusal", refused)
			awaitClaims(t, first, 4)

			second.Start(pipeline)
			// Partitions with nothing pending are let go although the queue is full.
			pipetest.Eventually(t, "a revocation", func() bool { return strings.Count(metricsOf(first), "kafka_lag{") < 4 })
			hold(first, "")
			awaitClaims(t, second, 2)
			awaitClaims(t, first, 2)
			b.produce(numbered(400, 800, 4)...)
			all := func() []string { return slices.Concat(first.Stdout.Lines(), second.Stdout.Lines()) }
			pipetest.Eventually(t, "all events", func() bool { return len(all()) >= 800 })
			stop(t, first)
			awaitClaims(t, second, 4)
			b.produce(numbered(800, 900, 4)...)
			pipetest.Eventually(t, "the rest", func() bool { return len(all()) >= 900 })
			stop(t, second)
			same(t, "events", sorted(all()), numbers(0, 900))
		})
	}
}

func TestJoiningOtherClients(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			b := newBroker(t, 4)
			b.newClient(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.Balancers(balancer), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))
			_, err := b.WaitGroupStable(t.Context(), "g", 1)
			must(t, err)
			b.produce(numbered(0, 40, 4)...)
			r := b.rig().Start(reading("topics: t", "stdout"))
			awaitLines(t, r, 20)
			awaitClaims(t, r, 2)
		})
	}
}

func TestAStaticMemberKeepsItsPlaceOverARestart(t *testing.T) {
	b := newBroker(t, 1)
	leaves := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.LeaveGroup}, Observe: true, Count: -1})
	pipeline := strings.Replace(reading("topics: t, instance_id: one, client_id: mine", "stdout"), "session_timeout: 2s", "session_timeout: 2m", 1)
	r := b.rig()
	for i := range 2 {
		b.produce(numbered(i, i+1, 1)...)
		awaitLines(t, r.Start(pipeline), i+1)
		stop(t, r)
	}
	groups, err := b.admin.DescribeGroups(t.Context(), "g")
	must(t, err)
	members := groups["g"].Members
	same(t, "events", r.Stdout.Lines(), numbers(0, 2))
	same(t, "member", []any{len(members), *members[0].InstanceID, members[0].ClientID, leaves.Hits()}, []any{1, "one", "mine", 0})
}

func TestACoordinatorOutageRepeatsNothing(t *testing.T) {
	b := newBroker(t, 1)
	b.produce(numbered(0, 10, 1)...)
	b.commit(0)
	commits := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.CoordinatorNotAvailable, Count: -1})
	// The session must outlast the outage, or the repeats would be right.
	r := b.rig().Start(strings.Replace(reading("topics: t", "stdout"), "session_timeout: 2s", "session_timeout: 1m", 1))
	awaitLines(t, r, 10)
	joins := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Observe: true, Count: -1})
	heartbeats := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.CoordinatorNotAvailable, Count: -1})
	must(t, joins.Wait(t.Context(), 1))
	commits.Remove()
	heartbeats.Remove()
	b.produce(numbered(10, 11, 1)...)
	same(t, "events", awaitLines(t, r, 11), numbers(0, 11))
}

// lateOutlet keeps the acknowledgements of events for the test to make, and
// gives a source no time to drain.
type lateOutlet struct{ acks chan func() }

func (o lateOutlet) Send(_ context.Context, batch *engine.Batch) error {
	if len(batch.Events) == 0 {
		batch.Done()
	} else {
		o.acks <- batch.Done
	}
	return nil
}

func (lateOutlet) Flush() {}

func (lateOutlet) Grace() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestAnAcknowledgementAfterARevocationIsIgnored(t *testing.T) {
	b := newBroker(t, 1)
	b.produce(numbered(0, 10, 1)...)
	r := b.rig().Start(writing("topic: t"))
	node := r.Compile(reading("topics: t, rebalance: eager", "stdout")).Plan.Nodes[0]
	source, err := node.OpenSource(&engine.Env{Host: r.Host, Log: r.Host.Log, Health: &engine.Health{}, Stats: r.Node("in").Stats})
	must(t, err)
	defer source.Close()
	ctx, cancel := context.WithCancel(t.Context())
	out, ended := lateOutlet{make(chan func(), 2)}, make(chan error)
	go func() { ended <- source.Run(ctx, out) }()

	late := <-out.acks
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress})
	<-out.acks // the partition has come back, and is read again
	late()
	cancel()
	must(t, <-ended)
	same(t, "offset", b.committed(0), 0)
}
