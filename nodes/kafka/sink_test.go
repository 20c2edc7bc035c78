package kafka

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// writing is a pipeline from standard input to a sink with further settings.
func writing(sink string) string {
	return fmt.Sprintf("sources: {in: {type: stdin}}\nsinks: {out: {type: kafka, inputs: [in], brokers: \"${BROKERS}\", %s}}", sink)
}

func TestKeysChoosePartitionsAsJavaDoes(t *testing.T) {
	for name := range codecs {
		t.Run(name, func(t *testing.T) {
			b := newBroker(t, 7, kfake.NumBrokers(3))
			b.rig().Run(writing(`topic: t, key: "k{{ $event }}", compression: `+name), numbers(0, 500)...)
			java, stored := kgo.StickyKeyPartitioner(nil).ForTopic("t"), b.stored("t")
			for _, r := range stored {
				same(t, "key", string(r.Key), "k"+string(r.Value))
				same(t, "partition", int(r.Partition), java.Partition(r, 7))
				same(t, "codec", codec(r.Attrs.CompressionType()), codecs[name])
			}
			same(t, "values", sorted(values(stored)), numbers(0, 500))
		})
	}
}
