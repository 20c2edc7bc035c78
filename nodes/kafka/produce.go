package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const allReplicas = -1

// produceCall is one request to a leader, with a batch for each of some runs.
type produceCall struct {
	*delivery
	address string
	runs    []*run

	answers map[int32]*kmsg.ProduceResponseTopicPartition
	err     error
}

type batchBuffers struct{ batches, scratch []byte }

var batchPool = sync.Pool{New: func() any { return new(batchBuffers) }}

// do changes nothing outside the call, so that calls can run side by side.
func (c *produceCall) do(ctx context.Context) {
	buffers := batchPool.Get().(*batchBuffers)
	defer batchPool.Put(buffers)
	batches := trimmed(buffers.batches)
	topic := kmsg.ProduceRequestTopic{Topic: c.request.Destination, Partitions: make([]kmsg.ProduceRequestTopicPartition, len(c.runs))}
	for i, r := range c.runs {
		start := len(batches)
		batches = appendBatch(batches, &buffers.scratch, c.request, r.positions[:r.count], c.codec, *r.lane)
		topic.Partitions[i].Partition, topic.Partitions[i].Records = r.index, batches[start:]
	}
	buffers.batches = batches

	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis, request.Topics = allReplicas, int32(requestTimeout.Milliseconds()), []kmsg.ProduceRequestTopic{topic}
	reply, err := ask[*kmsg.ProduceResponse](ctx, c.cluster, c.address, request)
	if c.err = err; err != nil {
		return
	}
	c.answers = make(map[int32]*kmsg.ProduceResponseTopicPartition, len(c.runs))
	for _, topic := range reply.Topics {
		for i := range topic.Partitions {
			c.answers[topic.Partitions[i].Partition] = &topic.Partitions[i]
		}
	}
}

func (c *produceCall) settle() {
	for _, r := range c.runs {
		if answer := c.answers[r.index]; answer != nil {
			c.settleRun(r, answer)
		} else if r.err = c.err; r.err == nil {
			r.err = errNoAnswer
			r.doubt()
		} else if _, unsent := errors.AsType[unsentError](r.err); !unsent {
			r.doubt()
		}
	}
}

func (r *run) doubt() {
	if r.unsettled = true; r.doubted.IsZero() {
		r.doubted = time.Now()
	}
}

func (c *produceCall) settleRun(r *run, answer *kmsg.ProduceResponseTopicPartition) {
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case err == nil, isAny(err, kerr.DuplicateSequenceNumber):
		r.lane.advance(r.count)
		r.positions, r.unsettled = r.positions[r.count:], false
		c.endBatch(r)
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		c.shrink(r, err)
	case isAny(err, kerr.InvalidRecord, kerr.InvalidTimestamp):
		c.weed(r, answer, err)
	case isAny(err, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping):
		// The broker has lost track of the lane, as when all its records have expired.
		r.lane, r.err = nil, err
		c.endBatch(r)
	case isRefusal(err), isAny(err, kerr.NotEnoughReplicas, kerr.ClusterAuthorizationFailed, kerr.UnsupportedCompressionType):
		r.err = err
	case isAny(err, kerr.NotLeaderForPartition, kerr.LeaderNotAvailable, kerr.UnknownTopicOrPartition, kerr.KafkaStorageError):
		// A broker seldom says so after it has stored the batch.
		r.err, r.unsettled = err, true
	default:
		r.err = err
		r.doubt()
	}
}

// shrink halves the topic's batches, or rejects a record that is too large alone.
func (c *produceCall) shrink(r *run, err error) {
	size := 0
	for _, position := range r.positions[:r.count] {
		size += len(c.request.Item(int(position)))
	}
	if r.count == 1 {
		c.reject(r.positions[0], fmt.Errorf("the record has %d bytes, over the max.message.bytes of topic %s: %w", size, c.request.Destination, err))
		r.positions = r.positions[1:]
	} else {
		c.state.maxBytes.Store(min(c.state.maxBytes.Load(), int64(size/2)))
	}
	c.endBatch(r)
}

// weed rejects the records that the broker blames. If it names none, the batch
// is halved until the culprit is alone.
func (c *produceCall) weed(r *run, answer *kmsg.ProduceResponseTopicPartition, err error) {
	count, before := r.count, len(c.rejected)
	blame := func(position int32, reason *string) {
		if reason != nil {
			c.reject(position, fmt.Errorf("topic %s refused the record: %s", c.request.Destination, *reason))
		} else {
			c.reject(position, fmt.Errorf("topic %s refused the record: %w", c.request.Destination, err))
		}
	}
	for _, culprit := range answer.ErrorRecords {
		if i := int(culprit.RelativeOffset); i >= 0 && i < count {
			blame(r.positions[i], culprit.ErrorMessage)
		}
	}
	if count == 1 && len(c.rejected) == before {
		blame(r.positions[0], answer.ErrorMessage)
	}
	if c.endBatch(r); len(c.rejected) == before {
		r.count = count / 2
	}
	r.positions = slices.DeleteFunc(r.positions, func(position int32) bool { return c.rejected[position] != nil })
}
