//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
)

func kafkaNumber(i int) []byte { return strconv.AppendInt(nil, int64(i), 10) }

func kafkaNumbers(count int) (lines []string) {
	for i := range count {
		lines = append(lines, strconv.Itoa(i))
	}
	return lines
}

func kafkaValues(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, string(r.Value))
	}
	return lines
}

func kafkaSame(t *testing.T, got, want []string) {
	t.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("got %d lines, want %d:\n%.2000s", len(got), len(want), cmp.Diff(want, got))
	}
}

// kafkaRead prints a topic. settings holds at least `brokers`.
func kafkaRead(t *testing.T, topic, group, settings string) *harness.Process {
	return harness.Run(t, t.TempDir(), fmt.Sprintf(`
sources: {in: {type: kafka, topics: %s, group: %s, %s}}
sinks: {out: {type: stdout, inputs: [in]}}`, topic, group, settings))
}

// kafkaWrite sends a reader's lines to a sink. Its rejections are printed.
func kafkaWrite(t *testing.T, lines io.Reader, settings string) *harness.Process {
	dir := t.TempDir()
	command := exec.Command(harness.Binary(t), "run", "--data-dir", dir, harness.WriteFile(t, dir, "write.yaml", fmt.Sprintf(`
sources: {in: {type: stdin}}
sinks:
  out: {type: kafka, inputs: [in], %s}
  bad: {type: stdout, inputs: [out.rejected]}`, settings)))
	command.Stdin = lines
	return harness.Start(t, command)
}

func kafkaWriteAll(t *testing.T, lines []string, settings string) (rejections []string) {
	t.Helper()
	p := kafkaWrite(t, strings.NewReader(strings.Join(lines, "\n")), settings)
	if status := p.Wait(t); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	return p.Out.Lines()
}

func kafkaAwaitNoLag(t *testing.T, k *harness.Kafka, group, topic string) {
	t.Helper()
	lag := k.Lag(t, group, topic)
	harness.Eventually(t, "the lag to fall to zero", func() bool { return lag() == 0 })
}

func TestKafkaAgreesWithJava(t *testing.T) {
	k, group := harness.SharedKafka(t), harness.Unique("group")
	theirs, ours := k.Topic(t, 7), k.Topic(t, 7)
	for i, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		kafkaWriteAll(t, kafkaNumbers(500)[i*100:][:100], fmt.Sprintf(`brokers: %s, topic: %s, key: "clé-{{ $event }}", compression: %s`, k.Address, ours, codec))
	}
	readByJava := harness.RunJava(t, harness.KafkaClasspath(t), "-Dfile.encoding=UTF-8", "testdata/kafka/Peer.java", "exchange", k.Address, theirs, ours, "500")

	p := harness.Run(t, t.TempDir(), fmt.Sprintf(`
sources: {in: {type: kafka, brokers: %s, topics: %s, group: %s}}
transforms: {where: {type: map, inputs: [in], steps: [{set: {$event: ["{{ $event }}", "{{ $meta.partition }}"]}}]}}
sinks: {out: {type: stdout, inputs: [where]}}`, k.Address, theirs, group))
	// Every partition ends in aborted records and a marker.
	kafkaAwaitNoLag(t, k, group, theirs)
	p.Stop(t)
	kafkaSame(t, p.Out.Lines(), strings.Fields(readByJava))
}

func TestKafkaSharesAGroupWithJava(t *testing.T) {
	const prefix = "org.apache.kafka.clients.consumer."
	for name, assignors := range map[string]string{
		"defaults": prefix + "RangeAssignor," + prefix + "CooperativeStickyAssignor", "range": prefix + "RangeAssignor",
	} {
		t.Run(name, func(t *testing.T) {
			k, group := harness.SharedKafka(t), harness.Unique("group")
			topic := k.Topic(t, 4)
			k.Produce(t, topic, 100, kafkaNumber)
			java := harness.Start(t, harness.Java(harness.KafkaClasspath(t), "testdata/kafka/Peer.java", "member", k.Address, topic, group, assignors))
			kafkaAwaitNoLag(t, k, group, topic)

			p, admin := kafkaRead(t, topic, group, "brokers: "+k.Address), kadm.NewClient(k.Client(t))
			harness.Eventually(t, "both to have partitions", func() bool {
				groups, _ := admin.DescribeGroups(t.Context(), group)
				return groups[group].State == "Stable" && len(groups[group].Members) == 2 && len(groups.AssignedPartitions()[topic]) == 4
			})
			k.Produce(t, topic, 100, func(i int) []byte { return kafkaNumber(100 + i) })
			kafkaAwaitNoLag(t, k, group, topic)
			p.Stop(t)
			if kafkaSame(t, append(java.Out.Lines(), p.Out.Lines()...), kafkaNumbers(200)); len(p.Out.Lines()) != 50 {
				t.Errorf("read %d of the 100 records that were shared", len(p.Out.Lines()))
			}
		})
	}
}

func TestKafkaWaitsForAnOpenTransaction(t *testing.T) {
	k, group := harness.SharedKafka(t), harness.Unique("group")
	topic := k.Topic(t, 1)
	open := k.Client(t, kgo.TransactionalID(topic))
	harness.Must(t, open.BeginTransaction())
	harness.Must(t, open.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("-1")}).FirstErr())
	k.Produce(t, topic, 3, kafkaNumber)
	harness.Must(t, k.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("tombstone")}).FirstErr())

	committed := kafkaRead(t, topic, group, "brokers: "+k.Address)
	eager := kafkaRead(t, topic, harness.Unique("group"), "isolation: read_uncommitted, brokers: "+k.Address)
	harness.Eventually(t, "the uncommitted record", func() bool { return len(eager.Out.Lines()) == 4 })
	harness.Must(t, open.EndTransaction(t.Context(), kgo.TryAbort))
	kafkaAwaitNoLag(t, k, group, topic)
	committed.Stop(t)
	kafkaSame(t, committed.Out.Lines(), kafkaNumbers(3))
}

func TestKafkaOffsetAgedOut(t *testing.T) {
	k, group := harness.SharedKafka(t), harness.Unique("group")
	topic, admin, offsets := k.Topic(t, 1), kadm.NewClient(k.Client(t)), kadm.Offsets{}
	k.Produce(t, topic, 10, kafkaNumber)
	offsets.AddOffset(topic, 0, 2, -1)
	harness.Must(t, admin.CommitAllOffsets(t.Context(), group, offsets))
	offsets.AddOffset(topic, 0, 7, -1)
	_, err := admin.DeleteRecords(t.Context(), offsets)
	harness.Must(t, err)

	p := kafkaRead(t, topic, group, "start: latest, brokers: "+k.Address)
	p.AwaitLog(t, "aged out of retention")
	kafkaAwaitNoLag(t, k, group, topic)
	p.Stop(t)
	kafkaSame(t, p.Out.Lines(), kafkaNumbers(10)[7:])
}

func TestKafkaRefusedRecordsCostOnlyThemselves(t *testing.T) {
	k := harness.SharedKafka(t)
	topic := k.Topic(t, 2, "cleanup.policy", "compact", "max.message.bytes", "20000")
	var good []string
	for i := range 3000 {
		good = append(good, fmt.Sprintf(`{"id":%d}`, i))
	}
	// A compacted topic refuses a record with no key.
	lines := slices.Insert(slices.Clone(good), 1000, `{"id":-1,"large":"`+strings.Repeat("x", 30_000)+`"}`, `{"keyless":true}`)
	rejections := kafkaWriteAll(t, lines, fmt.Sprintf(`brokers: %s, topic: %s, key: "{{ id }}"`, k.Address, topic))
	if all := strings.Join(rejections, ""); len(rejections) != 2 || !strings.Contains(all, "max.message.bytes") || !strings.Contains(all, "without key") {
		t.Errorf("rejected %.300q", rejections)
	}
	kafkaSame(t, kafkaValues(k.Consume(t, topic, len(good))), good)
}

func TestKafkaCreatesATopicOnlyToWrite(t *testing.T) {
	k, topic := harness.SharedKafka(t), harness.Unique("topic")
	p := kafkaRead(t, topic, harness.Unique("group"), "brokers: "+k.Address)
	p.AwaitLog(t, "topic "+topic+" does not exist")
	kafkaWriteAll(t, []string{"1"}, fmt.Sprintf("brokers: %s, topic: %s", k.Address, topic))
	harness.Eventually(t, "the record", func() bool { return p.Out.String() == "1\n" })
}

func TestKafkaMemoryIsBounded(t *testing.T) {
	for name, test := range map[string]struct {
		partitions, records int
		codec               kgo.CompressionCodec
	}{
		"many partitions":  {200, 15_000, kgo.NoCompression()},
		"high compression": {2, 50_000, kgo.ZstdCompression()},
	} {
		t.Run(name, func(t *testing.T) {
			k, group := harness.SharedKafka(t), harness.Unique("group")
			topic, value := k.Topic(t, test.partitions), bytes.Repeat([]byte("x"), 10_000)
			k.Produce(t, topic, test.records, func(int) []byte { return value }, kgo.MaxBufferedRecords(5000),
				kgo.ProducerBatchCompression(test.codec), kgo.ProducerBatchMaxBytes(20<<20), kgo.ProducerLinger(50*time.Millisecond))
			p := harness.Run(t, t.TempDir(), fmt.Sprintf(`
sources: {in: {type: kafka, brokers: %s, topics: %s, group: %s, format: bytes}}
sinks: {out: {type: discard, inputs: [in]}}`, k.Address, topic, group))
			kafkaAwaitNoLag(t, k, group, topic)
			if peak := p.PeakMiB(t); peak > 100 {
				t.Errorf("reading %d MB took %.0f MiB", test.records/100, peak)
			} else {
				t.Logf("peak: %.0f MiB", peak)
			}
		})
	}
}
