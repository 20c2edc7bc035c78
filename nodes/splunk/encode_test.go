package splunk_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/splunk"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

// encoderOf returns a function that encodes as a sink with the settings does.
func encoderOf(t testing.TB, settings ...string) func(*event.Event) (*engine.Item, error) {
	compiled := pipetest.New(t, splunk.Nodes).Compile(pipeline("https://hec.example.com", settings...))
	if problems := compiled.Doc.Diagnostics(); problems.Failed() {
		t.Fatal(problems)
	}
	sink := compiled.Plan.Nodes[len(compiled.Plan.Nodes)-1].Sink
	encoder, view, item := sink.NewEncoder(new(engine.Env)), sink.Index.NewView(new(event.Arena)), new(engine.Item)
	return func(e *event.Event) (*engine.Item, error) {
		view.Arena.Reset()
		view.Load(e)
		*item = engine.Item{Body: item.Body[:0], Destination: item.Destination[:0]}
		return item, encoder.Encode(view, item)
	}
}

func jsonEvent(body string) *event.Event {
	return &event.Event{Kind: event.JSON, Body: []byte(body), Time: 1700000000_120_000_999, HasTime: true}
}

func TestEnvelopes(t *testing.T) {
	const at = `"time":1700000000.12,`
	for _, c := range []struct{ settings, body, want string }{
		{"", `{"id":9007199254740993,"v":1.0}`, `{` + at + `"event":{"id":9007199254740993,"v":1.0}}`},
		{"", "{\n \"a\": 1\n}", `{` + at + `"event":{"a":1}}`},
		{"", `0`, `{` + at + `"event":0}`},
		{"", `null`, "HEC does not take `null`"},
		{"", `false`, "HEC does not take `false`"},
		{"", `" \t"`, engine.ErrFiltered.Error()},
		{"index: main; host: 7; source: ''", `1`, `{"index":"main","host":"7",` + at + `"event":1}`},
		{"host: '{{ h }}'; source: '{{ missing }}'", `{"h":"\"}{"}`, `{"host":"\"}{",` + at + `"event":{"h":"\"}{"}}`},
		{"host: 'a-{{ missing }}'", `{}`, "`host`: `missing` is nil inside longer text"},

		{"time: '{{ t }}'", `{"t":"2001-09-09T01:46:40.000001Z"}`, `{"time":1000000000.000001,"event":{"t":"2001-09-09T01:46:40.000001Z"}}`},
		{"time: '{{ t }}'", `{"t":1555209605000}`, `{"time":1555209605,"event":{"t":1555209605000}}`},
		{"time: '{{ t }}'", `{"t":-0.5}`, `{"time":-0.5,"event":{"t":-0.5}}`},
		{"time: '{{ t }}'", `{"t":1.5e9}`, `{"time":1500000000,"event":{"t":1.5e9}}`},
		{"time: '{{ t }}'", `{}`, `{` + at + `"event":{}}`},
		{"time: '{{ t }}'", `{"t":"noon"}`, "convert it with parse_time"},
		{"auto_extract_timestamp: true", `1`, `{"event":1}`},

		{"fields: {k: {a: b}, l: [A, [1], null, {x: 1}], none: null}", `1`, `{"fields":{"k.a":"b","l":["A","[1]","{\"x\":1}"]},` + at + `"event":1}`},
		{"fields: {a: '{{ missing }}'}", `1`, `{` + at + `"event":1}`},
		{"fields: '{{ $event }}'", `{"q\"":{"b":{"c":1.0},"e":{}},"d":true}`, `{` + at + `"fields":{"q\".b.c":1.0,"d":true},"event":{"q\"":{"b":{"c":1.0},"e":{}},"d":true}}`},
		{"fields: '{{ $event }}'", `[1]`, "`fields` takes an object"},
		{"fields: '{{ $event }}'", `{"` + strings.Repeat("k", 1<<20) + `":{"a":1,"b":1,"c":1,"d":1,"e":1}}`, "larger than 5 MiB"},

		{"metrics: {cpu: '{{ m }}'}; fields: {dc: eu}", `{"m":{"idle":"0.5","up":true}}`, `{` + at + `"fields":{"dc":"eu","metric_name:cpu.idle":0.5,"metric_name:cpu.up":1},"event":"metric"}`},
		{"metrics: {cpu: '{{ m }}'}", `{"m":"high"}`, "the metric `cpu` is not a number"},
		{"metrics: {cpu: '{{ m }}'}", `{}`, "`metrics` has no value"},
		{"metrics: '{{ m }}'", `{}`, "`metrics` has no value"},

		{"envelope: true", `{"event":"e","time":"1.50","index":"i","host":null}`, `{"index":"i","time":1.5,"event":"e"}`},
		{"envelope: true; index: ours; source: '{{ nil }}'; time: 2; fields: {b: 3, c: 4}", `{"event":{},"time":1,"index":"i","source":"s","fields":{"a":{"x":1},"b":2}}`,
			`{"index":"ours","source":"s","time":2,"fields":{"a.x":1,"b":3,"c":4},"event":{}}`},
		{"envelope: true", `{"event":"e"}`, `{` + at + `"event":"e"}`},
		{"envelope: true", `{"fields":{"metric_name:a":1}}`, `{` + at + `"fields":{"metric_name:a":1},"event":"metric"}`},
	} {
		item, err := encoderOf(t, strings.Split(c.settings, "; ")...)(jsonEvent(c.body))
		if err != nil {
			contains(t, err.Error(), c.want)
		} else {
			equal(t, string(item.Body), c.want+"\n")
		}
	}
}

func TestWhatIsNoEnvelopeIsWrapped(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{})
	bodies := []string{
		`{"event":"a","extra":1}`, `{"host":"h"}`, `{"fields":{"a":1}}`, `{"event":""}`, `{"event":null}`,
		`{"event":"a","time":"noon"}`, `{"event":"a","fields":[1]}`, `{"event":"a","index":{}}`, `[1]`,
	}
	rig.Run(pipeline(server.URL, "envelope: true"), append(bodies, `{"event":"last"}`)...)
	wantOnce(t, append(bodies, "last"), server)
}

func TestTextAndBytes(t *testing.T) {
	encode := encoderOf(t, "envelope: true")
	for want, e := range map[string]event.Event{
		`{"event":"a\"\n` + "\ufffd" + `"}`: {Kind: event.Text, Body: []byte("a\"\n\xff")},
		`{"event":"AP8="}`:                  {Kind: event.Bytes, Body: []byte{0, 0xFF}},
		`{"host":"h","event":"text"}`:       {Kind: event.Text, Body: []byte(` {"event":"text","host":"h"}`)},
		`{"event":"{\"event\":1"}`:          {Kind: event.Text, Body: []byte(`{"event":1`)},
	} {
		item, err := encode(&e)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, string(item.Body), want+"\n")
	}
}

func TestBlankEventsAreCountedAndNeverSent(t *testing.T) {
	for _, endpoint := range []string{"event", "raw"} {
		t.Run(endpoint, func(t *testing.T) {
			rig, server := newRig(t), hectest.Start(t, hectest.Options{})
			rig.Run(pipeline(server.URL, "endpoint: "+endpoint), `"a"`, `""`, `" \n"`, `"b"`)
			wantOnce(t, []string{"a", "b"}, server)
			equal(t, rig.Node("hec").Stats.Filtered.Get(), 2)
			equal(t, len(rig.Rejected()), 0)
		})
	}
}

func TestRawPutsMetadataInTheQuery(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{LineBreaker: "####"})
	hostile := `{"host":"a&index=other #"}`
	rig.Run(pipeline(server.URL, "endpoint: raw", "line_breaker: '####'", "index: main", "sourcetype: a:b", "host: '{{ host }}'"),
		`"two\nlines"`, hostile, fmt.Sprintf(`{"host":%q}`, strings.Repeat("h", 2000)))
	got := map[string]string{}
	for _, e := range server.Events() {
		got[e.Text()] = e.Index + "|" + e.Sourcetype + "|" + e.Host
	}
	equal(t, got, map[string]string{"two\nlines": "main|a:b|", hostile: "main|a:b|a&index=other #"})
	contains(t, rig.Rejected()[0].Error, "`host` takes 2000 bytes of the query")
}

func TestTextStaysInsideItsEnvelope(t *testing.T) {
	encode := encoderOf(t, "host: '{{ $meta.key }}'", "fields: {key: '{{ $meta.key }}'}")
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`x["\\{}\x00\n,:é]*`).Draw(t, "text")
		item, err := encode(&event.Event{Kind: event.Text, Body: []byte(text), Key: []byte(text)})
		var got struct {
			Event, Host string
			Fields      struct{ Key string }
		}
		if err != nil || json.Unmarshal(item.Body, &got) != nil || got.Event != text || got.Host != text || got.Fields.Key != text {
			t.Fatalf("%s, %v", item.Body, err)
		}
	})
}

// Whatever a body holds, what is sent for it has only what HEC takes.
func FuzzEnvelope(f *testing.F) {
	f.Add(`{"event":{"a":1},"time":"1.5","index":"i","fields":{"k":{"a":["A",[1]]}}}`)
	f.Add(`{"fields":{"metric_name":"a","_value":1},"host":5}`)
	encode := encoderOf(f, "envelope: true", "fields: {team: a}")
	f.Fuzz(func(t *testing.T, body string) {
		item, err := encode(&event.Event{Kind: event.Text, Body: []byte(body)})
		if err != nil {
			return
		}
		var got struct {
			Event                           json.RawMessage
			Time                            float64
			Index, Source, Sourcetype, Host string
			Fields                          map[string]json.RawMessage
		}
		decoder := json.NewDecoder(strings.NewReader(string(item.Body)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&got); err != nil || decoder.More() || event.IsNull(got.Event) {
			t.Fatalf("%s: %v", item.Body, err)
		}
		for _, value := range got.Fields {
			if event.IsObject(value) {
				t.Fatalf("%s is not flat", item.Body)
			}
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	body := fmt.Sprintf(`{"level":"INFO","service":"api","message":%q}`, strings.Repeat("x", 400))
	for name, settings := range map[string][]string{
		"fixed":    {"index: main", "sourcetype: app", "fields: {org: fin}"},
		"routed":   {`index: "{{ $meta.headers.index ?? 'main' }}"`, "source: '{{ $meta.topic }}'"},
		"tracked":  {"fields: {topic: '{{ $meta.topic }}', offset: '{{ $meta.offset }}', service: '{{ service }}'}"},
		"envelope": {"envelope: true", "fields: {org: fin}"},
		"raw":      {"endpoint: raw", "index: main", "source: '{{ $meta.topic }}'"},
	} {
		b.Run(name, func(b *testing.B) {
			encode, e := encoderOf(b, settings...), jsonEvent(body)
			if name == "envelope" {
				e = jsonEvent(`{"time":1700000000.5,"host":"h","fields":{"a":1},"event":` + body + `}`)
			}
			e.Origin, e.Headers = &event.Origin{Topic: "logs"}, []event.Header{{Name: []byte("index"), Value: []byte("web")}}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := encode(e); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
