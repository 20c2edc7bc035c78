package kafka

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps that ask for the two ends of a partition.
const (
	latest   int64 = -1
	earliest int64 = -2
)

// cluster makes requests of a cluster's brokers. It is safe for concurrent use.
type cluster struct {
	*Connector

	mu   sync.Mutex
	idle map[string][]*link // nil once closed
	// known lists the brokers to ask for metadata, the likeliest to answer first.
	known []string
}

func newCluster(c *Connector) *cluster {
	return &cluster{Connector: c, idle: map[string][]*link{}, known: c.seeds}
}

// unsentError marks the failure of a request that no broker can have seen.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// ask makes one request. That a broker has closed an idle link shows only when
// it is used, so the request is then made again, unless it writes records: the
// producer must know of every attempt at those.
func ask[Reply kmsg.Response](ctx context.Context, c *cluster, address string, request kmsg.Request) (none Reply, err error) {
	for {
		l := c.takeIdle(address)
		fresh := l == nil
		if fresh {
			if l, err = c.openLink(ctx, address); err != nil {
				return none, unsentError{err}
			}
		}
		if err = l.send(ctx, request); err == nil {
			var reply kmsg.Response
			if reply, err = l.receive(ctx, request); err == nil {
				c.putIdle(l)
				return reply.(Reply), nil
			}
		}
		if l.close(); fresh || ctx.Err() != nil || kmsg.Key(request.Key()) == kmsg.Produce {
			return none, err
		}
	}
}

// askAny asks the brokers in turn until one answers, and otherwise returns the
// first one's error.
func askAny[Reply kmsg.Response](ctx context.Context, c *cluster, request kmsg.Request) (reply Reply, firstErr error) {
	c.mu.Lock()
	known := c.known
	c.mu.Unlock()
	for _, address := range known {
		brief, cancel := context.WithTimeout(ctx, 3*dialTimeout/2)
		reply, err := ask[Reply](brief, c, address, request)
		if cancel(); err == nil {
			c.learn([]string{address}, known)
			return reply, nil
		} else if firstErr == nil {
			firstErr = err
		}
		if ctx.Err() != nil {
			// The next try must get past a broker that takes up all the time.
			c.learn(slices.Concat(known[1:], known[:1]))
			break
		}
	}
	return reply, firstErr
}

func (c *cluster) learn(addresses ...[]string) {
	var known []string
	for _, address := range slices.Concat(append(addresses, c.seeds)...) {
		if !slices.Contains(known, address) {
			known = append(known, address)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = known
}

func (c *cluster) takeIdle(address string) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	links := c.idle[address]
	if len(links) == 0 {
		return nil
	}
	c.idle[address] = links[:len(links)-1]
	return links[len(links)-1]
}

func (c *cluster) putIdle(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle == nil {
		l.close()
	} else {
		c.idle[l.address] = append(c.idle[l.address], l)
	}
}

func (c *cluster) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, links := range c.idle {
		for _, l := range links {
			l.close()
		}
	}
	c.idle = nil
}

// describe returns the named topics, or all of them if names is nil. With
// create, a broker that allows it creates those that are missing.
func (c *cluster) describe(ctx context.Context, names []string, create bool) (map[string]topicInfo, error) {
	request, topics := kmsg.NewPtrMetadataRequest(), map[string]topicInfo{}
	if request.AllowAutoTopicCreation = create; names != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, name := range names {
		if _, repeated := topics[name]; !repeated {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
			topics[name] = topicInfo{err: kerr.UnknownTopicOrPartition}
		}
	}
	reply, err := askAny[*kmsg.MetadataResponse](ctx, c, request)
	if err != nil {
		return nil, err
	} else if len(reply.Brokers) == 0 {
		return nil, errors.New("the cluster has no broker that is ready")
	}
	addresses := map[int32]string{}
	for _, broker := range reply.Brokers {
		addresses[broker.NodeID] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	}
	c.mu.Lock()
	answered := c.known[:1]
	c.mu.Unlock()
	c.learn(answered, slices.Sorted(maps.Values(addresses)))

	for _, topic := range reply.Topics {
		info := topicInfo{err: kerr.ErrorForCode(topic.ErrorCode), internal: topic.IsInternal, leaders: make([]leader, len(topic.Partitions))}
		for _, p := range topic.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(info.leaders) {
				info.leaders[p.Partition] = leader{addresses[p.Leader], p.LeaderEpoch}
			}
		}
		if info.err == nil && len(info.leaders) == 0 {
			info.err = kerr.LeaderNotAvailable
		}
		if topic.Topic != nil {
			topics[*topic.Topic] = info
		}
	}
	return topics, nil
}

// foundOffset is an answer of listOffsets. The offset is -1 if no record is as
// new as the timestamp.
type foundOffset struct {
	offset int64
	err    error
}

// listOffsets asks a leader for each partition's first offset from a timestamp on.
func (c *cluster) listOffsets(ctx context.Context, address string, isolation int8, timestamps map[partition]int64) (map[partition]foundOffset, error) {
	request, found := kmsg.NewPtrListOffsetsRequest(), map[partition]foundOffset{}
	request.ReplicaID, request.IsolationLevel = -1, isolation
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for p, timestamp := range timestamps {
		byTopic[p.topic] = append(byTopic[p.topic], kmsg.ListOffsetsRequestTopicPartition{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: timestamp})
		found[p] = foundOffset{err: errNoAnswer}
	}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := ask[*kmsg.ListOffsetsResponse](ctx, c, address, request)
	if err != nil {
		return nil, err
	}
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			found[partition{topic.Topic, p.Partition}] = foundOffset{p.Offset, kerr.ErrorForCode(p.ErrorCode)}
		}
	}
	return found, nil
}
