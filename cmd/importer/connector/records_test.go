package connector_test

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/cmd/importer/connector"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes"
)

const recordTime = 1748779200123 * int64(time.Millisecond)

// record is the part of a case's record that is not its value.
type record struct {
	Topic   string
	Key     *string
	Headers map[string]*string
}

func TestRecordsAgreeWithConnect(t *testing.T) {
	content, err := os.ReadFile("testdata/records.txt")
	must(t, err)
	for _, text := range strings.Split(string(content), "\n== ")[1:] {
		name, text, _ := strings.Cut(text, "\n")
		t.Run(name, func(t *testing.T) {
			lines := strings.Split(text+"\n\n", "\n")
			pipeline, context := startTrial(t, caseConfig(t, lines)), record{}
			for i, line := range lines {
				if given, ok := strings.CutPrefix(line, "@ "); ok {
					context = record{}
					must(t, json.Unmarshal([]byte(given), &context))
				} else if value, ok := strings.CutPrefix(line, "> "); ok {
					want := lines[i+1][2:]
					if ours, differs := strings.CutPrefix(lines[i+2], "! "); differs {
						want = ours
					}
					if got := pipeline.outcome(context, value); canonical(got) != canonical(want) {
						t.Errorf("%s\n got %s\nwant %s\n%s", value, canonical(got), canonical(want), pipeline.rejection)
					}
				}
			}
		})
	}
}

// caseConfig completes a case's properties, so that all that it changes can be seen.
func caseConfig(t *testing.T, lines []string) map[string]string {
	config := splunkConfig("key.converter", "StringConverter", "value.converter", "JsonConverter", "value.converter.schemas.enable", "false",
		"splunk.hec.track.data", "true", "splunk.header.support", "true", "splunk.header.custom", "h,g,splunk.header.index", "topic", "logs")
	for _, line := range lines {
		if strings.IndexAny(line, "@><!") != 0 {
			values, err := importer.ReadProperties([]byte(line))
			must(t, err)
			maps.Copy(config, values)
		}
	}
	if config["jmx.url"] != "" {
		config["connector.class"] = "JmxSource"
	}
	return config
}

// splunkConfig is a small connector, with further names and values in turn.
func splunkConfig(more ...string) map[string]string {
	config := map[string]string{
		"name": "test", "connector.class": "SplunkSink", "topics": "logs", "splunk.hec.uri": "https://hec.example.com", "splunk.hec.token": "hunter22",
	}
	for i := 0; i < len(more); i += 2 {
		config[more[i]] = more[i+1]
	}
	return config
}

// canonical sorts the keys of JSON, and keeps its numbers as they are spelt.
func canonical(text string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return text
	}
	sorted, _ := json.Marshal(value)
	return string(sorted)
}

// trial runs an imported pipeline with no servers.
type trial struct {
	*engine.Trial
	t        *testing.T
	compiled *compiler.Pipeline
	// sent is what a sink last got, by the sink's name.
	sent      map[string]sent
	rejection string
}

type sent struct {
	encoded, body string
	settings      map[string]json.RawMessage
}

func startTrial(t *testing.T, config map[string]string) *trial {
	t.Helper()
	result, err := connector.Translate(config, nil, connector.Options{Live: true})
	must(t, err)
	doc := dsl.Parse("test.yaml", result.YAML, result.Environment)
	tr := &trial{t: t, compiled: compiler.Compile(doc, compiler.Options{Catalog: nodes.Catalog})}
	if problems := doc.Diagnostics(); len(problems) > 0 {
		t.Fatalf("%s\n%v", result.YAML, problems)
	}
	tr.Trial = engine.NewTrial(&engine.Host{Log: slog.New(slog.DiscardHandler)}, tr.compiled.Plan)
	tr.Sent = func(sink string, v *event.View, item *engine.Item) {
		s := sent{string(item.Body), string(v.Body), map[string]json.RawMessage{}}
		for _, setting := range tr.compiled.Node(sink).Rendered {
			if value, _ := setting.Expr.Eval(v); !value.IsNil() {
				s.settings[setting.Name] = value.AppendJSON(nil)
			}
		}
		if key := v.Meta([]string{"key"}, v.Arena); !key.IsNil() {
			s.settings["key"] = key.AppendJSON(nil)
		}
		tr.sent[sink] = s
	}
	for _, node := range tr.compiled.Nodes {
		must(t, tr.Attach(&engine.Tap{
			Port: engine.PortRef{Node: node.Name, Port: engine.RejectedPort},
			Show: func(e *event.Event, _ event.Mask) { tr.rejection = string(e.Body) },
		}))
	}
	return tr
}

func (tr *trial) feed(context record, value string) {
	tr.sent, tr.rejection = map[string]sent{}, ""
	e := event.Event{Body: []byte(value), Time: recordTime, HasTime: true}
	if tr.compiled.Node("jvm") != nil {
		e.Extra = []byte(`{"bean":"shop:type=Till","url":"service:jmx:rmi:///jndi/rmi://localhost:9999/jmxrmi"}`)
		must(tr.t, tr.Feed("jvm", e))
		return
	}
	e.Origin, e.Offset, e.Timestamp = &event.Origin{Topic: cmp.Or(context.Topic, "logs"), Partition: 3}, 42, recordTime
	for name, text := range context.Headers {
		e.Headers = append(e.Headers, event.Header{Name: []byte(name), Value: bytesOrNil(text)})
	}
	e.Key = bytesOrNil(context.Key)
	must(tr.t, tr.Feed("records", e))
}

func bytesOrNil(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

// outcome spells what becomes of a record as records.txt does.
func (tr *trial) outcome(context record, value string) string {
	switch tr.feed(context, value); {
	case tr.rejection != "":
		return "failed"
	case len(tr.sent) == 0:
		return "skipped"
	}
	seen := map[string]json.RawMessage{}
	if s, jmx := tr.sent["kafka"]; jmx {
		seen = s.settings
		seen["value"], seen["key"] = event.AppendString(nil, []byte(s.body)), event.AppendString(nil, event.ValueOf(seen["key"], nil).Text(nil))
	} else {
		var envelope struct {
			Event  json.RawMessage
			Fields map[string]json.RawMessage
		}
		s = tr.sent["splunk"]
		must(tr.t, json.Unmarshal([]byte(s.encoded), &envelope))
		seen["value"], seen["key"], seen["topic"] = envelope.Event, s.settings["key"], envelope.Fields["kafka_topic"]
		maps.DeleteFunc(envelope.Fields, func(name string, _ json.RawMessage) bool { return strings.HasPrefix(name, "kafka_") })
		seen["headers"], _ = json.Marshal(envelope.Fields)
	}
	maps.DeleteFunc(seen, func(name string, raw json.RawMessage) bool {
		return raw == nil || name == "topic" && string(raw) == `"logs"` || name == "headers" && string(raw) == "{}"
	})
	text, err := json.Marshal(seen)
	must(tr.t, err)
	return string(text)
}
