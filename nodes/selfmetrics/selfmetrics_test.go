package selfmetrics

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

func TestDeltas(t *testing.T) {
	last := map[string]float64{"grown_total": 2, "reset_total": 9, "fallen": 9}
	events, _ := read("# TYPE grown_total counter\ngrown_total 5\nreset_total 4\nfallen 4\nnew 0.5\ntime_bucket{le=\"1\"} 3\nodd NaN\n", last, time.Now())
	got := ""
	for _, e := range events {
		got += string(e.Body) + "\n"
	}
	if want := `{"name":"grown_total","labels":{},"value":5,"delta":3}
{"name":"reset_total","labels":{},"value":4,"delta":4}
{"name":"fallen","labels":{},"value":4,"delta":-5}
{"name":"new","labels":{},"value":0.5,"delta":0.5}
`; got != want {
		t.Error(got)
	}
}

func TestItTakesSecretsLikeAnySource(t *testing.T) {
	rig := pipetest.New(t, Nodes).Start(`
sources: {in: {type: metrics, interval: 10ms, secrets: [name]}}
transforms: {none: {type: map, inputs: [in], steps: [{reject: unwanted}]}}
sinks: {out: {type: stdout, inputs: [none.rejected]}}`)
	pipetest.Eventually(t, "a masked reading", func() bool { return strings.Contains(rig.Stdout.String(), `{\"name\":\"***\"`) })
}

func FuzzLabelsComeBackAsTheyWere(f *testing.F) {
	f.Add("a\"},b=\"\\n\n} 1")
	f.Fuzz(func(t *testing.T, value string) {
		events, _ := read("m{"+engine.Labels("a", value, "z", "end")+"} 1\n", nil, time.Now())
		var reading struct{ Labels map[string]string }
		if len(events) != 1 || json.Unmarshal(events[0].Body, &reading) != nil ||
			len(reading.Labels) != 2 || utf8.ValidString(value) && reading.Labels["a"] != value {
			t.Errorf("%q became %q", value, reading.Labels)
		}
	})
}
