package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/dataflow/dataflow/engine"
)

// readAlone reads every partition from where the group stands, without joining
// it or committing.
func (c *consumer) readAlone(ctx context.Context) {
	var claims sync.WaitGroup
	defer claims.Wait()
	reading := map[partition]bool{}
	c.subscription.follow(ctx, func(unchanged context.Context, topics partitionCounts) time.Duration {
		offsets, err := c.committedOffsets(unchanged, topics)
		if err != nil && unchanged.Err() != nil {
			return 0
		} else if c.faults.set(c, err); err != nil {
			return engine.Backoff(passingFailures)
		}
		for p, offset := range offsets {
			if !reading[p] {
				reading[p] = true
				claims.Go(func() { c.reader.read(ctx, p, offset, func(int64) {}) })
			}
		}
		return c.RefreshInterval
	})
}

// committedOffsets returns the group's offset in each partition, or -1.
func (s *source) committedOffsets(ctx context.Context, topics partitionCounts) (map[partition]int64, error) {
	client, err := s.connector.NewClient(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	coordinator, err := client.Coordinator(s.Group)
	if err != nil {
		return nil, s.explainGroup(err)
	}
	reply, err := coordinator.FetchOffset(sarama.NewOffsetFetchRequest(client.Config().Version, s.Group, nil))
	if err == nil && reply.Err != sarama.ErrNoError && reply.Err != sarama.ErrGroupIDNotFound {
		err = reply.Err
	}
	if err != nil {
		return nil, s.explainGroup(err)
	}
	offsets := map[partition]int64{}
	for topic, count := range topics {
		for index := range int32(count) {
			offsets[partition{topic, index}] = -1
			if block := reply.GetBlock(topic, index); block != nil {
				offsets[partition{topic, index}] = block.Offset
			}
		}
	}
	return offsets, nil
}
