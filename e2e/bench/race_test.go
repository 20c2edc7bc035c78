//go:build e2e && linux

// Package bench times the built binary against a floor and against other
// programs, on a real broker. docs/benchmarks.md has the method.
package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
)

var (
	rounds     = flag.Int("rounds", 3, "runs of each program; the median is reported")
	peerRounds = flag.Int("peer-rounds", 0, "runs of each peer, if fewer")
	percent    = flag.Int("percent", 100, "the share of each job's events to use, for a quick look")
	only       = flag.String("only", "", "run only the programs with these names, separated by |")
	profileTo  = flag.String("profile", "", "write a CPU profile of the first second of each run of dataflow to this folder")
)

var floorBinary = harness.Shared(func(t testing.TB) string { return harness.Build(t, "e2e/bench/floor") })

func TestMain(m *testing.M) {
	harness.Main(m)
	printTables()
	if *chartTo != "" {
		if err := writeChart(); err != nil {
			log.Fatal(err)
		}
	}
}

func Benchmark(b *testing.B) {
	for _, j := range jobs {
		b.Run(j.name, j.race)
	}
	b.Run("latency", latency)
	b.Run("idle", idle)
	b.Run("spill", spill)
	b.Run("gelf-udp", gelfUDP)
}

// input is a job's records, ready to be read again and again.
type input struct {
	job
	kafka *harness.Kafka
	topic string
	file  string
	want  tally
}

func (j job) prepare(b *testing.B) *input {
	in, random := &input{job: j, kafka: harness.SharedKafka(b)}, rand.New(rand.NewPCG(1, 2))
	next := func(i int) []byte {
		record := j.record(random, i)
		if j.survives(record) {
			in.want.add(record)
		}
		return record
	}
	if j.from == viaKafka {
		in.topic = in.kafka.Topic(b, cmp.Or(j.partitions, 6))
	}
	if j.from == viaKafka && j.convertTo == "" {
		in.kafka.Produce(b, in.topic, j.events, next, kgo.ProducerBatchCompression(j.codec), kgo.ProducerLinger(50*time.Millisecond))
		return in
	}
	in.file = filepath.Join(b.TempDir(), "input")
	file, err := os.Create(in.file)
	harness.Must(b, err)
	defer file.Close()
	buffered := bufio.NewWriter(file)
	for i := range j.events {
		_, _ = buffered.Write(append(next(i), '\n'))
	}
	harness.Must(b, buffered.Flush())
	if j.convertTo != "" && harness.Dataflow(b, in.env(), "run", "pipelines/convert.yaml").Wait(b) != 0 {
		b.Fatal("cannot convert the input")
	}
	return in
}

func (in *input) env() []string {
	return []string{"KAFKA_BROKERS=" + in.kafka.Address, "TOPIC=" + in.topic, "INPUT=" + in.file, "FORMAT=" + in.convertTo, "SCHEMA=" + in.schema}
}

// race lets the entrants take turns, so that a change in the machine's mood hits them all.
func (j job) race(b *testing.B) {
	entrants := slices.DeleteFunc(slices.Clone(j.entrants), func(e entrant) bool {
		if e.path(b) == "" {
			note("%s: %s did not run, since %s is not set", j.name, e.name, e.variable())
		}
		return e.path(b) == "" || *only != "" && !slices.Contains(strings.Split(*only, "|"), e.name)
	})
	j.events = j.events * *percent / 100
	in, runs := j.prepare(b), make([][]result, len(entrants))
	for round := range *rounds {
		for i, e := range entrants {
			if !e.isPeer() || round < cmp.Or(*peerRounds, *rounds) {
				runs[i] = append(runs[i], in.run(b, e))
			}
		}
	}
	for _, own := range runs {
		slices.SortFunc(own, func(a, b result) int { return cmp.Compare(a.perCPUSecond, b.perCPUSecond) })
		median := own[len(own)/2]
		for _, r := range own {
			median.peakMiB = max(median.peakMiB, r.peakMiB)
		}
		results = append(results, median)
	}
}

// run has one program do the job once, and checks what arrived.
func (in *input) run(b *testing.B, e entrant) result {
	server, group, listen := startReceiver(b, e.secure, e.ackDelay), harness.Unique("group"), harness.FreeAddress(b)
	defer server.Close()
	output, port := filepath.Join(b.TempDir(), "output"), func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	defer os.Remove(output)
	env := append(in.env(), "GROUP="+group, "URL="+server.URL, "PORT="+port(server.URL), "LISTEN_PORT="+port(listen),
		"OUTPUT="+output, "OUTPUT_DIR="+filepath.Dir(output),
		"KAFKA_TOPIC="+in.topic, "KAFKA_GROUP="+group, "HONEYCOMB_URL="+server.URL, "HONEYCOMB_API_KEY=bench-key")

	got, want := &server.tally, in.want.count.Load()
	var p *harness.Process
	done, collect := func() bool { return got.count.Load() >= want }, func() {}
	switch lag := in.kafka.Lag(b, group, in.topic); {
	case e.unchecked:
		done = func() bool { return quietSince(server, time.Second) }
	case in.to == viaKafka:
		// A record that carries its event's old timestamp would soon expire.
		topic := in.kafka.Topic(b, 6, "retention.ms", "-1")
		env = append(env, "OUTPUT_TOPIC="+topic)
		written := in.kafka.Lag(b, "nobody", topic)
		done = func() bool { return written() >= int64(want) }
		collect = func() {
			for _, record := range in.kafka.Consume(b, topic, int(want)) {
				got.add(record.Value)
			}
		}
	case in.to == viaFile:
		done = tallyFile(output, got, want)
	case in.to == viaSampledHTTP:
		done = func() bool { return lag() == 0 }
	case in.to == nowhere:
		done = func() bool { return p.Exited() }
	}

	p = e.start(b, env)
	start, deadline := time.Now(), time.Now().Add(5*time.Minute)
	if in.from == viaTCP {
		p.AwaitPort(b, listen)
		go sendFile(listen, in.file)
	}
	r := result{job: in.name, entrant: e}
	var startupCPU time.Duration
	for exited := false; !done(); time.Sleep(20 * time.Millisecond) {
		if exited || time.Now().After(deadline) {
			b.Fatalf("%s delivered %d of %d events:\n%s%s", e.name, got.count.Load(), want, p.Log.String(), p.Out.String())
		}
		// A JVM takes seconds to start, which a worker that runs for weeks never notices.
		if e.program == connector && got.count.Load() == 0 {
			start, startupCPU = time.Now(), p.CPUSoFar(b)
		}
		exited, r.peakMiB = p.Exited(), max(r.peakMiB, p.PeakMiB(b))
	}
	end := time.Now()
	if e.unchecked {
		end = end.Add(-time.Second)
	}
	r.peakMiB = max(r.peakMiB, p.PeakMiB(b))
	p.Kill()
	r.perCPUSecond, r.perSecond = float64(in.events)/(p.CPU()-startupCPU).Seconds(), float64(in.events)/end.Sub(start).Seconds()

	switch collect(); {
	case e.unchecked:
	case in.to == nowhere:
		if !strings.Contains(p.Log.String(), fmt.Sprint(want, " delivered")) {
			b.Fatalf("want %d delivered:\n%s", want, p.Log.String())
		}
	case in.to == viaSampledHTTP:
		if ratio := float64(server.weight.Load()) / float64(want); ratio < 0.98 || ratio > 1.02 || got.count.Load() > want/2 {
			b.Fatalf("%d events were kept, whose weights add up to %.3f of the input", got.count.Load(), ratio)
		}
	case got.count.Load() != want || got.sum.Load() != in.want.sum.Load():
		b.Fatalf("%s delivered %d events, which are not the %d expected", e.name, got.count.Load(), want)
	case in.partitions == 1 && got.ranked.Load() != in.want.ranked.Load():
		b.Fatalf("%s changed the order", e.name)
	default:
		in.checkShape(b, e, *got.sample.Load())
	}
	return r
}

// checkShape makes sure that a program did the job's edits, which the tally cannot see.
func (j job) checkShape(b *testing.B, e entrant, sample string) {
	holds := func(text string) bool { return strings.Contains(sample, text) }
	if slices.ContainsFunc(j.lacks, holds) || slices.ContainsFunc(j.holds, func(text string) bool { return !holds(text) }) {
		b.Fatalf("%s must deliver events with %q and without %q, but sent:\n%s", e.name, j.holds, j.lacks, sample)
	}
	if testing.Verbose() {
		b.Logf("%s sent: %s", e.name, sample)
	}
}

// quietSince reports whether the server has had events, and then none for a while.
func quietSince(server *receiver, while time.Duration) bool {
	last := server.last.Load()
	return last != nil && time.Since(*last) > while
}

// tallyFile returns a function that adds a file's new lines to a tally.
func tallyFile(path string, got *tally, want uint64) (done func() bool) {
	var offset int64
	buffer := make([]byte, 4<<20)
	return func() bool {
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		for {
			n, _ := file.ReadAt(buffer, offset)
			whole := buffer[:bytes.LastIndexByte(buffer[:n], '\n')+1]
			if offset += int64(len(whole)); got.add(whole) == 0 {
				return got.count.Load() >= want
			}
		}
	}
}

// sendFile leaves errors to the check of what arrived.
func sendFile(address, path string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer conn.Close()
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.Copy(conn, file)
	}
}
