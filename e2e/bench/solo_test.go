//go:build e2e && linux

package bench

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
)

// quietStream starts the default Kafka-to-HEC pipeline on an empty topic, and
// returns how to time one event through it.
func quietStream(b *testing.B) (p *harness.Process, trip func() time.Duration) {
	kafka, server := harness.SharedKafka(b), startReceiver(b, false, 0)
	topic, producer := kafka.Topic(b, 6), kafka.Client(b, kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	p = dataflow("", "filter-hec-defaults").start(b, []string{"KAFKA_BROKERS=" + kafka.Address, "TOPIC=" + topic, "GROUP=" + harness.Unique("group"), "URL=" + server.URL})
	return p, func() time.Duration {
		start := time.Now()
		harness.Must(b, producer.ProduceSync(context.Background(), &kgo.Record{Topic: topic, Value: []byte(`{"trace_id":"1"}`)}).FirstErr())
		harness.Eventually(b, "the event", func() bool { last := server.last.Load(); return last != nil && last.After(start) })
		return server.last.Load().Sub(start)
	}
}

func latency(b *testing.B) {
	_, trip := quietStream(b)
	trips := make([]time.Duration, 510)
	for i := range trips {
		trips[i] = trip().Round(100 * time.Microsecond)
		time.Sleep(10 * time.Millisecond)
	}
	trips = slices.Sorted(slices.Values(trips[10:]))
	note("latency: from the producer through the broker to HEC, the median is %s and the 99th percentile %s", trips[250], trips[494])
}

func idle(b *testing.B) {
	const period = 20 * time.Second
	p, trip := quietStream(b)
	trip()
	before := p.CPUSoFar(b)
	time.Sleep(period)
	cpu := p.CPUSoFar(b) - before
	start := time.Now()
	harness.Output(b, harness.Binary(b), "run", "../../pipelines/quickstart.yaml", "--data-dir", b.TempDir())
	note("idle: %.0f MiB and %.2f%% of a core in a consumer group; the whole quickstart run takes %s",
		p.ResidentMiB(b), 100*cpu.Seconds()/period.Seconds(), time.Since(start).Round(time.Millisecond))
}

func spill(b *testing.B) {
	in := job{events: 1_500_000, record: logRecord, survives: all, from: viaFile}.prepare(b)
	server, dir := startReceiver(b, false, 0), b.TempDir()
	spilled := func() (megabytes float64) {
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				megabytes += float64(info.Size()) / 1e6
			}
			return nil
		})
		return megabytes
	}
	server.down.Store(true)
	start := time.Now()
	harness.Dataflow(b, append(in.env(), "URL="+server.URL), "run", "pipelines/spill.yaml", "--data-dir", dir)
	const goal = 600 // of about 680 MB
	harness.Eventually(b, "the spill", func() bool { return spilled() > goal })
	writing := goal / time.Since(start).Seconds()
	time.Sleep(2 * time.Second)
	total := spilled()
	server.down.Store(false)
	harness.Eventually(b, "the replay to start", func() bool { return server.count.Load() > 0 })
	start = time.Now()
	harness.Eventually(b, "the replay", func() bool { return server.count.Load() >= in.want.count.Load() })
	if server.sum.Load() != in.want.sum.Load() {
		b.Fatal("the wrong events arrived")
	}
	note("spill: written at %.0f MB/s, and replayed into HEC at %.0f MB/s", writing, total/time.Since(start).Seconds())
}

func gelfUDP(b *testing.B) {
	const perSecond, seconds = 50_000, 10
	var sent tally
	datagrams, random, zipper := make([][]byte, perSecond), rand.New(rand.NewPCG(1, 2)), gzip.NewWriter(nil)
	for i := range datagrams {
		var zipped bytes.Buffer
		zipper.Reset(&zipped)
		message := fmt.Appendf(nil, `{"version":"1.1","host":"web","level":6,"_container_name":"shop","short_message":%q}`, logRecord(random, i))
		_, _ = zipper.Write(message)
		harness.Must(b, zipper.Close())
		datagrams[i] = zipped.Bytes()
		sent.add(message)
	}
	server, listen := startReceiver(b, false, 0), harness.FreeAddress(b)
	p := dataflow("", "gelf").start(b, []string{"LISTEN=" + listen, "URL=" + server.URL})
	p.AwaitIdle(b)
	conn, err := net.Dial("udp", listen)
	harness.Must(b, err)
	defer conn.Close()
	start := time.Now()
	for i := range perSecond * seconds {
		if i%100 == 0 {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / perSecond)))
		}
		_, err := conn.Write(datagrams[i%perSecond])
		harness.Must(b, err)
	}
	rate := perSecond * seconds / time.Since(start).Seconds()
	if p.Stop(b); server.count.Load() == seconds*sent.count.Load() && server.sum.Load() != seconds*sent.sum.Load() {
		b.Fatal("the wrong events arrived")
	}
	note("gelf-udp: of %s gzip datagrams at %s a second, %d were lost, using %.0f%% of a core",
		thousands(perSecond*seconds), thousands(rate), int64(seconds*sent.count.Load())-int64(server.count.Load()), 100*p.CPU().Seconds()/seconds)
}
