package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/format"
)

// maxRecordBytes limits a record and a batch. A broker hangs up on a request of
// 100 MiB without saying why, so one would be tried for ever.
const maxRecordBytes = 64 << 20

// Sink writes records to topics. It waits for all replicas, and a batch that is
// sent again is stored once. A record's timestamp is `$meta.time`.
type Sink struct {
	Connection
	// Topic is the topic to write to. It may vary by event.
	Topic dsl.Template `yaml:"topic" required:"true"`
	// Key is the record's key, which chooses its partition as Java's producer does.
	// By default it is `$meta.key`. Records with no key are spread over the partitions.
	Key dsl.Template `yaml:"key"`
	// Headers is a map of the record's headers. "{{ $meta.headers }}" passes on those
	// that the event came with.
	Headers dsl.Template `yaml:"headers"`
	// Compression is the codec of the record batches.
	Compression string `yaml:"compression" enum:"none,gzip,snappy,lz4,zstd"`
	format.Output
	spec.Network
}

// SetDefaults implements dsl.Defaulter.
func (s *Sink) SetDefaults() { s.Compression, s.Concurrency = "none", 1 }

// Compile implements the node.
func (s *Sink) Compile(c *spec.Context) spec.Sink {
	connector, newFormat := s.Connector(c), s.Encoder(c)
	shape := recordShape{topic: c.Setting("topic", s.Topic, types.StringKind), key: c.Setting("key", s.Key), headers: compileHeaders(c, s.Headers)}
	fixed := fixedTopics(shape.topic)
	for _, topic := range fixed {
		if err := checkTopicName(topic); err != nil {
			c.Errorf(&s.Topic, "%v", err)
		}
	}
	if s.Batch.MaxBytes > maxRecordBytes {
		c.Errorf(&s.Batch.MaxBytes, "`max_bytes` can be at most %s, since a broker takes no larger request", dsl.Size(maxRecordBytes))
	}
	return spec.Sink{
		Delivery: s.Delivery(),
		NewEncoder: func(env *engine.Env) engine.Encoder {
			return &recordEncoder{recordShape: shape, format: newFormat(env), now: env.Now}
		},
		Open:  func(*engine.Env) (engine.Sink, error) { return newProducer(connector, codecs[s.Compression]), nil },
		Probe: func(ctx context.Context, _ *engine.Env) error { return probeSink(ctx, connector, fixed) },
	}
}

func fixedTopics(topic *exprs.Expr) []string {
	if value, fixed := topic.Constant(); fixed && !value.IsNil() {
		return []string{string(value.Text(nil))}
	}
	return []string{}
}

// probeSink creates no topic, so it reports one that the first record might create.
func probeSink(ctx context.Context, connector *Connector, names []string) error {
	cluster := newCluster(connector)
	defer cluster.close()
	topics, err := cluster.describe(ctx, names, false)
	for name, topic := range topics {
		if topic.err != nil && !isAny(topic.err, kerr.LeaderNotAvailable) {
			err = errors.Join(err, explainTopic(name, "topic", topic.err))
		}
	}
	return err
}
