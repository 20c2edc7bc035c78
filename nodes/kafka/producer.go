package kafka

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/engine"
)

const (
	// topicLifetime is how long a topic's partitions are taken to be as they were.
	topicLifetime = 30 * time.Second
	// creationTime is how long a broker has to create a topic that it was asked for,
	// and creationWait how much of that a request may wait without failing.
	creationTime = 3 * time.Second
	creationWait = time.Second
	// parkedLifetime is how long the engine has to come back with a failed request.
	parkedLifetime = time.Hour
)

// producer is an opened Sink.
type producer struct {
	cluster     *cluster
	codec       codec
	partitioner sarama.Partitioner
	// turn chooses the next partition for records with no key.
	turn atomic.Uint32
	// waitedInVain is set while the broker seems not to create topics.
	waitedInVain atomic.Bool

	mu     sync.Mutex
	topics map[string]*topicState
	swept  time.Time
	parked map[uint64]parkedRuns // by the digest of their records

	lanesMu sync.Mutex
	free    map[partition][]lane
	// newest is a fresh lane of the last producer id that the cluster gave out, and
	// opened holds the partitions on which that id has one.
	newest lane
	opened map[partition]bool
}

// lane is a numbered stream of records to one partition. The broker stores a
// batch only if its sequence comes next, and acknowledges a repeat without storing
// it. A lane carries one batch at a time, and is dropped rather than given another
// while the fate of the last is unknown: the broker might take that for a repeat.
type lane struct {
	producer int64
	epoch    int16
	sequence int32
}

func (l *lane) advance(records int) { l.sequence = (l.sequence + int32(records)) & math.MaxInt32 }

// topicState is a topic as the producer last saw it.
type topicState struct {
	topicInfo
	seen time.Time
	// missingSince is when the topic was first asked for and not found.
	missingSince time.Time
	// maxBytes is a size of batch that the broker has not refused.
	maxBytes atomic.Int64
}

func (t *topicState) missingFor() time.Duration {
	if t.missingSince.IsZero() {
		return 0
	}
	return t.seen.Sub(t.missingSince)
}

// parkedRuns are what is left of a failed request, until the engine sends it again.
type parkedRuns struct {
	runs  []*run
	since time.Time
}

func newProducer(connector *Connector, c codec) *producer {
	p := &producer{
		cluster: newCluster(connector), codec: c, partitioner: sarama.NewMurmur2Partitioner(""),
		topics: map[string]*topicState{}, parked: map[uint64]parkedRuns{}, free: map[partition][]lane{},
	}
	p.turn.Store(rand.Uint32() / 2)
	return p
}

func (p *producer) Send(ctx context.Context, r *engine.Request) engine.Result {
	if err := checkTopicName(r.Destination); err != nil {
		return r.Refused(fmt.Errorf("`topic`: %w", err))
	}
	d := &delivery{producer: p, request: r, runs: p.unpark(r)}
	d.send(ctx)
	return d.result()
}

func (p *producer) Close() error {
	p.cluster.close()
	return nil
}

// awaitTopic waits a little for a topic that the broker may be creating, since
// its answer does not say whether it will.
func (p *producer) awaitTopic(ctx context.Context, name string, refresh bool) (*topicState, error) {
	for {
		state, err := p.topic(ctx, name, refresh)
		if err != nil || state.err == nil {
			return state, err
		}
		if state.missingFor() > creationWait {
			p.waitedInVain.Store(true)
		}
		if state.missingSince.IsZero() || p.waitedInVain.Load() || !engine.Sleep(ctx, 50*time.Millisecond) {
			return state, explainTopic(name, "topic", state.err)
		}
	}
}

// topic returns a topic's state, and asks the broker to create it if it is missing.
func (p *producer) topic(ctx context.Context, name string, refresh bool) (*topicState, error) {
	p.mu.Lock()
	old := p.topics[name]
	p.mu.Unlock()
	if old != nil && old.err == nil && !refresh && time.Since(old.seen) < topicLifetime {
		return old, nil
	}
	topics, err := p.cluster.describe(ctx, []string{name}, true)
	if err != nil {
		return nil, err
	}
	state := &topicState{topicInfo: topics[name], seen: time.Now()}
	state.maxBytes.Store(maxRecordBytes)
	if isAny(state.err, kerr.UnknownTopicOrPartition) {
		if state.missingSince = state.seen; old != nil && !old.missingSince.IsZero() {
			state.missingSince = old.missingSince
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.topics[name] = state; time.Since(p.swept) > topicLifetime {
		p.swept = time.Now()
		maps.DeleteFunc(p.topics, func(_ string, t *topicState) bool { return time.Since(t.seen) > 10*topicLifetime })
		maps.DeleteFunc(p.parked, func(_ uint64, r parkedRuns) bool { return time.Since(r.since) > parkedLifetime })
	}
	return state, nil
}

func (p *producer) takeLane(ctx context.Context, on partition) (*lane, error) {
	p.lanesMu.Lock()
	defer p.lanesMu.Unlock()
	if free := p.free[on]; len(free) > 0 {
		p.free[on] = free[:len(free)-1]
		return new(free[len(free)-1]), nil
	}
	if p.opened == nil || p.opened[on] {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionTimeoutMillis = math.MaxInt32
		reply, err := askAny[*kmsg.InitProducerIDResponse](ctx, p.cluster, request)
		if err != nil {
			return nil, err
		} else if err := kerr.ErrorForCode(reply.ErrorCode); isAny(err, kerr.ClusterAuthorizationFailed) {
			return nil, fmt.Errorf("this client may not write to any topic: check the broker's ACLs (%w)", err)
		} else if err != nil {
			return nil, fmt.Errorf("the cluster gave no producer id: %w", err)
		}
		p.newest, p.opened = lane{producer: reply.ProducerID, epoch: reply.ProducerEpoch}, map[partition]bool{}
	}
	p.opened[on] = true
	return new(p.newest), nil
}

func (p *producer) returnLane(on partition, l *lane) {
	p.lanesMu.Lock()
	defer p.lanesMu.Unlock()
	p.free[on] = append(p.free[on], *l)
}

// park keeps the runs of the records at some positions, which the engine will
// send again as a request of their own. Their batches in doubt can then be
// repeated exactly.
func (p *producer) park(r *engine.Request, positions []int32, runs []*run) {
	renumbered, digest := make([]int32, r.Len()), newDigest(r)
	for i, position := range positions {
		renumbered[position] = int32(i)
		_, _ = digest.Write(r.Item(int(position)))
	}
	for _, run := range runs {
		for i, position := range run.positions {
			run.positions[i] = renumbered[position]
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.parked[digest.Sum64()] = parkedRuns{runs, time.Now()}
}

func (p *producer) unpark(r *engine.Request) []*run {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.parked) == 0 {
		return nil
	}
	digest := newDigest(r)
	_, _ = digest.Write(r.Body)
	defer delete(p.parked, digest.Sum64())
	return p.parked[digest.Sum64()].runs
}

func newDigest(r *engine.Request) *xxhash.Digest {
	return xxhash.NewWithSeed(xxhash.Sum64String(r.Destination))
}
