//go:build e2e && splunkconnector

package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

var splunkWorker = harness.Shared(func(t testing.TB) *harness.Connect { return startSplunkWorker(t) })

// startSplunkWorker runs the jar at $DATAFLOW_E2E_SPLUNK_CONNECTOR, which no registry has.
func startSplunkWorker(t testing.TB, jvm ...string) *harness.Connect {
	jar := os.Getenv("DATAFLOW_E2E_SPLUNK_CONNECTOR")
	if jar == "" {
		t.Fatal("set DATAFLOW_E2E_SPLUNK_CONNECTOR to the jar of Splunk Connect for Kafka, with its dependencies inside")
	}
	return harness.StartConnect(t, harness.SharedKafka(t), harness.ConnectOptions{
		Classpath: jar, JVM: jvm, Properties: map[string]string{"plugin.discovery": "hybrid_warn"},
	})
}

var quickConnector = []string{"splunk.hec.ssl.enforced", "false", "splunk.validation.disable", "true", "splunk.flush.window", "1", "splunk.hec.ack.poll.interval", "1"}

func TestAnImportResumesWhereTheSplunkConnectorStopped(t *testing.T) {
	for _, ack := range []bool{false, true} {
		t.Run(fmt.Sprint("ack=", ack), func(t *testing.T) {
			hec := hectest.Start(t, hectest.Options{Ack: ack, Intercept: func(*hectest.Request) *hectest.Reply {
				time.Sleep(50 * time.Millisecond) // so that the connector is behind when it is stopped
				return nil
			}})
			config := splunkConnector(harness.SharedKafka(t).Topic(t, 3), hec.URL, append(quickConnector, "splunk.hec.ack.enabled", strconv.FormatBool(ack))...)
			handOver(t, splunkWorker(t), config, func() (texts []string) {
				for _, e := range hec.Events() {
					texts = append(texts, e.Text())
				}
				return texts
			})
		})
	}
}

// hecCase is a connector and its records. A value may start with headers, as in `a=1 b=2|`.
type hecCase struct {
	name, settings string
	values         []string
	// theirs and ours list the events that only one side sends. The migration guide explains each.
	theirs, ours []string
}

const (
	asJSON    = "value.converter=org.apache.kafka.connect.json.JsonConverter value.converter.schemas.enable=false "
	asWrapped = "value.converter=org.apache.kafka.connect.json.JsonConverter "
	asBytes   = "value.converter=org.apache.kafka.connect.converters.ByteArrayConverter "
	builtIn   = "org.apache.kafka.connect.transforms."
)

var hecCases = []hecCase{
	{name: "text", settings: "splunk.indexes=main splunk.sources=s splunk.sourcetypes=st", values: []string{`{"a": 1.0}`, "é \"q\"\n\t\\", "", "null", "\xff", "tombstone"}},
	{name: "by topic", settings: "topics=other,TOPIC splunk.indexes=a,b splunk.sources=one splunk.hec.enable.compression=true", values: []string{"x"}},
	{name: "last commas", settings: "topics=other,TOPIC splunk.indexes=main, splunk.sources=a,b,", values: []string{"x"}},
	{name: "JSON", settings: asJSON, values: []string{`{"b":[1,2.5,null],"a":{"c":true}}`, `"text"`, `7`, `""`, "tombstone"}},
	{
		name: "JSON numbers", settings: asJSON, values: []string{`[1.50,18446744073709551617]`},
		theirs: []string{`[1.5,1] time=1748779200.123`}, ours: []string{`[1.50,18446744073709551617] time=1748779200.123`},
	},
	{name: "JSON with schemas", settings: asWrapped, values: []string{
		`{"schema":{"type":"struct","fields":[{"field":"a","type":"int32"}]},"payload":{"a":1}}`, `{"schema":null,"payload":null}`, `{"schema":null,"payload":[1]}`,
	}},
	{
		name: "logical types", settings: asWrapped,
		values: []string{`{"schema":{"type":"struct","fields":[{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"}]},"payload":{"at":5}}`},
		theirs: []string{`{"at":"1970-01-01T00:00:00.005+0000"} time=1748779200.123`}, ours: []string{`{"at":5} time=1748779200.123`},
	},
	{name: "bytes", settings: asBytes, values: []string{"\x00\xffabc", "tombstone"}},
	{name: "no record time", settings: "splunk.hec.use.record.timestamp=false", values: []string{"x"}},
	{
		name: "fields and headers", values: []string{"x", "i=web splunk.header.host=h splunk.header.source=s org=mine trace=t|y"},
		settings: "splunk.header.support=true splunk.header.index=i splunk.header.custom=trace,org splunk.indexes=main " +
			"splunk.hec.json.event.enrichment=org=fin,n=007 splunk.hec.track.data=true",
	},
	{
		name: "headers like numbers", settings: "splunk.header.support=true splunk.header.custom=id", values: []string{"id=007|x"},
		theirs: []string{`"x" fields={"id":"7"} time=1748779200.123`}, ours: []string{`"x" fields={"id":"007"} time=1748779200.123`},
	},
	{
		name: "a pattern of topics", settings: "topics= topics.regex=TOPIC splunk.indexes=main splunk.hec.json.event.enrichment=org=fin", values: []string{"x"},
		theirs: []string{`"x" time=1748779200.123`}, ours: []string{`"x" fields={"org":"fin"} time=1748779200.123`},
	},
	{
		name: "envelopes", settings: "splunk.hec.json.event.formatted=true splunk.indexes=main splunk.header.support=true splunk.hec.json.event.enrichment=org=fin",
		values: []string{
			`{"event":{"a":1},"index":"own","time":5.5,"fields":{"org":"own","b":"c"}}`, `{"event":"bare"}`, `splunk.header.index=h|{"event":"routed","index":"own"}`,
			`{"event":"x","unknown":1}`, `{"event":""}`, `{"event":null}`, `not JSON`, `[1]`,
		},
	},
	{
		name: "envelopes with unusual fields", settings: "splunk.hec.json.event.formatted=true splunk.hec.use.record.timestamp=false",
		values: []string{`{"event":"a","fields":{"n":1}}`, `{"event":"b","fields":{"l":["x"]}}`},
	},
	{name: "JSON is no envelope", settings: asJSON + "splunk.hec.json.event.formatted=true", values: []string{`{"event":"x"}`}},
	{
		name: "time by pattern", values: []string{`{"time": "01.07.2024-10:00:00"}`, `{"time": "soon"}`, "none"},
		settings: `enable.timestamp.extraction=true timestamp.regex=\"time\":\s*\"(?<time>.*?)\" timestamp.format=dd.MM.yyyy-HH:mm:ss timestamp.timezone=PST`,
	},
	{name: "time by epoch", settings: `enable.timestamp.extraction=true timestamp.regex=t=(?<time>\d+) timestamp.format=EPOCH`, values: []string{"t=1555209605", "t=1555209605250", "t="}},
	{name: "raw", settings: "splunk.hec.raw=true splunk.hec.raw.line.breaker=#### splunk.indexes=main splunk.sourcetypes=st", values: []string{"a\nb", `{"a": 1}`, ""}},
	{name: "raw JSON", settings: asJSON + "splunk.hec.raw=true splunk.hec.raw.line.breaker=####", values: []string{`{"a":1}`, `"text"`}},
	{
		name: "raw with headers", settings: "splunk.hec.raw=true splunk.hec.raw.line.breaker=#### splunk.header.support=true", values: []string{"splunk.header.index=web|x"},
		theirs: []string{`x host=default-host index=web source=null sourcetype=null`}, ours: []string{`x index=web`},
	},
	{
		name: "transforms", values: []string{`{"team":"web","n":"5","at":1555209605250,"user":{"id":1}}`, `drop=1|{}`, `{}`},
		settings: asJSON + "splunk.header.support=true predicates=p predicates.p.type=" + builtIn + "predicates.HasHeaderKey predicates.p.name=drop transforms=a,b,c,d,e " +
			"transforms.a.type=" + builtIn + "Filter transforms.a.predicate=p transforms.b.type=" + builtIn + "Flatten$Value " +
			"transforms.c.type=" + builtIn + "HeaderFrom$Value transforms.c.fields=team transforms.c.headers=splunk.header.index transforms.c.operation=move " +
			"transforms.d.type=" + builtIn + "Cast$Value transforms.d.spec=n:int32 " +
			"transforms.e.type=" + builtIn + "TimestampConverter$Value transforms.e.field=at transforms.e.target.type=Timestamp",
	},
	{
		name: "hoisted text", values: []string{"x"},
		settings: "transforms=a,b transforms.a.type=" + builtIn + "HoistField$Value transforms.a.field=line transforms.b.type=" + builtIn + "InsertField$Value transforms.b.timestamp.field=at",
	},
	{
		name: "a renamed topic", values: []string{"x"},
		settings: "splunk.indexes=main transforms=a transforms.a.type=" + builtIn + "RegexRouter transforms.a.regex=.* transforms.a.replacement=renamed",
		theirs:   []string{`"x" time=1748779200.123`}, ours: []string{`"x" index=main time=1748779200.123`},
	},
}

func TestImportsSendWhatTheSplunkConnectorSends(t *testing.T) {
	kafka, worker := harness.SharedKafka(t), splunkWorker(t)
	for _, c := range hecCases {
		t.Run(c.name, func(t *testing.T) {
			topic := kafka.Topic(t, 1, "retention.ms", "-1")
			harness.Must(t, kafka.Client(t).ProduceSync(context.Background(), c.records(topic)...).FirstErr())
			send := func(start func(map[string]string)) []string {
				hec := hectest.Start(t, hectest.Options{LineBreaker: "####"})
				start(withSettings(splunkConnector(topic, hec.URL, quickConnector...), strings.ReplaceAll(c.settings, "TOPIC", topic)))
				return awaitEvents(t, hec)
			}
			theirs := send(func(config map[string]string) {
				worker.Create(t, config)
				t.Cleanup(func() { worker.Delete(t, config["name"]) })
			})
			ours := send(func(config map[string]string) { runConnector(t, kafka, config) })
			if diff := cmp.Diff([][]string{c.theirs, c.ours}, [][]string{except(theirs, ours), except(ours, theirs)}); diff != "" {
				t.Errorf("what only the connector sends, and what only its import does:\n%s", diff)
			}
		})
	}
}

// withSettings adds name=value pairs, with spaces between them. An empty value removes its name.
func withSettings(config map[string]string, settings string) map[string]string {
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		if config[name] = value; value == "" {
			delete(config, name)
		}
	}
	return config
}

// lastRecord ends each case. It suits every converter, and tells that the rest have been read.
const lastRecord = `{"schema":null,"payload":"last"}`

func (c hecCase) records(topic string) (records []*kgo.Record) {
	for i, value := range append(slices.Clone(c.values), lastRecord) {
		record := &kgo.Record{Topic: topic, Value: []byte(value), Timestamp: time.UnixMilli(1748779200123)}
		if headers, rest, ok := strings.Cut(value, "|"); ok {
			record.Value, record.Key = []byte(rest), fmt.Append(nil, "key", i)
			for header := range strings.FieldsSeq(headers) {
				name, text, _ := strings.Cut(header, "=")
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
			}
		} else if value == "tombstone" {
			record.Value = nil
		}
		records = append(records, record)
	}
	return records
}

// awaitEvents describes the events before lastRecord.
func awaitEvents(t *testing.T, hec *hectest.Server) (texts []string) {
	isLast := func(e hectest.Event) bool {
		return strings.Contains(e.Text(), "last") || e.Text() == base64.StdEncoding.EncodeToString([]byte(lastRecord))
	}
	harness.Eventually(t, "the last record", func() bool { return slices.ContainsFunc(hec.Events(), isLast) })
	time.Sleep(300 * time.Millisecond) // requests for other indexes may be just behind
	for _, e := range slices.DeleteFunc(hec.Events(), isLast) {
		if strings.Contains(e.Time, ".") {
			e.Time = strings.TrimSuffix(strings.TrimRight(e.Time, "0"), ".")
		}
		text := sortedJSON(e.Body)
		for _, part := range [][2]string{{"fields", sortedJSON(e.Fields)}, {"host", e.Host}, {"index", e.Index}, {"source", e.Source}, {"sourcetype", e.Sourcetype}, {"time", e.Time}} {
			if part[1] != "" && part[1] != "{}" {
				text += " " + part[0] + "=" + part[1]
			}
		}
		texts = append(texts, text)
	}
	return texts
}

// sortedJSON leaves out the two differences that nearly every case has: the order of
// keys, and the field hec-channel.
func sortedJSON(raw []byte) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return string(raw)
	}
	if fields, ok := value.(map[string]any); ok {
		delete(fields, "hec-channel")
	}
	sorted, _ := json.Marshal(value)
	return string(sorted)
}

func except(all, others []string) (rest []string) {
	for _, text := range all {
		if !slices.Contains(others, text) {
			rest = append(rest, text)
		}
	}
	return rest
}
