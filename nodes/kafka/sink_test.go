package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/e2e/pipetest"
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

var produce = []kmsg.Key{kmsg.Produce}

func TestTheSinkWaitsForAllReplicas(t *testing.T) {
	b, acks := newBroker(t, 1), make(chan int16, 1)
	b.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.DropControl()
		acks <- request.(*kmsg.ProduceRequest).Acks
		return nil, nil, false
	})
	b.rig().Run(writing("topic: t"), "1")
	same(t, "acks", <-acks, int16(-1))
}

func TestATopicIsCopiedWhole(t *testing.T) {
	b := newBroker(t, 1, kfake.SeedTopics(1, "copy"))
	headers := []kgo.RecordHeader{{Key: "a", Value: []byte{0xff}}, {Key: "a", Value: []byte{}}, {Key: "b"}}
	b.produce(
		&kgo.Record{Key: []byte{0xfe, 0}, Value: []byte{0xff, '\n'}, Headers: headers, Timestamp: time.UnixMilli(1700000000123)},
		&kgo.Record{Key: []byte("tombstone"), Timestamp: time.UnixMilli(5)},
		&kgo.Record{Key: []byte{}, Value: []byte{}},
		&kgo.Record{Value: []byte("no key")},
	)
	r := b.rig().Start(reading("topics: t, format: bytes", `kafka, brokers: "${BROKERS}", topic: copy, format: bytes, headers: "{{ $meta.headers }}"`))
	pipetest.Eventually(t, "the copy", func() bool { return r.Node("out").Stats.Out.Get() == 4 })
	content := func(topic string) (all [][]any) {
		for _, r := range b.stored(topic) {
			all = append(all, []any{r.Key, r.Value, r.Headers, r.Timestamp})
		}
		return all
	}
	same(t, "records", content("copy"), content("t"))
}

func TestHeadersFromTemplates(t *testing.T) {
	for _, headers := range []string{`{n: "{{ n }}", s: "{{ s }}", none: "{{ none }}"}`, `"{{ $event }}"`} {
		t.Run(headers, func(t *testing.T) {
			b := newBroker(t, 1)
			b.rig().Run(writing("topic: t, headers: "+headers), `{"n":1,"s":"é\n","none":null}`)
			same(t, "headers", b.stored("t")[0].Headers, []kgo.RecordHeader{{Key: "n", Value: []byte("1")}, {Key: "s", Value: []byte("é\n")}})
		})
	}
}

func TestFaultsNeitherRepeatNorReorderRecords(t *testing.T) {
	// The first two are answered after the batch has been stored. Four in a row
	// outlast one Send.
	for _, fault := range []*kerr.Error{kerr.RequestTimedOut, kerr.NotEnoughReplicasAfterAppend, kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.UnknownProducerID} {
		for _, key := range []string{"", `key: "{{ $event % 10 }}"`} {
			t.Run(fault.Message+key, func(t *testing.T) {
				b := newBroker(t, 3, kfake.NumBrokers(2))
				selected := kfake.Fault{Keys: produce, Err: fault, Count: 4}
				if key != "" {
					selected.Partitions = []int32{1}
				}
				faults := b.Fault(selected)
				b.dropNext(kmsg.Produce)
				r := b.rig().Start(writing("topic: t, batch: {max_events: 50}, " + key))
				r.Send(numbers(0, 300)...)
				must(t, faults.Wait(t.Context(), 4))
				b.ShufflePartitionLeaders()
				r.Finish()
				byPartition := map[int32][]string{}
				for _, r := range b.stored("t") {
					byPartition[r.Partition] = append(byPartition[r.Partition], string(r.Value))
				}
				for _, lines := range byPartition {
					same(t, "order", lines, sorted(lines))
				}
				same(t, "values", sorted(values(b.stored("t"))), numbers(0, 300))
			})
		}
	}
}

func TestABatchThatWasGivenUpDoesNotHideTheNext(t *testing.T) {
	b := newBroker(t, 1)
	faults := b.Fault(kfake.Fault{Keys: produce, Err: kerr.RequestTimedOut, Count: -1})
	r := b.rig().Start(writing("topic: t, retry: {max_attempts: 1}"))
	r.Send("0")
	pipetest.Eventually(t, "the rejection", func() bool { return len(r.Rejected()) == 1 })
	faults.Remove()
	r.Send("1")
	r.Finish()
	same(t, "values", values(b.stored("t")), numbers(0, 2))
}

func TestConcurrentRequestsStoreEachRecordOnce(t *testing.T) {
	b := newBroker(t, 2)
	b.Fault(kfake.Fault{Keys: produce, Err: kerr.RequestTimedOut, Count: 14})
	b.rig().Run(writing(`topic: t, key: "{{ $event }}", concurrency: 4, batch: {max_events: 20}`), numbers(0, 1000)...)
	same(t, "values", sorted(values(b.stored("t"))), numbers(0, 1000))
}

func TestKeylessRecordsLeaveAnUnavailablePartition(t *testing.T) {
	b := newBroker(t, 3)
	faults := b.Fault(kfake.Fault{Keys: produce, Partitions: []int32{1}, Err: kerr.NotLeaderForPartition, Count: -1})
	b.rig().Run(writing("topic: t, batch: {max_events: 10}"), numbers(0, 60)...)
	same(t, "values", sorted(values(b.stored("t"))), numbers(0, 60))
	if faults.Hits() == 0 || b.PartitionInfo("t", 0).HighWatermark == 0 || b.PartitionInfo("t", 2).HighWatermark == 0 {
		t.Error("the records were not spread over the partitions")
	}
}

func TestAnOversizedRecordIsRejectedAlone(t *testing.T) {
	b := newBroker(t, 1)
	must(t, b.CreateTopic("small", 2, map[string]string{"max.message.bytes": "1000"}))
	r := b.rig()
	r.Run(writing(`topic: small, key: "{{ $event }}"`), slices.Insert(numbers(0, 500), 200, `"`+strings.Repeat("x", 2000)+`"`)...)
	same(t, "values", sorted(values(b.stored("small"))), numbers(0, 500))
	same(t, "rejections", len(r.Rejected()), 1)
	contains(t, r.Rejected()[0].Error, "max.message.bytes of topic small")
}

func TestARefusedRecordIsFoundByHalving(t *testing.T) {
	b := newBroker(t, 1)
	b.Fault(kfake.Fault{Keys: produce, Err: kerr.InvalidRecord, Count: -1, When: func(request kmsg.Request) bool {
		return strings.Contains(string(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records), "culprit")
	}})
	r := b.rig()
	r.Run(writing("topic: t"), slices.Insert(numbers(0, 50), 17, `"culprit"`)...)
	same(t, "values", values(b.stored("t")), numbers(0, 50))
	same(t, "rejections", len(r.Rejected()), 1)
}

func TestABadTopicFromAnEventCostsOnlyThatEvent(t *testing.T) {
	b := newBroker(t, 1, kfake.SeedTopics(1, "forbidden"))
	b.Fault(kfake.Fault{Keys: produce, Topic: "forbidden", Err: kerr.TopicAuthorizationFailed, Count: -1})
	r := b.rig()
	r.Run(writing(`topic: "{{ to }}"`), `{"to":"a b"}`, `{"to":""}`, `{}`, `{"to":"unknown"}`, `{"to":"forbidden"}`, `{"to":"t"}`)
	same(t, "values", values(b.stored("t")), []string{`{"to":"t"}`})
	same(t, "rejections", len(r.Rejected()), 5)
	contains(t, fmt.Sprint(r.Rejected()), `"a b" is not a topic's name`, "it is nil", "topic unknown does not exist", "may not use topic forbidden")
}

func TestAMissingTopicFromTheFileHolds(t *testing.T) {
	b := newBroker(t, 1)
	r := b.rig().Start(writing(`topic: "{{ to ?? 'later' }}"`))
	r.Send("{}")
	awaitLog(t, r, "topic later does not exist")
	missing := r.Node("out").Fault.Since
	pipetest.Eventually(t, "the time for creating it to pass", func() bool {
		return time.Since(missing) > creationTime-creationWait/2
	})
	must(t, b.CreateTopic("later", 1, nil))
	r.Finish()
	same(t, "values", values(b.stored("later")), []string{"{}"})
}

func TestTheBrokerMayCreateATopic(t *testing.T) {
	b := newBroker(t, 1, kfake.AllowAutoTopicCreation())
	r := b.rig()
	r.Run(writing(`topic: "{{ $event }}"`), `"fresh"`)
	same(t, "values", values(b.stored("fresh")), []string{`"fresh"`})
	same(t, "log", r.Stderr.String(), "")
}

func TestATopicThatIsMadeAnewWithFewerPartitions(t *testing.T) {
	b := newBroker(t, 5)
	r := b.rig().Start(writing(`topic: t, key: "{{ $event }}"`))
	r.Send("-1")
	pipetest.Eventually(t, "the first record", func() bool { return r.Node("out").Stats.Out.Get() == 1 })
	must(t, b.DeleteTopic("t"))
	must(t, b.CreateTopic("t", 2, nil))
	r.Send(numbers(0, 50)...)
	r.Finish()
	same(t, "values", sorted(values(b.stored("t"))), numbers(0, 50))
}
