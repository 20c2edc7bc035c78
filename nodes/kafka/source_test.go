package kafka

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

const sourceSettings = `type: kafka, brokers: "${BROKERS}", group: g, session_timeout: 2s, refresh_interval: 50ms`

// reading is a pipeline from a source with further settings to a sink.
func reading(source, sink string) string {
	return fmt.Sprintf("sources: {in: {%s, %s}}\nsinks: {out: {inputs: [in], type: %s}}", sourceSettings, source, sink)
}

// showing is a pipeline that prints a template for each event of topic t.
func showing(source, template string) string {
	return fmt.Sprintf(`
sources: {in: {%s, topics: t, %s}}
transforms: {show: {type: map, inputs: [in], steps: [{set: {$event: %s}}]}}
sinks: {out: {type: stdout, inputs: [show]}}`, sourceSettings, source, template)
}

func metricsOf(r *pipetest.Rig) string {
	var text bytes.Buffer
	r.Node("in").Stats.Set.WritePrometheus(&text)
	return text.String()
}

func awaitLag(t *testing.T, r *pipetest.Rig, index, lag int) {
	t.Helper()
	series := fmt.Sprintf(`dataflow_kafka_lag{pipeline="test",node="in",role="source",topic="t",partition="%d"} %d`+"\n", index, lag)
	pipetest.Eventually(t, series, func() bool { return strings.Contains(metricsOf(r), series) })
}

func TestCleanRestartRepeatsNothing(t *testing.T) {
	b := newBroker(t, 6, kfake.NumBrokers(3))
	b.produce(numbered(0, 3000, 6)...)
	r := b.rig().Start(reading("topics: t", "stdout"))
	awaitLines(t, r, 1)
	stop(t, r)
	b.produce(numbered(3000, 4000, 6)...)
	awaitLines(t, r.Start(reading("topics: t", "stdout")), 4000)
	stop(t, r)
	same(t, "events", sorted(r.Stdout.Lines()), numbers(0, 4000))
	same(t, "log", r.Stderr.String(), "")
}

func TestMetadataOfARecord(t *testing.T) {
	b := newBroker(t, 2)
	b.produce(&kgo.Record{
		Partition: 1, Key: []byte("k"), Value: []byte("{}"), Timestamp: time.UnixMilli(1700000000123),
		Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte{}}, {Key: "a", Value: []byte("2")}},
	})
	r := b.rig().Start(showing("", `"{{ $meta }}"`))
	contains(t, awaitLines(t, r, 1)[0], `"time":"2023-11-14T22:13:20.123Z"`, `"topic":"t","partition":1,"offset":0`,
		`"timestamp":"2023-11-14T22:13:20.123Z"`, `"key":"k"`, `"a":"2"`, `"b":""`)
}

func TestEveryCodecIsRead(t *testing.T) {
	b := newBroker(t, 1)
	for i, c := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		must(t, b.newClient(kgo.ProducerBatchCompression(c)).ProduceSync(t.Context(), numbered(i*5000, (i+1)*5000, 1)...).FirstErr())
	}
	same(t, "events", awaitLines(t, b.rig().Start(reading("topics: t", "stdout")), 20_000), numbers(0, 20_000))
}

func TestAnOffsetWaitsForEveryRecordBeforeIt(t *testing.T) {
	b := newBroker(t, 1)
	r := b.rig()
	refused := hold(r, "1")
	r.Start(reading("topics: t", "gate"))
	for i, value := range []string{"0", "1", "2", "not JSON", " "} {
		b.produce(&kgo.Record{Value: []byte(value)})
		pipetest.Eventually(t, "the record to be read", func() bool { return int(r.Node("in").Stats.In.Get()) == i+1 })
	}
	awaitLines(t, r, 2)
	pipetest.Eventually(t, "the refusal and the rejection", func() bool { return refused() && len(r.Rejected()) == 1 })
	awaitLag(t, r, 0, 4)
	_ = r.Kill()
	same(t, "offset", b.committed(0), 1)

	hold(r, "")
	same(t, "events", sorted(awaitLines(t, r.Start(reading("topics: t", "gate")), 4)), []string{"0", "1", "2", "2"})
	awaitLag(t, r, 0, 0)
}

func TestLagGrowsWhileTheFlowIsHeld(t *testing.T) {
	b := newBroker(t, 1)
	r := b.rig()
	refused := hold(r, "0")
	b.produce(numbered(0, 1, 1)...)
	r.Start(reading("topics: t", "gate, queue: {max_bytes: 1}"))
	pipetest.Eventually(t, "the refusal", refused)
	for i := 1; i < 5; i++ {
		b.produce(numbered(i, i+1, 1)...)
		awaitLag(t, r, 0, i+1)
	}
}

func TestTransactions(t *testing.T) {
	for isolation, want := range map[string][]string{"read_committed": {"0", "1", "4", "5"}, "read_uncommitted": numbers(0, 8)} {
		t.Run(isolation, func(t *testing.T) {
			b := newBroker(t, 1)
			writer := b.newClient(kgo.TransactionalID("x"))
			for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
				must(t, writer.BeginTransaction())
				must(t, writer.ProduceSync(t.Context(), numbered(2*i, 2*i+2, 1)...).FirstErr())
				must(t, writer.EndTransaction(t.Context(), end))
			}
			r := b.rig().Start(reading("topics: t, isolation: "+isolation, "stdout"))
			awaitLines(t, r, len(want))
			awaitLag(t, r, 0, 0)
			stop(t, r)
			same(t, "events", r.Stdout.Lines(), want)
			same(t, "offset past the last marker", b.committed(0), 12)
		})
	}
}

func TestCompactionGapsAndTombstones(t *testing.T) {
	b := newBroker(t, 1)
	must(t, b.CreateTopic("compacted", 1, map[string]string{"cleanup.policy": "compact"}))
	for i := range 10 {
		b.produce(&kgo.Record{Topic: "compacted", Key: fmt.Append(nil, i%3), Value: fmt.Append(nil, i)})
	}
	b.produce(&kgo.Record{Topic: "compacted", Key: []byte("gone")})
	b.Compact()
	r := b.rig().Start(reading("topics: compacted", "stdout"))
	awaitLines(t, r, 3)
	pipetest.Eventually(t, "no lag", func() bool { return strings.Contains(metricsOf(r), `partition="0"} 0`) })
	same(t, "events", r.Stdout.Lines(), numbers(7, 10))
}

func TestAnOffsetThatIsGoneResumesAtTheEarliest(t *testing.T) {
	for cause, committed := range map[string]int64{"aged out of retention": 2, "past the end": 500} {
		t.Run(cause, func(t *testing.T) {
			b := newBroker(t, 1)
			b.produce(numbered(0, 10, 1)...)
			b.commit(committed)
			must(t, b.DeleteRecords("t", 0, 6))
			r := b.rig().Start(reading("topics: t, start: latest", "stdout"))
			same(t, "events", awaitLines(t, r, 4), numbers(6, 10))
			same(t, "resets", r.Node("in").Stats.Counter("kafka_offset_resets_total").Get(), 1)
			stop(t, r)
			contains(t, r.Stderr.String(), "level=ERROR", cause, "earliest=6")
			same(t, "offset", b.committed(0), 10)
		})
	}
}

func TestStart(t *testing.T) {
	for start, first := range map[string]int{"earliest": 0, "latest": 4, "2024-01-03T00:00:00Z": 2, "2025-01-01T00:00:00Z": 4} {
		t.Run(start, func(t *testing.T) {
			b := newBroker(t, 1)
			for i, record := range numbered(0, 4, 1) {
				record.Timestamp = time.Date(2024, 1, 1+i, 0, 0, 0, 0, time.UTC)
				b.produce(record)
			}
			fetched := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
			r := b.rig().Start(reading("topics: t, start: "+start, "stdout"))
			must(t, fetched.Wait(t.Context(), 1))
			stop(t, r)
			// What is written between two runs is not skipped.
			b.produce(numbered(4, 6, 1)...)
			same(t, "events", awaitLines(t, r.Start(reading("topics: t, start: "+start, "stdout")), 6-first), numbers(first, 6))
		})
	}
}

func TestNewTopicsAndPartitionsAreReadWhole(t *testing.T) {
	b := newBroker(t, 1, kfake.SeedTopics(1, "not-t"))
	b.produce(&kgo.Record{Value: []byte("-1")}, &kgo.Record{Topic: "not-t", Value: []byte("-2")})
	r := b.rig().Start(reading("topics_regex: 't|t2', start: latest", "stdout"))
	pipetest.Eventually(t, "the start to be committed", func() bool { return b.committed(0) == 1 })
	must(t, b.CreateTopic("t2", 1, nil))
	b.produce(&kgo.Record{Topic: "t2", Value: []byte("0")}, &kgo.Record{Topic: "not-t", Value: []byte("-3")})
	awaitLines(t, r, 1)
	_, err := b.admin.CreatePartitions(t.Context(), 1, "t")
	must(t, err)
	must(t, b.newClient().ProduceSync(t.Context(), &kgo.Record{Partition: 1, Value: []byte("1")}).FirstErr())
	same(t, "events", awaitLines(t, r, 2), numbers(0, 2))
}

func TestAMissingTopicIsReportedOnceAndNeverCreated(t *testing.T) {
	b := newBroker(t, 1, kfake.AllowAutoTopicCreation())
	b.produce(numbered(0, 1, 1)...)
	r := b.rig().Start(reading("topics: [t, typo]", "stdout"))
	awaitLines(t, r, 1)
	must(t, b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: "typo", Observe: true, Count: -1}).Wait(t.Context(), 3))
	contains(t, r.Stderr.String(), "topic typo does not exist", "`topics`")
	same(t, "log lines", len(r.Stderr.Lines()), 1)

	must(t, b.CreateTopic("typo", 1, nil))
	b.produce(&kgo.Record{Topic: "typo", Value: []byte("1")})
	same(t, "events", awaitLines(t, r, 2), numbers(0, 2))
	awaitLog(t, r, "recovered")
}

func TestOrderSurvivesLeaderChangesAndFaults(t *testing.T) {
	b := newBroker(t, 4, kfake.NumBrokers(3))
	r := b.rig().Start(reading("topics: t", "stdout"))
	fetch := []kmsg.Key{kmsg.Fetch}
	for i, upset := range []func(){
		b.ShufflePartitionLeaders, b.ShufflePartitionLeaders, b.RehashCoordinators,
		func() { b.Fault(kfake.Fault{Keys: fetch, Err: kerr.KafkaStorageError, Partitions: []int32{1}}) },
		func() { b.Fault(kfake.Fault{Keys: fetch, Err: kerr.FetchSessionIDNotFound, TopLevel: true}) },
		func() { b.dropNext(kmsg.Fetch) },
		func() {},
	} {
		b.produce(numbered(i*100, (i+1)*100, 4)...)
		awaitLines(t, r, i*100+1)
		upset()
	}
	lines := awaitLines(t, r, 700)
	same(t, "events", sorted(lines), numbers(0, 700))
	last := []int{-1, -1, -1, -1}
	for _, line := range lines {
		n, _ := strconv.Atoi(line)
		if n < last[n%4] {
			t.Fatalf("%d came after %d", n, last[n%4])
		}
		last[n%4] = n
	}
}

func TestAnOlderBroker(t *testing.T) {
	b := newBroker(t, 2, kfake.MaxVersions(kversion.V1_0_0()))
	b.rig().Run(writing("topic: t"), numbers(0, 100)...)
	same(t, "events", awaitLines(t, b.rig().Start(reading("topics: t", "stdout")), 100), numbers(0, 100))
}

func TestADryRunLeavesNoTrace(t *testing.T) {
	b := newBroker(t, 2)
	b.produce(numbered(0, 6, 2)...)
	b.commit(1)
	traces := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup, kmsg.OffsetCommit}, Observe: true, Count: -1})
	r := b.rig()
	r.Host.DryRun = true
	awaitLines(t, r.Start(reading("topics: t", "stdout")), 5)
	stop(t, r)
	same(t, "events", sorted(r.Stdout.Lines()), numbers(1, 6))
	same(t, "joins and commits", traces.Hits(), 0)
}

func TestWrongSettings(t *testing.T) {
	t.Parallel()
	r := pipetest.New(t, Nodes)
	r.Vars["BROKERS"] = "localhost:9092"
	for pipeline, want := range map[string]string{
		reading("start: earliest", "stdout"):                                              "needs `topics` or `topics_regex`",
		reading("topics: a, topics_regex: b", "stdout"):                                   "not both",
		reading("topics: 'a,b'", "stdout"):                                                `"a,b" is not a topic's name`,
		reading("topics_regex: '('", "stdout"):                                            "missing closing )",
		reading("topics: a, start: yesterday", "stdout"):                                  "`yesterday` is not a place to start",
		reading("topics: a, instance_id: a b", "stdout"):                                  "`instance_id` takes",
		reading("topics: a, sasl: {mechanism: plain, username: u}", "stdout"):             "`plain` needs `sasl.password`",
		writing("topic: a, sasl: {mechanism: oauthbearer, username: u}"):                  "`username` has no effect with `oauthbearer`",
		writing("topic: a b"):                                                             "is not a topic's name",
		writing("topic: a, headers: text"):                                                "takes an object",
		writing("topic: a, batch: {max_bytes: 1GiB}"):                                     "at most 64MiB",
		"sources: {in: {type: kafka, sasl: {}}}\nsinks: {out: {type: kafka, inputs: in}}": "needs `topic`",
	} {
		contains(t, r.Problems(pipeline), want)
	}
}

func TestKeysAreDecoded(t *testing.T) {
	for settings, test := range map[string]struct{ key, template, want string }{
		"json":                              {`{"id":9007199254740993}`, "$meta.key.id", "9007199254740993"},
		"logfmt":                            {"id=a", "$meta.key", `{"id":"a"}`},
		"{format: avro, schemas: key.avsc}": {"\x54", "$meta.key.id + 1", "43"},
	} {
		t.Run(settings, func(t *testing.T) {
			b := newBroker(t, 1)
			b.produce(&kgo.Record{Key: []byte(`x="`), Value: []byte("1")}, &kgo.Record{Key: []byte(test.key), Value: []byte("2")})
			r := b.rig()
			must(t, os.WriteFile(filepath.Join(r.Dir, "key.avsc"), []byte(`{"type":"record","name":"Key","fields":[{"name":"id","type":"long"}]}`), 0o600))
			r.Start(showing("key_format: "+settings, `["{{ `+test.template+` }}", "{{ $event }}"]`))
			same(t, "events", awaitLines(t, r, 1), []string{"[" + test.want + ",2]"})
			stop(t, r)
			contains(t, fmt.Sprint(r.Rejected()), "the key does not fit `key_format`")
		})
	}
}

func TestAThousandPartitions(t *testing.T) {
	b := newBroker(t, 1000, kfake.NumBrokers(2))
	b.produce(numbered(0, 2000, 1000)...)
	r := b.rig().Start(strings.Replace(reading("topics: t", "stdout"), "50ms", "5s", 1))
	awaitLines(t, r, 2000)
	stop(t, r)
	same(t, "events", sorted(r.Stdout.Lines()), numbers(0, 2000))
	same(t, "the last offset", b.committed(999), 2)
	same(t, "lag series", strings.Count(metricsOf(r), "kafka_lag"), 0)
}
