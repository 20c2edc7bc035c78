package kafka

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// abortFilter follows a partition's batches in order, and knows which of them
// belong to the aborted transactions that a broker listed.
type abortFilter struct {
	ahead    []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting map[int64]bool // by producer
}

func newAbortFilter(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) abortFilter {
	if len(aborted) == 0 {
		return abortFilter{}
	}
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return abortFilter{aborted, map[int64]bool{}}
}

// keeps reports whether a batch holds records for the pipeline.
func (f *abortFilter) keeps(b recordBatch) bool {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset <= b.lastOffset() {
		f.aborting[f.ahead[0].ProducerID], f.ahead = true, f.ahead[1:]
	}
	producer := b.int64At(producerAt)
	if b.attributes()&control != 0 {
		// A marker ends its producer's one open transaction.
		delete(f.aborting, producer)
		return false
	}
	return b.attributes()&transactional == 0 || !f.aborting[producer]
}
