//go:build e2e && linux

package bench

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// job is one piece of work, which several programs do in turn.
type job struct {
	name   string
	events int
	record recorder
	// survives says which records must arrive.
	survives func([]byte) bool
	// holds and lacks are text that a sample of the output must and must not have.
	holds, lacks []string
	from, to     medium
	// The rest is for input from Kafka. convertTo is a format that the records are
	// first written in, with a schema from the pipelines folder.
	partitions        int
	codec             kgo.CompressionCodec
	convertTo, schema string

	entrants []entrant
}

type medium int

const (
	viaKafka medium = iota
	viaHTTP
	viaFile
	viaTCP
	viaSampledHTTP // only a sample arrives, and its weights are checked
	nowhere
)

// entrant is a program with its configuration. The program is dataflow, the
// floor or one of the peers.
type entrant struct {
	name, program, config string
	env                   []string
	secure, watched       bool
	// unchecked is for the floor where it cannot do the job, and does its usual one on the same records.
	unchecked bool
	// doesLess is for a peer that skips part of the job. It is shown, but is not the best peer.
	doesLess bool
	ackDelay time.Duration
}

func dataflow(name, config string, env ...string) entrant {
	return entrant{name: name, program: "dataflow", config: "pipelines/" + config + ".yaml", env: env}
}

func peer(program, config string, env ...string) entrant {
	return entrant{name: program, program: program, config: "peers/" + config, env: env}
}

var (
	floor      = entrant{name: "floor", program: "floor"}
	linesFloor = entrant{name: "floor", program: "floor", config: "lines"}
	roughFloor = entrant{name: "floor", program: "floor", unchecked: true}
	filterHEC  = dataflow("dataflow", "filter-hec")
)

func varied(name string, events int, record recorder, partitions int, codec kgo.CompressionCodec) job {
	return job{name: name, events: events, record: record, survives: notDebug, to: viaHTTP, partitions: partitions, codec: codec, entrants: []entrant{floor, filterHEC}}
}

var jobs = []job{
	{name: "filter-hec", events: 2_000_000, record: logRecord, survives: notDebug, to: viaHTTP, holds: []string{`"user_agent":"`}, entrants: []entrant{
		floor, filterHEC,
		dataflow("dataflow, default settings", "filter-hec-defaults"),
		dataflow("dataflow, with a schema", "filter-hec-schema"),
		{name: "dataflow, scraped and watched", program: "dataflow", config: filterHEC.config, watched: true},
		{name: "dataflow, acks after 2 s", program: "dataflow", config: filterHEC.config, ackDelay: 2 * time.Second, env: []string{"QUEUE=512MiB"}},
		dataflow("dataflow, raw endpoint", "filter-hec", "ENDPOINT=raw"),
		dataflow("dataflow, gzip", "filter-hec", "COMPRESSION=gzip"),
		{name: "dataflow, TLS", program: "dataflow", config: filterHEC.config, secure: true, env: []string{"TLS=true"}},
		peer("fluent-bit", "fluent-bit-filter-hec.conf"), peer("bento", "bento-filter-hec.yaml"), peer("vector", "vector-filter-hec.yaml"), peer("otelcol", "otelcol-filter-hec.yaml"),
	}},
	{name: "edit-hec", events: 1_000_000, record: logRecord, survives: apiNotDebug, to: viaHTTP, holds: []string{`"route":"`, `"slow":`, `"sourcetype":"`}, lacks: []string{"user_agent", `"user":{"id"`}, entrants: []entrant{
		roughFloor, dataflow("dataflow", "edit-hec"),
		peer("fluent-bit", "fluent-bit-edit-hec.conf"), peer("bento", "bento-edit-hec.yaml"), peer("vector", "vector-edit-hec.yaml"),
	}},
	// The connector cannot filter, so here every event is sent.
	{name: "connect-hec", events: 4_000_000, record: logRecord, survives: all, to: viaHTTP, holds: []string{`"index":"main"`, `"time":`}, entrants: []entrant{
		{name: "dataflow", program: "dataflow", config: connectorFile, env: []string{"HEC_TOKEN=bench-token"}},
		{name: connector, program: connector, config: connectorFile},
	}},
	{name: "influx", events: 2_000_000, record: pointRecord, survives: all, to: viaHTTP, holds: []string{"cpu,cpu=cpu", "usage_idle="}, entrants: []entrant{
		linesFloor, dataflow("dataflow", "influx"), peer("telegraf", "telegraf-influx.conf"),
	}},
	{name: "avro-hec", events: 1_000_000, record: logRecord, survives: all, to: viaHTTP, convertTo: "avro", schema: "log.avsc", holds: []string{`"user_agent":"`}, entrants: []entrant{
		dataflow("dataflow", "decode-hec"), peer("bento", "bento-avro-hec.yaml"), peer("vector", "vector-avro-hec.yaml"),
	}},
	{name: "protobuf-hec", events: 1_000_000, record: logRecord, survives: all, to: viaHTTP, convertTo: "protobuf", schema: "log.proto", holds: []string{`"user_agent":"`}, entrants: []entrant{
		dataflow("dataflow", "decode-hec"),
	}},
	{name: "avro-influx", events: 1_000_000, record: measurementRecord, survives: all, to: viaHTTP, convertTo: "avro", schema: "measurement.avsc", holds: []string{"host=web-", "value="}, entrants: []entrant{
		roughFloor, dataflow("dataflow", "avro-influx"),
	}},
	{name: "honeykaf", events: 1_000_000, record: honeykafRecord, survives: all, to: viaSampledHTTP, entrants: []entrant{
		roughFloor, {name: "dataflow", program: "dataflow", config: "../../pipelines/honeykaf.yaml"},
	}},
	{name: "kafka-kafka", events: 1_000_000, record: logRecord, survives: notDebug, holds: []string{`"user_agent":"`}, lacks: []string{`"offset"`}, entrants: []entrant{
		dataflow("dataflow", "kafka-kafka"), peer("fluent-bit", "fluent-bit-kafka-kafka.conf"), peer("bento", "bento-kafka-kafka.yaml"), peer("vector", "vector-kafka-kafka.yaml"),
		{name: "fluent-bit, with no parsing", program: "fluent-bit", config: "peers/fluent-bit-kafka-kafka-raw.conf", doesLess: true},
	}},
	{name: "syslog-kafka", events: 1_000_000, record: syslogLine, survives: all, from: viaTCP, holds: []string{`"checkout"`, `"ID47"`}, entrants: []entrant{
		dataflow("dataflow", "syslog-kafka"), peer("fluent-bit", "fluent-bit-syslog-kafka.conf"), peer("bento", "bento-syslog-kafka.yaml"), peer("vector", "vector-syslog-kafka.yaml", "VECTOR_THREADS=1"),
		peer("telegraf", "telegraf-syslog-kafka.conf"),
	}},
	{name: "file-parse-file", events: 1_000_000, record: accessLine, survives: all, from: viaFile, to: viaFile, holds: []string{`"method":"GET"`, `"status":20`}, entrants: []entrant{
		dataflow("dataflow", "file-parse-file"), peer("fluent-bit", "fluent-bit-file-parse-file.conf"), peer("bento", "bento-file-parse-file.yaml"),
		// Its file sink hands each line to another thread, which costs least with one worker.
		peer("vector", "vector-file-parse-file.yaml", "VECTOR_THREADS=1"),
	}},
	{name: "file-discard", events: 2_000_000, record: logRecord, survives: notDebug, from: viaFile, to: nowhere, entrants: []entrant{
		dataflow("dataflow", "file-discard"),
	}},
	{name: "one-partition", events: 1_000_000, record: logRecord, survives: all, to: viaHTTP, partitions: 1, holds: []string{`"digest":"`, "/:id"}, entrants: []entrant{
		dataflow("dataflow, one core", "heavy", "GOMAXPROCS=1"), dataflow("dataflow, two cores", "heavy", "GOMAXPROCS=2"),
	}},
	varied("100-byte-events", 4_000_000, smallRecord, 0, kgo.NoCompression()),
	varied("20-KB-events", 40_000, largeRecord, 0, kgo.NoCompression()),
	varied("deep-json", 1_000_000, deepRecord, 0, kgo.NoCompression()),
	varied("escaped-json", 1_000_000, escapedRecord, 0, kgo.NoCompression()),
	varied("zstd-topic", 1_000_000, logRecord, 0, kgo.ZstdCompression()),
	varied("200-partitions", 1_000_000, logRecord, 200, kgo.NoCompression()),
}
