package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// journalFetchBytes is how much of a journal one Read asks for.
const journalFetchBytes = 1 << 20

// ErrJournalLost means that records which have been read are no longer there.
var ErrJournalLost = errors.New("it has been made anew, or has lost its end")

// Journal is a compacted topic of one partition, in which several processes keep
// shared state. It is for one goroutine at a time. It never repeats a write, so
// the offset that Append returns is the record's only one.
type Journal struct {
	cluster *cluster
	topic   string
	// leader is empty until it is looked up, and after any failure.
	leader string
}

// Entry is a record of a Journal. A nil Value deletes the key.
type Entry struct {
	Offset int64
	Key    string
	Value  []byte
}

// Page is what one Read found.
type Page struct {
	Entries []Entry
	// Next is the offset to read from next. It is End when there is no more.
	Next, End int64
}

// Journal returns a journal, which connects when it is first used.
func (c *Connector) Journal(topic string) (*Journal, error) {
	return &Journal{cluster: newCluster(c), topic: topic}, checkTopicName(topic)
}

// Close hangs up.
func (j *Journal) Close() { j.cluster.close() }

// onLeader makes a request of the partition's leader.
func (j *Journal) onLeader(ctx context.Context, request func(address string) error) error {
	if j.leader == "" {
		topics, err := j.cluster.describe(ctx, []string{j.topic}, false)
		if err != nil {
			return err
		}
		found, err := topics[j.topic].leader(0)
		if err != nil {
			return fmt.Errorf("topic %s: %w", j.topic, err)
		}
		j.leader = found.address
	}
	if err := request(j.leader); err != nil {
		j.leader = ""
		return fmt.Errorf("topic %s: %w", j.topic, err)
	}
	return nil
}

// Read returns entries from an offset on. If there are none, it waits that long for one.
func (j *Journal) Read(ctx context.Context, from int64, wait time.Duration) (page Page, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait+dialTimeout)
	defer cancel()
	err = j.onLeader(ctx, func(address string) error {
		if page, err = j.fetch(ctx, address, from, wait); !isAny(err, kerr.OffsetOutOfRange) {
			return err
		}
		only := partition{j.topic, 0}
		found, err := j.cluster.listOffsets(ctx, address, 0, map[partition]int64{only: earliest})
		if err = errors.Join(err, found[only].err); err != nil {
			return err
		} else if found[only].offset <= from {
			return ErrJournalLost
		}
		page, err = j.fetch(ctx, address, found[only].offset, wait)
		return err
	})
	return page, err
}

func (j *Journal) fetch(ctx context.Context, address string, from int64, wait time.Duration) (Page, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.FetchOffset, wanted.PartitionMaxBytes = from, journalFetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxWaitMillis = 1, int32(wait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: j.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	reply, err := ask[*kmsg.FetchResponse](ctx, j.cluster, address, request)
	if err != nil {
		return Page{}, err
	} else if len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 {
		return Page{}, errNoAnswer
	}
	answer := reply.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return Page{}, err
	}
	batches, next, err := wholeBatches(answer.RecordBatches, from)
	page := Page{Next: next, End: max(next, answer.HighWatermark)}
	for rest := recordBatch(batches); len(rest) > 0 && err == nil; rest = rest[rest.size():] {
		page.Entries, err = appendEntries(page.Entries, rest[:rest.size()], from)
	}
	return page, err
}

// appendEntries copies a batch's records, since the reply's bytes are used again.
func appendEntries(entries []Entry, b recordBatch, from int64) ([]Entry, error) {
	records := bytes.Clone(b[batchHeaderBytes:])
	if b.attributes()&control != 0 {
		return entries, nil
	}
	// A broker may compress what it was given plain.
	if codec := codec(b.attributes() & codecMask); codec != uncompressed && len(records) > 0 {
		stream, err := new(inflater).open(codec, records)
		if err == nil {
			records, err = io.ReadAll(io.LimitReader(stream, maxRecordBytes))
		}
		if err != nil {
			return nil, err
		}
	}
	for len(records) > 0 {
		var record kmsg.Record
		size, n := binary.Varint(records)
		if n <= 0 || size < 0 || size > int64(len(records)-n) || record.ReadFrom(records[:n+int(size)]) != nil {
			return nil, fmt.Errorf("offset %d: %w", b.firstOffset(), errMalformed)
		}
		if offset := b.firstOffset() + int64(record.OffsetDelta); offset >= from {
			entries = append(entries, Entry{offset, string(record.Key), record.Value})
		}
		records = records[n+int(size):]
	}
	return entries, nil
}

// Append writes a record, and waits for all replicas. After an error the record
// may be there or not.
func (j *Journal) Append(ctx context.Context, key string, value []byte) (offset int64, err error) {
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = allReplicas, int32(requestTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: j.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batchOf(key, value)}}}}
	err = j.onLeader(ctx, func(address string) error {
		reply, err := ask[*kmsg.ProduceResponse](ctx, j.cluster, address, request)
		if err != nil {
			return err
		} else if len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 {
			return errNoAnswer
		}
		answer := reply.Topics[0].Partitions[0]
		offset = answer.BaseOffset
		return kerr.ErrorForCode(answer.ErrorCode)
	})
	return offset, err
}

// batchOf is a batch of one record, from no particular producer.
func batchOf(key string, value []byte) recordBatch {
	record, now := kmsg.Record{Key: []byte(key), Value: value}, time.Now().UnixMilli()
	record.Length = int32(len(record.AppendTo(nil)) - 1) // a length of 0 takes one byte
	batch := kmsg.RecordBatch{
		Magic: batchMagic, PartitionLeaderEpoch: -1, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}
	batch.Length = int32(batchHeaderBytes - lengthCountsFrom + len(batch.Records))
	batch.CRC = int32(recordBatch(batch.AppendTo(nil)).checksum())
	return batch.AppendTo(nil)
}
