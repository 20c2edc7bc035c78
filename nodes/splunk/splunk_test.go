package splunk_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/splunk"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pipeline sends JSON lines to HEC. Each setting is a line of YAML.
func pipeline(urls string, settings ...string) string {
	if !slices.ContainsFunc(settings, func(s string) bool { return strings.HasPrefix(s, "token:") }) {
		settings = append(settings, "token: "+hectest.Token)
	}
	return fmt.Sprintf("sources:\n  in: {type: stdin}\nsinks:\n  hec:\n    type: splunk_hec\n    inputs: [in]\n    urls: [%s]\n    %s\n",
		urls, strings.Join(settings, "\n    "))
}

func newRig(t *testing.T) *pipetest.Rig {
	t.Parallel()
	return pipetest.New(t, splunk.Nodes)
}

func numbered(from, to int) (lines []string) {
	for n := from; n < to; n++ {
		lines = append(lines, fmt.Sprintf(`{"n":%d}`, n))
	}
	return lines
}

// indexed is the sorted text of the servers' events.
func indexed(servers ...*hectest.Server) (texts []string) {
	for _, server := range servers {
		for _, e := range server.Events() {
			texts = append(texts, e.Text())
		}
	}
	slices.Sort(texts)
	return texts
}

func wantOnce(t *testing.T, want []string, servers ...*hectest.Server) {
	t.Helper()
	equal(t, indexed(servers...), slices.Sorted(slices.Values(want)))
}

func wantAtLeastOnce(t *testing.T, want []string, servers ...*hectest.Server) {
	t.Helper()
	equal(t, slices.Compact(indexed(servers...)), slices.Sorted(slices.Values(want)))
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q lacks %q", text, want)
	}
}

// awaitFault waits until the sink holds the flow, and returns why.
func awaitFault(t *testing.T, rig *pipetest.Rig) string {
	t.Helper()
	pipetest.Eventually(t, "the sink to hold", func() bool { return strings.Contains(rig.Stderr.String(), "holding the flow") })
	return rig.Stderr.String()
}

// firstPosts answers the first n requests that carry events.
func firstPosts(n int32, reply *hectest.Reply) func(*hectest.Request) *hectest.Reply {
	var seen atomic.Int32
	return func(r *hectest.Request) *hectest.Reply {
		if r.IsData() && seen.Add(1) <= n {
			return reply
		}
		return nil
	}
}

func TestMistakesAreFoundBeforeRunning(t *testing.T) {
	rig := newRig(t)
	for settings, want := range map[string]string{
		"endpoint: raw; fields: {a: b}":     "`fields` has no effect with `endpoint: raw`",
		"endpoint: raw; envelope: true":     "`envelope` has no effect",
		"endpoint: raw; time: '{{ t }}'":    "`time` has no effect",
		"line_breaker: x":                   "`line_breaker` has no effect without `endpoint: raw`",
		"envelope: true; metrics: {a: 1}":   "`metrics` has no effect with `envelope`",
		"fields: team":                      "takes an object",
		"index: [a, b]":                     "not a list",
		"time: ts":                          "`ts` is not a time",
		"token: ''":                         "the token is empty",
		"token: Splunk abcd":                "the token holds a space",
		"ack: maybe":                        "`ack` cannot be `maybe`",
		"compression: zstd":                 "`compression` cannot be `zstd`",
		"tls: {ca: missing.pem}; index: ok": "missing.pem",
	} {
		contains(t, rig.Problems(pipeline("https://hec.example.com", strings.Split(settings, "; ")...)), want)
	}
	contains(t, rig.Problems(pipeline(`"https://hec.example.com?token=x"`)), "takes no user name or query")
	contains(t, rig.Problems("sources: {in: {type: stdin}}\nsinks: {hec: {type: splunk_hec, inputs: [in]}}"), "needs `token`")
}
