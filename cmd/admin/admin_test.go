package admin_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

func TestABadReloadChangesNothingAndSaysWhyEverywhere(t *testing.T) {
	r := start(t, "p.yaml", through("{set: {v: 1}}"))
	hash := regexp.MustCompile(`dataflow_config_info\{hash="\w+"\}`).FindString(r.await("/metrics", "dataflow_config_last_reload_successful 1"))

	outcome := r.reload("p.yaml", through(`{set: {v: "${file:missing}"}}`))
	if outcome.OK || len(outcome.Diagnostics) != 1 || outcome.Diagnostics[0].Line != 4 || !strings.Contains(r.log.String(), "cannot read missing") {
		t.Errorf("%+v\n%s", outcome, r.log.String())
	}
	if metrics := r.await("/metrics", "dataflow_config_last_reload_successful 0"); !strings.Contains(metrics, hash) {
		t.Error("the hash has changed")
	}
	r.send("{}")
	pipetest.Eventually(t, "the old edit", func() bool { return r.stdout.String() == "{\"v\":1}\n" })

	if outcome = r.reload("missing", "found"); !slices.Equal(outcome.Changed, []string{"p/edit"}) || len(outcome.Kept) != 2 {
		t.Errorf("%+v", outcome)
	}
	if metrics := r.await("/metrics", `dataflow_config_reloads_total{result="failure"} 1`); strings.Contains(metrics, hash) {
		t.Error("the hash has not changed")
	}
}

func TestMetricsComeInFamiliesAndLeaveWithTheirNodes(t *testing.T) {
	r := start(t, "p.yaml", through("{set: {v: 1}}")+"  extra: {type: discard, inputs: [in]}\n")
	r.send("{}", "{}")
	metrics := r.await("/metrics", `dataflow_events_out_total{pipeline="p",node="extra",role="sink"} 2`)
	family, seen := "", map[string]bool{}
	for line := range strings.Lines(metrics) {
		fields := strings.Fields(line)
		switch key := strings.Join(fields[:len(fields)-1], " "); {
		case !strings.Contains(line, "dataflow_"), fields[1] == "HELP":
		case seen[key]:
			t.Errorf("twice: %s", line)
		case fields[1] == "TYPE":
			if family, seen[key] = fields[2], true; strings.HasSuffix(family, "_total") != (fields[3] == "counter") {
				t.Errorf("misnamed: %s", line)
			}
		case !strings.HasPrefix(line, family):
			t.Errorf("under %s: %s", family, line)
		default:
			seen[key] = true
		}
	}
	r.reload("p.yaml", through("{set: {v: 1}}"))
	if metrics := r.await("/metrics", `node="edit",role="transform"} 2`); strings.Contains(metrics, "extra") {
		t.Error("the removed node still has series")
	}
}

func TestAlertsAndDashboardNameOnlyMetricsThatExist(t *testing.T) {
	_, metrics := start(t, "p.yaml", through("{set: {v: 1}}")).get("/metrics")
	// This one needs a broker, and the end-to-end test of reloading looks for it.
	metrics += "\ndataflow_kafka_lag{"
	for file, decode := range map[string]func([]byte, any) error{"prometheus-alerts.yaml": yaml.Unmarshal, "grafana-dashboard.json": json.Unmarshal} {
		content, err := os.ReadFile("../../deploy/" + file)
		must(t, err)
		must(t, decode(content, &struct{}{}))
		names := regexp.MustCompile(`\bdataflow_\w+`).FindAllString(string(content), -1)
		if len(names) < 5 {
			t.Errorf("%s names only %v", file, names)
		}
		for _, name := range names {
			if !strings.Contains(metrics, "\n"+name+"{") && !strings.Contains(metrics, "\n"+name+" ") {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
}

func TestTapMasksFiltersAndOutlivesReloads(t *testing.T) {
	r := start(t, "p.yaml", through("{rename: {card: moved}}"), "key", "hunter2-key")
	lines, ended := r.tap("edit", "n > 1", 3)
	guesses, _ := r.tap("p/edit", `moved == "4111"`, 0)
	rejections, _ := r.tap("in.rejected", "", 0)
	has := func(lines *pipetest.Buffer, text string) {
		t.Helper()
		pipetest.Eventually(t, text, func() bool { return strings.Contains(lines.String(), text) })
	}
	r.send(`{"n":1}`, `{"n":"not a number"}`, `{"n":2,"card":"4111","id":9007199254740993}`, `{"card":"4111`)
	has(lines, `"moved":"***"`)
	has(rejections, `"payload":"***"`)

	r.reload("p.yaml", through(`{set: {key: "${file:key}"}}`))
	r.send(`{"n":3}`)
	has(lines, `{"n":3,"key":"***"}`)

	r.reload("p.yaml", strings.ReplaceAll(through("{set: {v: 1}}"), "edit", "other"))
	has(lines, "has removed p/edit")
	r.reload("p.yaml", through("{set: {v: 1}}"))
	pipetest.Eventually(t, "the tap to come back, and reach its limit", func() bool {
		r.send(`{"n":4}`)
		return len(lines.Lines()) == 5
	})
	<-ended
	if all := lines.String() + rejections.String(); strings.Contains(all, "4111") || !strings.Contains(all, "9007199254740993") || strings.Contains(guesses.String(), "event") {
		t.Errorf("%s%s", all, guesses.String())
	}
}

func TestTapRefusals(t *testing.T) {
	r := start(t, "p.yaml", through("{set: {v: 1}}"), "q.yaml", "sources:\n  in: {type: metrics}\nsinks:\n  nowhere: {type: discard, inputs: [in]}\n")
	for _, c := range [][3]string{
		{"in", "", "write p/in or q/in"}, {"edti", "", "there are p/in, p/edit"}, {"edit.errors", "", `no port "errors"`},
		{"rejected.unmasked.ndjson", "", "no node"}, {"edit", "n >", "the condition is wrong"},
		{"edit", `secret("PATH") != ""`, "is not set"}, {"edit", fmt.Sprintf(`secret(%q) != ""`, "file:"+r.dir+"/p.yaml"), "permission denied"},
	} {
		err := r.Tap(t.Context(), c[0], c[1], 1, func(admin.TapLine) error { return os.ErrExist })
		if !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s when %s: %v", c[0], c[1], err)
		}
	}
}

func TestATapThatIsNotReadHoldsNothingUp(t *testing.T) {
	r := start(t, "p.yaml", "sources:\n  in: {type: stdin}\nsinks:\n  out: {type: discard, inputs: [in]}\n")
	response, err := http.Get("http://" + r.Address + "/api/tap?node=in")
	must(t, err)
	defer response.Body.Close()
	for range 600 {
		r.send(`"` + strings.Repeat("x", 100_000) + `"`)
	}
	r.await("/metrics", `dataflow_events_out_total{pipeline="p",node="out",role="sink"} 600`)
	var line admin.TapLine
	for lines := json.NewDecoder(response.Body); !strings.HasPrefix(line.Notice, "skipped"); {
		must(t, lines.Decode(&line))
	}
}

func TestAFullRejectsFileFailsReadinessUntilItIsReplayed(t *testing.T) {
	r := start(t, "p.yaml", through("{reject: not yet}")+"rejected: {max_bytes: 400}\n")
	r.send(`{"n":1,"card":"4111"}`)
	r.await("/api/rejected", `"count":1`)
	r.send(`{"n":2}`, `{"n":3}`, `{"n":4}`)
	r.await("/readyz", "has reached its cap")
	if status, _ := r.get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: %d", status)
	}
	var records bytes.Buffer
	must(t, r.Records(t.Context(), &records, admin.Selection{}))
	if all := records.String() + r.await("/api/status", "not yet"); strings.Contains(all, "4111") {
		t.Error(all)
	}

	r.reload("p.yaml", through("{set: {v: 1}}")+"rejected: {max_bytes: 400}\n")
	pipetest.Eventually(t, "all to be replayed", func() bool {
		edits, err := r.Replay(t.Context(), admin.Selection{})
		if err != nil || edits[0].Error != "" {
			t.Fatal(edits, err)
		}
		return len(r.stdout.Lines()) >= 4
	})
	r.await("/readyz", "ok")
	if got := strings.Join(r.stdout.Lines(), " "); got != `{"n":1,"card":"4111","v":1} {"n":2,"v":1} {"n":3,"v":1} {"n":4,"v":1}` {
		t.Error(got)
	}
}

func TestAMisspeltFilterDiscardsNothing(t *testing.T) {
	r := start(t, "p.yaml", through("{reject: no}"))
	r.send("{}")
	r.await("/api/rejected", `"count":1`)
	response, err := http.Post("http://"+r.Address+"/api/rejected/discard?nod=other", "", nil)
	must(t, err)
	defer response.Body.Close()
	if _, list := r.get("/api/rejected"); response.StatusCode != http.StatusBadRequest || !strings.Contains(list, `"count":1`) {
		t.Error(response.Status, list)
	}
}

func TestAFaultIsShownAsTextWithoutSecrets(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "\x1b]0;owned\a\u009b2J no such token: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	r := start(t, "p.yaml", fmt.Sprintf(
		"sources:\n  in: {type: stdin}\nsinks:\n  web: {type: http, inputs: [in], url: %q, token: hunter2-token, queue: {max_bytes: 1}}\n", server.URL))
	before, err := r.Status(t.Context())
	must(t, err)
	r.send("{}")
	ready := r.await("/readyz", "no such token")
	now, err := r.Status(t.Context())
	must(t, err)
	var top strings.Builder
	admin.WriteTop(&top, before, now)
	if text := top.String(); !strings.Contains(text, "! p/web is holding the flow") || strings.ContainsAny(text, "\x1b\a\u009b") || strings.Contains(text+ready, "hunter2") {
		t.Errorf("%q\n%s", text, ready)
	}
}

func TestTheMetricsSourceSeesOtherPipelines(t *testing.T) {
	watcher := func(interval string) string {
		return "sources:\n  own: {type: metrics, interval: " + interval + `}
transforms:
  read: {type: filter, inputs: [own], when: name == "dataflow_events_in_total" and labels.node == "in" and delta != 0}
sinks:
  out: {type: stdout, inputs: [read]}
`
	}
	r := start(t, "p.yaml", "name: it's é\nsources:\n  in: {type: stdin}\nsinks:\n  out: {type: discard, inputs: [in]}\n", "q.yaml", watcher("10ms"))
	reading := func(n, value, delta int) {
		t.Helper()
		pipetest.Eventually(t, "a reading", func() bool { return len(r.stdout.Lines()) > n })
		want := fmt.Sprintf(`{"name":"dataflow_events_in_total","labels":{"pipeline":"it's é","node":"in","role":"source"},"value":%d,"delta":%d}`, value, delta)
		if got := r.stdout.Lines()[n]; got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	r.send("{}", "{}")
	reading(0, 2, 2)
	r.reload("q.yaml", watcher("11ms"))
	r.send("{}")
	reading(1, 3, 1)
}
