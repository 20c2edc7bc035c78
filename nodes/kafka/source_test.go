package kafka

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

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
