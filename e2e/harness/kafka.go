package harness

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

// KafkaVersion is the release of Apache Kafka that the tests run.
const KafkaVersion = "4.4.0"

// KafkaClasspath holds the broker and its Java clients.
func KafkaClasspath(t testing.TB) string {
	return Classpath(t, "org.apache.kafka:kafka_2.13:"+KafkaVersion, "org.slf4j:slf4j-simple:1.7.36")
}

// Kafka is a broker. Tests talk to it with franz-go, a client that shares no
// code with the one under test.
type Kafka struct {
	// Address is the plaintext listener.
	Address string
	// Process is nil for a broker from the environment.
	Process *Process

	args []string
}

// SharedKafka is the broker at $DATAFLOW_E2E_KAFKA, or else one that all tests
// share. Use Unique names on it, and do not stop it.
var SharedKafka = Shared(func(t testing.TB) *Kafka {
	if address := os.Getenv("DATAFLOW_E2E_KAFKA"); address != "" {
		return &Kafka{Address: address}
	}
	return StartKafka(t, KafkaOptions{})
})

// KafkaOptions set up a broker of a test's own.
type KafkaOptions struct {
	// Address is the plaintext listener. By default it is a free one.
	Address string
	// Listeners adds listeners: addresses by security protocol, such as SASL_SSL.
	Listeners map[string]string
	// Properties add to server.properties, or replace its lines.
	Properties map[string]string
	// JVM holds further options for the broker's JVM.
	JVM []string
	// Format holds further arguments for formatting the storage, such as --add-scram.
	Format []string
}

// StartKafka starts a single node in KRaft mode.
func StartKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	if options.Address == "" {
		options.Address = FreeAddress(t)
	}
	dir, controller, listeners := t.TempDir(), FreeAddress(t), "PLAINTEXT://"+options.Address
	for protocol, address := range options.Listeners {
		listeners += "," + protocol + "://" + address
	}
	properties := map[string]string{
		"process.roles": "broker,controller", "node.id": "1", "log.dirs": dir + "/logs",
		"listeners": listeners + ",CONTROLLER://" + controller, "advertised.listeners": listeners,
		"controller.listener.names": "CONTROLLER", "controller.quorum.voters": "1@" + controller,
		"listener.security.protocol.map":   "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "1",
		"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1", "transaction.state.log.num.partitions": "1",
		"group.initial.rebalance.delay.ms": "0", "group.min.session.timeout.ms": "1000", "log.cleaner.dedupe.buffer.size": "4194304",
		"broker.heartbeat.interval.ms": "500",
	}
	maps.Copy(properties, options.Properties)
	var text strings.Builder
	for name, value := range properties {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	file := WriteFile(t, dir, "server.properties", text.String())
	RunJava(t, KafkaClasspath(t), append([]string{"kafka.tools.StorageTool", "format", "-t", "dataflowE2eClusterId0A", "-c", file}, options.Format...)...)

	k := &Kafka{Address: options.Address, args: append(options.JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "kafka.Kafka", file)}
	k.Start(t)
	return k
}

// Start starts a broker again after Stop or Process.Kill, with its data.
func (k *Kafka) Start(t testing.TB) {
	t.Helper()
	k.Process = Start(t, Java(KafkaClasspath(t), k.args...))
	k.Process.AwaitPort(t, k.Address)
	client := k.Client(t)
	defer client.Close()
	Eventually(t, "the broker to register", func() bool {
		brokers, err := kadm.NewClient(client).ListBrokers(context.Background())
		return err == nil && len(brokers) > 0
	})
}

// Stop shuts the broker down in order.
func (k *Kafka) Stop(t testing.TB) {
	t.Helper()
	k.Process.Signal(syscall.SIGTERM)
	k.Process.Wait(t)
}

// Client returns a client, which is closed when the test ends.
func (k *Kafka) Client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	defaults := []kgo.Opt{kgo.SeedBrokers(k.Address), kgo.MetadataMinAge(100 * time.Millisecond), kgo.ProducerBatchCompression(kgo.NoCompression())}
	client, err := kgo.NewClient(append(defaults, options...)...)
	Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// Topic creates a topic with a Unique name, and deletes it when the test ends.
// config holds names and values in turn.
func (k *Kafka) Topic(t testing.TB, partitions int, config ...string) string {
	t.Helper()
	settings := map[string]*string{}
	for i := 0; i < len(config); i += 2 {
		settings[config[i]] = &config[i+1]
	}
	topic, admin := Unique("topic"), kadm.NewClient(k.Client(t))
	_, err := admin.CreateTopic(context.Background(), int32(partitions), 1, settings, topic)
	Must(t, err)
	t.Cleanup(func() {
		if k.Process == nil || !k.Process.Exited() {
			_, _ = admin.DeleteTopic(context.Background(), topic) // only to free the disk
		}
	})
	// The controller answers before the broker has heard of the topic.
	Eventually(t, "the topic's leaders", func() bool {
		ends, err := admin.ListEndOffsets(context.Background(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions
	})
	return topic
}

// Produce writes count records, spread over the topic's partitions, and waits for them.
func (k *Kafka) Produce(t testing.TB, topic string, count int, value func(i int) []byte, options ...kgo.Opt) {
	t.Helper()
	client := k.Client(t, append([]kgo.Opt{kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.MaxBufferedRecords(20_000)}, options...)...)
	defer client.Close()
	produced := kgo.AbortingFirstErrPromise(client)
	for i := range count {
		client.Produce(context.Background(), &kgo.Record{Topic: topic, Value: value(i)}, produced.Promise())
	}
	Must(t, client.Flush(context.Background()))
	Must(t, produced.Err())
}

// Consume reads a topic from its start until it has at least count records.
func (k *Kafka) Consume(t testing.TB, topic string, count int) (records []*kgo.Record) {
	t.Helper()
	client := k.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), pipetest.Patience)
	defer cancel()
	for len(records) < count {
		if records = append(records, client.PollFetches(ctx).Records()...); ctx.Err() != nil {
			t.Fatalf("%s has %d records, want %d", topic, len(records), count)
		}
	}
	return records
}

// Lag returns how to read a group's lag on a topic: the offsets that it has not
// committed, or -1 if the broker cannot say just now.
func (k *Kafka) Lag(t testing.TB, group, topic string) func() int64 {
	admin := kadm.NewClient(k.Client(t))
	return func() (lag int64) {
		ends, err := admin.ListEndOffsets(context.Background(), topic)
		if err != nil || ends.Error() != nil {
			return -1
		}
		// A group that does not exist yet has committed nothing.
		committed, _ := admin.FetchOffsets(context.Background(), group)
		ends.Each(func(end kadm.ListedOffset) {
			at, _ := committed.Lookup(topic, end.Partition)
			lag += end.Offset - max(at.At, 0)
		})
		return lag
	}
}
