package kafka

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for timers, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "8")
	goleak.VerifyTestMain(m)
}

// broker is an in-process cluster, with a client that shares no code with the nodes.
type broker struct {
	*kfake.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// newBroker starts a cluster with the topic "t".
func newBroker(t *testing.T, partitions int32, options ...kfake.Opt) *broker {
	t.Parallel()
	defaults := []kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t"), kfake.GroupMinSessionTimeout(time.Millisecond)}
	cluster, err := kfake.NewCluster(append(defaults, options...)...)
	must(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{Cluster: cluster, t: t}
	b.client = b.newClient()
	b.admin = kadm.NewClient(b.client)
	return b
}

func (b *broker) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.ProducerLinger(0),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }), kgo.FetchMaxWait(50 * time.Millisecond),
	}, options...)...)
	must(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) rig() *pipetest.Rig {
	r := pipetest.New(b.t, Nodes, gateNodes)
	r.Vars["BROKERS"] = strings.Join(b.ListenAddrs(), ",")
	return r
}

func (b *broker) produce(records ...*kgo.Record) {
	b.t.Helper()
	must(b.t, b.client.ProduceSync(b.t.Context(), records...).FirstErr())
}

// numbered returns records whose values count from one number up to another,
// dealt out to some partitions.
func numbered(from, to int, partitions int32) (records []*kgo.Record) {
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Value: fmt.Append(nil, i), Partition: int32(i) % partitions})
	}
	return records
}

func numbers(from, to int) (lines []string) {
	for i := from; i < to; i++ {
		lines = append(lines, fmt.Sprint(i))
	}
	return lines
}

func sorted(lines []string) []string {
	return slices.SortedFunc(slices.Values(lines), func(a, b string) int {
		return strings.Compare(fmt.Sprintf("%12s", a), fmt.Sprintf("%12s", b))
	})
}

// committed returns group g's offset in a partition of topic t, or -1.
func (b *broker) committed(index int32) int64 {
	offsets, _ := b.admin.FetchOffsets(b.t.Context(), "g")
	if offset, ok := offsets.Lookup("t", index); ok {
		return offset.At
	}
	return -1
}

// commit sets group g's offset in the first partition of topic t.
func (b *broker) commit(offset int64) {
	offsets := kadm.Offsets{}
	offsets.AddOffset("t", 0, offset, -1)
	must(b.t, b.admin.CommitAllOffsets(b.t.Context(), "g", offsets))
}

// dropNext makes the broker hang up on the next request of a kind.
func (b *broker) dropNext(key kmsg.Key) {
	b.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("dropped"), true })
}

// stored returns all of a topic's records.
func (b *broker) stored(topic string) (records []*kgo.Record) {
	b.t.Helper()
	count := 0
	for _, p := range b.PartitionInfos(topic) {
		count += int(p.HighWatermark)
	}
	client := b.newClient(kgo.ConsumeTopics(topic))
	ctx, cancel := context.WithTimeout(b.t.Context(), pipetest.Patience)
	defer cancel()
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		must(b.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func values(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, string(r.Value))
	}
	return lines
}

func awaitLines(t *testing.T, r *pipetest.Rig, count int) []string {
	t.Helper()
	pipetest.Eventually(t, fmt.Sprint(count, " lines"), func() bool { return len(r.Stdout.Lines()) >= count })
	return r.Stdout.Lines()
}

func awaitLog(t *testing.T, r *pipetest.Rig, text string) {
	t.Helper()
	pipetest.Eventually(t, "the log to say "+text, func() bool { return strings.Contains(r.Stderr.String(), text) })
}

func stop(t *testing.T, rigs ...*pipetest.Rig) {
	t.Helper()
	for _, r := range rigs {
		must(t, r.Stop(pipetest.Patience))
	}
}
