package kafka

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/engine"
)

const (
	// A source's fetchers share fetchBudget, each within the two limits below. The
	// number of partitions plays no part: a reply serves some, and the next others.
	fetchBudget   = 32 << 20
	maxFetchBytes = 4 << 20
	minFetchBytes = 256 << 10
	// A broker keeps a fetch until it has a record, or for a wait that doubles
	// between these two. A claim that arrives meanwhile is held up by it.
	minFetchWait = 125 * time.Millisecond
	maxFetchWait = 2 * time.Second
)

// fetcher reads the claims that one broker leads. It asks for more before it
// delivers what it has, so that the broker works while the pipeline does.
type fetcher struct {
	reader  *reader
	address string
	// arrived holds claims from the router. reader.mu guards it.
	arrived    []*claim
	delivering atomic.Bool

	link     *link
	claims   map[partition]*claim
	order    []*claim // the longest unserved first
	maxBytes int32
	wait     time.Duration
	// A fetch session lets a request list only the claims that have moved. Epoch 0
	// starts a new one.
	session, epoch int32
	moved          []*claim
	unpacker       unpacker
	unflushed      bool
}

// haul is the whole record batches that a reply holds for a claim.
type haul struct {
	claim    *claim
	from, to int64
	batches  []byte
	aborted  []kmsg.FetchResponseTopicPartitionAbortedTransaction
}

func newFetcher(r *reader, address string) *fetcher {
	return &fetcher{reader: r, address: address, claims: map[partition]*claim{}, unpacker: unpacker{maxEventBytes: int(r.MaxEventBytes)}}
}

func (f *fetcher) run() {
	defer f.disconnect()
	var hauls []haul
	var behind bool
	for {
		failed := &setbacks{reader: f.reader}
		active := f.adopt(len(hauls) > 0)
		request, err := f.request(failed)
		// Only a fetcher that has delivered a claim's records may hand it on.
		f.deliver(hauls, behind && err == nil)
		if hauls = hauls[:0]; !active {
			return
		}
		if err == nil && request != nil {
			hauls, behind, err = f.receive(request, hauls, failed)
		}
		if err != nil {
			f.disconnect()
			for _, c := range f.claims {
				f.giveUp(c, failed, err)
			}
		}
		failed.retry()
	}
}

// adopt takes on new claims and forgets revoked ones. With none left and nothing
// to deliver, it retires the fetcher and reports false.
func (f *fetcher) adopt(busy bool) bool {
	f.order = slices.DeleteFunc(f.order, func(c *claim) bool {
		if f.claims[c.partition] == c && c.ctx.Err() != nil {
			f.drop(c)
		}
		return f.claims[c.partition] != c
	})
	r := f.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range f.arrived {
		if c.ctx.Err() == nil {
			f.claims[c.partition], f.order, f.epoch = c, append(f.order, c), 0
			f.wait = minFetchWait
		}
	}
	f.arrived = nil
	f.maxBytes = int32(min(max(fetchBudget/len(r.fetchers), minFetchBytes), maxFetchBytes))
	if len(f.claims) == 0 && !busy {
		delete(r.fetchers, f.address)
		return false
	}
	return true
}

func (f *fetcher) drop(c *claim) {
	delete(f.claims, c.partition)
	f.epoch = 0
}

func (f *fetcher) giveUp(c *claim, failed *setbacks, err error) {
	f.drop(c)
	failed.add(c, err)
}

func (f *fetcher) disconnect() {
	if f.link != nil {
		f.link.close()
		f.link = nil
	}
}

// request sends the next fetch. It returns nil if there is nothing to fetch.
func (f *fetcher) request(failed *setbacks) (request *kmsg.FetchRequest, err error) {
	if f.epoch == 0 {
		if err := f.seek(failed); err != nil || len(f.claims) == 0 {
			return nil, err
		}
		f.moved = append(f.moved[:0], f.order...)
	}
	request = kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.IsolationLevel = -1, f.reader.isolation()
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, f.maxBytes, int32(f.wait.Milliseconds())
	f.wait = min(2*f.wait, maxFetchWait)
	request.SessionID, request.SessionEpoch = f.session, f.epoch
	for _, c := range f.moved {
		if f.claims[c.partition] != c {
			continue
		}
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != c.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: c.topic})
		}
		wanted, topic := kmsg.NewFetchRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset, wanted.PartitionMaxBytes = c.index, c.epoch, c.next, f.maxBytes
		topic.Partitions = append(topic.Partitions, wanted)
	}
	f.moved = f.moved[:0]

	ctx, cancel := context.WithTimeout(f.reader.ctx, requestTimeout)
	defer cancel()
	if f.link == nil {
		if f.link, err = f.reader.connector.openLink(ctx, f.address); err != nil {
			return nil, err
		}
	}
	return request, f.link.send(ctx, request)
}

// seek finds the offsets of the claims that have none, or one that is gone.
func (f *fetcher) seek(failed *setbacks) error {
	r := f.reader
	for {
		timestamps := map[partition]int64{}
		for p, c := range f.claims {
			if c.seeking {
				timestamps[p] = c.seek
			}
		}
		if len(timestamps) == 0 {
			return nil
		}
		offsets, err := r.cluster.listOffsets(r.ctx, f.address, r.isolation(), timestamps)
		if err != nil {
			return err
		}
		for p := range timestamps {
			switch c, found := f.claims[p], offsets[p]; {
			case found.err != nil:
				f.giveUp(c, failed, explainPartition(p, "topics", found.err))
			case found.offset >= 0:
				f.resume(c, found.offset)
			case c.seek >= 0:
				c.seek = latest
			default:
				f.giveUp(c, failed, explainPartition(p, "topics", errNoAnswer))
			}
		}
	}
}

// resume moves a claim to an offset, which is committed in its turn: a restart
// must not look for the latest record afresh.
func (f *fetcher) resume(c *claim, offset int64) {
	if r := f.reader; c.next >= 0 && c.next != offset {
		why := "the offset has aged out of retention, and the records in between are lost"
		if c.next > offset {
			why = "the offset is past the end of the partition, which has been cut short or made anew"
		}
		r.env.Log.Error(why+": resuming at the earliest record", "topic", c.topic, "partition", c.index, "offset", c.next, "earliest", offset)
		r.resets.Inc()
	}
	c.next, c.seeking = offset, false
	// It fails only if the claim has been revoked.
	_ = c.tracker.Send(c.ctx, f.reader.out, &engine.Batch{More: true}, offset)
}

// receive reads a reply, and moves each claim past the records that it holds.
// behind reports whether the broker has more.
func (f *fetcher) receive(request *kmsg.FetchRequest, hauls []haul, failed *setbacks) (_ []haul, behind bool, err error) {
	ctx, cancel := context.WithTimeout(f.reader.ctx, requestTimeout)
	defer cancel()
	received, err := f.link.receive(ctx, request)
	if err != nil {
		return hauls, false, err
	}
	reply := received.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
		if f.session = 0; f.epoch == 0 {
			return hauls, false, err
		}
		f.epoch = 0
		return hauls, false, nil
	}
	if f.epoch = 0; reply.SessionID != 0 {
		f.session, f.epoch = reply.SessionID, max(request.SessionEpoch+1, 1)
	}
	for _, topic := range reply.Topics {
		for i := range topic.Partitions {
			part := &topic.Partitions[i]
			c := f.claims[partition{topic.Topic, part.Partition}]
			if c == nil {
				continue
			}
			h, err := f.take(c, part)
			if err != nil {
				f.giveUp(c, failed, explainPartition(c.partition, "topics", err))
				continue
			}
			if h.to > h.from {
				hauls, f.moved = append(hauls, h), append(f.moved, c)
			}
			behind = behind || c.next < f.readableEnd(part)
		}
	}
	if f.epoch == 0 {
		// In a session the broker does this itself.
		f.order = append(slices.DeleteFunc(f.order, func(c *claim) bool { return slices.Contains(f.moved, c) }), f.moved...)
	}
	return hauls, behind, nil
}

func (f *fetcher) take(c *claim, part *kmsg.FetchResponseTopicPartition) (haul, error) {
	if err := kerr.ErrorForCode(part.ErrorCode); err != nil {
		if isAny(err, kerr.OffsetOutOfRange) {
			c.seek, c.seeking = earliest, true
		}
		return haul{}, err
	}
	c.end.Store(part.HighWatermark)
	batches, next, err := wholeBatches(part.RecordBatches, c.next)
	if err != nil {
		return haul{}, err
	}
	if c.failures > 0 {
		c.failures = 0
		f.reader.faults.set(c, nil)
	}
	h := haul{claim: c, from: c.next, to: next, batches: batches, aborted: part.AbortedTransactions}
	c.next = next
	return h, nil
}

func (f *fetcher) readableEnd(part *kmsg.FetchResponseTopicPartition) int64 {
	if f.reader.isolation() == 1 && part.LastStableOffset >= 0 {
		return part.LastStableOffset
	}
	return part.HighWatermark
}

func (f *fetcher) deliver(hauls []haul, behind bool) {
	out := f.reader.out
	f.delivering.Store(true)
	for _, h := range hauls {
		// It fails only if the claim has been revoked.
		_ = f.unpacker.unpack(h, func(batch *engine.Batch, next int64) error {
			batch.More, f.unflushed = true, true
			return h.claim.tracker.Send(h.claim.ctx, out, batch, next)
		})
	}
	f.delivering.Store(false)
	if f.unflushed && !behind {
		out.Flush()
		f.unflushed = false
	}
}
