//go:build e2e && linux

package faults

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

//go:embed pipeline.yaml
var pipeline string

// cluster is the servers, and two or three copies of dataflow between them.
type cluster struct {
	*testing.T
	*ledger
	random *rand.Rand

	kafka           *harness.Kafka
	influx          *harness.InfluxDB
	hec             *hectest.Server
	topic, rejects  string
	producer        *kgo.Client
	lag             func() int64
	copies          []*replica
	env             []string
	revision        int
	produced        int
	produceFailures atomic.Int64
	refusalsSent    atomic.Int64
}

// replica is one copy. Its Process is nil while it is out of the group.
type replica struct {
	*harness.Process
	dir, admin string
}

func newCluster(t *testing.T, events int, hecTimeout string) *cluster {
	c := &cluster{T: t, ledger: newLedger(*seed, events), random: rand.New(rand.NewPCG(*seed, 1))}
	c.kafka, c.influx = harness.StartKafka(t, harness.KafkaOptions{}), harness.StartInfluxDB(t)
	c.influx.Query(t, "", "CREATE DATABASE faults")
	c.hec = hectest.Start(t, hectest.Options{Ack: true, AckDelay: 200 * time.Millisecond, Indexes: []string{"main"}, OnEvent: func(e hectest.Event) { c.note(inSplunk, e.Body) }})
	c.topic, c.rejects = c.kafka.Topic(t, 8), c.kafka.Topic(t, 1)
	c.producer = c.kafka.Client(t, kgo.DefaultProduceTopic(c.topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.MaxBufferedRecords(1_000_000))
	c.lag = c.kafka.Lag(t, "faults", c.topic)
	c.env = []string{
		"BROKERS=" + c.kafka.Address, "TOPIC=" + c.topic, "REJECTED_TOPIC=" + c.rejects, "HEC_URL=" + c.hec.URL,
		"HEC_TOKEN=" + hectest.Token, "INFLUXDB_URL=" + c.influx.URL, "TIMEOUT=" + hecTimeout,
	}
	for range 3 {
		c.copies = append(c.copies, &replica{dir: t.TempDir(), admin: harness.FreeAddress(t)})
	}
	c.start(c.copies[0])
	c.start(c.copies[1])
	return c
}

func (c *cluster) write(r *replica) string {
	c.revision++
	return harness.WriteFile(c, r.dir, "pipeline.yaml", strings.ReplaceAll(pipeline, "REVISION", strconv.Itoa(c.revision)))
}

func (c *cluster) start(r *replica) {
	r.Process = harness.Dataflow(c.T, c.env, "run", c.write(r), "--data-dir", filepath.Join(r.dir, "data"), "--admin", r.admin, "--drain-timeout", "50s")
	r.AwaitPort(c, r.admin)
}

func (c *cluster) running() (running []*replica) {
	for _, r := range c.copies {
		if r.Process != nil {
			running = append(running, r)
		}
	}
	return running
}

// produce hands the producer further events, and does not wait for them.
func (c *cluster) produce(count int) {
	for range count {
		c.producer.Produce(context.Background(), &kgo.Record{Value: c.record(c.produced)}, func(_ *kgo.Record, err error) {
			if err != nil {
				c.produceFailures.Add(1)
			}
		})
		c.produced++
	}
}

// settle waits until everything that has been produced is committed.
func (c *cluster) settle() {
	c.Helper()
	if harness.Must(c, c.producer.Flush(context.Background())); c.produceFailures.Load() > 0 {
		c.Fatal("the producer failed")
	}
	// It may take long, but it must keep moving.
	for lag := int64(1 << 62); lag > 0; {
		harness.Eventually(c, "the lag to fall", func() bool {
			now := c.lag()
			defer func() { lag = min(lag, now&(1<<62-1)) }()
			return now >= 0 && now < lag
		})
	}
}

func (r *replica) call(t *testing.T, method, path string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+r.admin+path, nil)
	harness.Must(t, err)
	reply, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	harness.Must(t, err)
	return reply.StatusCode, string(text)
}

var eventCounter = regexp.MustCompile(`(?m)^dataflow_events_(in|out|filtered|sampled_out|rejected|dropped)_total\{.*node="([^"]+)".*\} (\d+)$`)

var emptySpill = regexp.MustCompile(`(?m)^dataflow_spill_bytes\{.*\} 0$`)

// countersAddUp reports whether each node has passed on or ended all that came in, also before a restart.
func (c *cluster) countersAddUp(r *replica) bool {
	_, metrics := r.call(c.T, http.MethodGet, "/metrics")
	pending := map[string]int{}
	for _, match := range eventCounter.FindAllStringSubmatch(metrics, -1) {
		n, _ := strconv.Atoi(match[3])
		if match[1] != "in" {
			n = -n
		}
		pending[match[2]] += n
	}
	for _, n := range pending {
		if n != 0 {
			return false
		}
	}
	return len(pending) > 0 && emptySpill.MatchString(metrics)
}

// audit stops the copies, gathers what they delivered, and checks it against the ledger.
func (c *cluster) audit() balance {
	c.settle()
	if len(c.running()) < len(c.copies) {
		joinOrLeave(c, nil) // it may have left with events in its spill
	}
	for _, r := range c.running() {
		harness.Eventually(c, "the counters to add up", func() bool { return c.countersAddUp(r) })
	}
	for _, r := range c.running() {
		r.Stop(c)
	}
	noteRejection := func(where fate, line []byte) {
		var record engine.Record
		harness.Must(c, json.Unmarshal(line, &record))
		c.note(where, []byte(record.Payload))
	}
	for _, r := range c.copies {
		content, _ := os.ReadFile(filepath.Join(r.dir, "audit.ndjson"))
		for line := range bytes.Lines(content) {
			c.note(inFile, bytes.TrimSuffix(line, []byte("\n")))
		}
		content, _ = os.ReadFile(filepath.Join(r.dir, "data", "faults", "rejected.ndjson"))
		for line := range bytes.Lines(content) {
			noteRejection(rejectedAtSource, line)
		}
	}
	for _, record := range c.kafka.Consume(c, c.rejects, int(c.kafka.Lag(c, "nobody", c.rejects)())) {
		noteRejection(rejectedAtSplunk, record.Value)
	}
	for _, row := range c.influx.Query(c, "faults", "SELECT record FROM events") {
		c.note(inInfluxDB, []byte(row["record"]))
	}

	b := c.balance(c.produced)
	c.Logf("seed %d: of %d events, %d delivered, %d filtered, %d rejected, %d lost, %d invented or altered; %d came more than once",
		*seed, c.produced, b.delivered, b.filtered, b.rejected, len(b.lost), len(b.wrong), b.repeated)
	if len(b.lost)+len(b.wrong) > 0 {
		c.Error(fmt.Sprint("lost ", b.lost[:min(len(b.lost), 20)], ", wrong ", b.wrong[:min(len(b.wrong), 5)]))
	}
	if refusals := int(c.refusalsSent.Load()); b.blamed > refusals {
		c.Errorf("%d good events were rejected, after only %d refusals", b.blamed, refusals)
	}
	return b
}
