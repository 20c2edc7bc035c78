//go:build e2e && linux

package scale

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
)

// volume is about the bytes that each job reads.
const volume = 100_000_000

const (
	toHEC    = "type: splunk_hec, urls: '${URL}', token: any-token"
	toStdout = "type: stdout"
	edit     = "type: map, steps: [set: {env: prod}, remove: f1, rename: {f2: moved}]"
	pass     = "type: filter, when: 'true'"
)

var cases = []struct {
	name  string
	usual int
	job   func(b *testing.B, size int) job
}{
	{"partitions", 100, func(b *testing.B, partitions int) job { return fromKafka(b, partitions, 1, kgo.NoCompression()) }},
	{"compression", 10, func(b *testing.B, ratio int) job { return fromKafka(b, 6, ratio, kgo.ZstdCompression()) }},
	{"fields-edit", 1000, wide(edit, toHEC)},
	{"fields-merge", 1000, wide("type: map, steps: [set: {copy: '{{ $event }}'}, merge: '{{ copy }}', remove: copy]", toStdout)},
	{"fields-expr", 1000, wide("type: filter, when: 'len(keys($event)) > 0'", toStdout)},
	{"fields-logfmt", 1000, wide(pass, toStdout+", format: logfmt")},
	{"fields-hec", 1000, wide(pass, toHEC+", fields: '{{ $event }}'")},
	{"fields-influx", 1000, wide(pass, "type: influxdb, url: '${URL}', database: d, measurement: m, fields: '{{ $event }}'")},
	{"event-bytes", 100_000, large},
	{"destinations-http", 100, scattered("type: http, url: '${URL}/{{ to }}'")},
	{"destinations-file", 100, scattered("type: file, path: 'out/{{ to }}.log'")},
	{"destinations-file-tuned", 100, scattered("type: file, path: 'out/{{ to }}.log', max_open_files: 1000, queue: {max_bytes: 128MiB}")},
	{"pipelines", 50, pipelines},
}

func chain(source, transform, sink string) []string {
	return []string{fmt.Sprintf("sources: {in: {%s}}\ntransforms: {step: {inputs: in, %s}}\nsinks: {out: {inputs: step, %s}}", source, transform, sink)}
}

// fromKafka has records of 1 KB, of which one part in ratio is noise.
func fromKafka(b *testing.B, partitions, ratio int, codec kgo.CompressionCodec) job {
	const size = 1000
	kafka, noise := harness.SharedKafka(b), rand.NewChaCha8([32]byte{})
	topic := kafka.Topic(b, partitions)
	kafka.Produce(b, topic, volume/size, func(int) []byte {
		record := make([]byte, size)
		_, _ = noise.Read(record[:max(size/ratio-7, 1)]) // a record's own header packs into about 7 bytes
		return record
	}, kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(50*time.Millisecond))
	source := fmt.Sprintf("type: kafka, brokers: '%s', topics: %s, group: %s, format: bytes", kafka.Address, topic, harness.Unique("group"))
	return job{pipelines: chain(source, pass, "type: discard"), events: volume / size}
}

func repeated(line, transform, sink string) job {
	events := volume / len(line)
	return job{chain("type: stdin", transform, sink), bytes.Repeat([]byte(line+"\n"), events), events}
}

func wide(transform, sink string) func(*testing.B, int) job {
	return func(_ *testing.B, fields int) job {
		members := make([]string, fields)
		for i := range members {
			members[i] = fmt.Sprintf(`"f%d":"value %d"`, i, i)
		}
		return repeated("{"+strings.Join(members, ",")+"}", transform, sink)
	}
}

func large(_ *testing.B, size int) job {
	const sentence = `a \"quoted\" line\n`
	return repeated(`{"f1":1,"f2":2,"message":"`+strings.Repeat(sentence, size/len(sentence))+`"}`, edit, toHEC)
}

func scattered(sink string) func(*testing.B, int) job {
	return func(_ *testing.B, destinations int) job {
		const size = 250
		j := job{pipelines: chain("type: stdin", pass, sink), events: volume / size}
		for i := range j.events {
			j.input = fmt.Appendf(j.input, `{"to":"%04d","message":"%*s"}`+"\n", i%destinations, size-27, "")
		}
		return j
	}
}

// pipelines has one that reads standard input, which keeps the process alive.
func pipelines(_ *testing.B, count int) job {
	j := job{pipelines: chain("type: stdin", pass, "type: discard"), events: 250_000}
	for range count {
		j.pipelines = append(j.pipelines, chain(fmt.Sprint("type: generate, count: ", j.events/count), "type: map, steps: [set: {env: prod}]", toHEC)...)
	}
	return j
}
