//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

// spine is a topic, a consumer group and a place in Splunk.
type spine struct {
	*testing.T
	kafka        *harness.Kafka
	splunk       *harness.Splunk
	topic, group string
	lag          func() int64
}

func newSpine(t *testing.T) *spine {
	s := &spine{T: t, kafka: harness.SharedKafka(t), splunk: harness.StartSplunk(t), group: harness.Unique("group")}
	s.topic = s.kafka.Topic(t, 6)
	s.lag = s.kafka.Lag(t, s.group, s.topic)
	return s
}

func spineEvent(i int) []byte { return fmt.Appendf(nil, `{"id":%d,"level":"INFO","v":1.0}`, i) }

func (s *spine) start(dir, when string) *harness.Process {
	return harness.Run(s, dir, fmt.Sprintf(`
sources:
  logs: {type: kafka, brokers: [%q], topics: [%s], group: %s, session_timeout: 6s}
transforms:
  wanted: {type: filter, inputs: [logs], when: %q}
sinks:
  splunk: {type: splunk_hec, inputs: [wanted], urls: [%q], token: %s, source: %s, batch: {max_events: 500}}`,
		s.kafka.Address, s.topic, s.group, when, s.splunk.URL, s.splunk.Token, s.splunk.Source))
}

// arrivals waits for the lag to end, and counts how often each event was indexed.
func (s *spine) arrivals(want int) map[string]int {
	s.Helper()
	harness.Eventually(s, "the lag to end", func() bool { return s.lag() == 0 })
	var counts map[string]int
	harness.Eventually(s, "the events to be indexed", func() bool {
		counts = make(map[string]int, want)
		for _, e := range s.splunk.Indexed(s) {
			counts[e]++
		}
		return len(counts) >= want
	})
	return counts
}

func (s *spine) expectOnce(total int) {
	s.Helper()
	counts := s.arrivals(total)
	for i := range total {
		if n := counts[string(spineEvent(i))]; n != 1 || len(counts) != total {
			s.Fatalf("event %d arrived %d times, among %d different events", i, n, len(counts))
		}
	}
}

func TestSpineExactlyOnceAcrossRestartAndRebalance(t *testing.T) {
	const total = 1_000_000
	s := newSpine(t)
	s.kafka.Produce(t, s.topic, total, spineEvent)
	var requests atomic.Int64
	s.splunk.SetGate(func(http.ResponseWriter, *http.Request) bool {
		requests.Add(1)
		time.Sleep(40 * time.Millisecond)
		return false
	})
	awaitRequests := func(more int64) {
		goal := requests.Load() + more
		harness.Eventually(t, "requests", func() bool { return requests.Load() >= goal })
	}

	dir := t.TempDir()
	first := s.start(dir, "true")
	awaitRequests(100)
	first.Stop(t)
	first = s.start(dir, "true")
	awaitRequests(100)
	second := s.start(t.TempDir(), "true")
	s.expectOnce(total)
	first.Stop(t)
	if second.Stop(t); strings.Contains(second.Log.String(), " 0 delivered") {
		t.Fatalf("the second copy had no share:\n%s", second.Log.String())
	}
}

func TestSpineKillAfterRefusalsLosesNothing(t *testing.T) {
	const total = 100_000
	s := newSpine(t)
	s.kafka.Produce(t, s.topic, total, spineEvent)
	var requests, refused atomic.Int64
	s.splunk.SetGate(func(w http.ResponseWriter, r *http.Request) bool {
		if n := requests.Add(1); r.Method != http.MethodPost || n < 40 && n%9 != 0 {
			return false
		}
		refused.Add(1)
		http.Error(w, `{"text":"Server is busy","code":9}`, http.StatusServiceUnavailable)
		return true
	})
	dir := t.TempDir()
	process := s.start(dir, "true")
	harness.Eventually(t, "refusals and a commit", func() bool { lag := s.lag(); return refused.Load() > 6 && lag > 0 && lag < total })
	process.Kill()
	s.splunk.SetGate(nil)
	s.start(dir, "true")
	counts := s.arrivals(total)
	for i := range total {
		if counts[string(spineEvent(i))] == 0 {
			t.Fatalf("event %d was lost", i)
		}
	}
}

func TestSpineMemoryStaysFlatBehindADeadSink(t *testing.T) {
	s := newSpine(t)
	const events, size = 1_500_000, 1000
	padding := strings.Repeat("x", size-20)
	s.kafka.Produce(t, s.topic, events, func(i int) []byte { return fmt.Appendf(nil, `{"id":%d,"pad":"%s"}`, i, padding) })
	s.splunk.SetGate(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	for _, when := range []string{"true", "id % 500 == 0"} {
		s.group = harness.Unique("group")
		process := s.start(t.TempDir(), when)
		process.AwaitLog(t, "holding the flow")
		process.AwaitIdle(t)
		peak := process.PeakMiB(t)
		if t.Logf("when %s: %.0f MiB", when, peak); peak >= 256 {
			t.Errorf("with `%s`, memory reached %.0f MiB", when, peak)
		}
		process.Kill()
	}
}

func TestSpineBadEventCostsOnlyItself(t *testing.T) {
	const total = 2000
	s := newSpine(t)
	// The first is not JSON. The second is, but HEC does not take it as an event.
	bad := map[int]string{700: `{"id":`, 1300: `false`}
	next := 0
	s.kafka.Produce(t, s.topic, total+len(bad), func(i int) []byte {
		if text, ok := bad[i]; ok {
			return []byte(text)
		}
		next++
		return spineEvent(next - 1)
	})
	dir := t.TempDir()
	process := s.start(dir, "true")
	s.expectOnce(total)
	process.Stop(t)
	rejected, err := os.ReadFile(filepath.Join(dir, "data", "pipeline", "rejected.ndjson"))
	if harness.Must(t, err); strings.Count(string(rejected), "\n") != len(bad) {
		t.Fatalf("rejected:\n%s", rejected)
	}
}

// The containers' way of finding Splunk and reading its results, tried on local servers.
func TestSpineWithAddressesFromTheEnvironment(t *testing.T) {
	hec := hectest.Start(t, hectest.Options{})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "admin:pw" || r.FormValue("output_mode") != "json" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		for _, e := range hec.Events() {
			if strings.Contains(r.FormValue("search"), `source="`+e.Source+`"`) {
				_ = json.NewEncoder(w).Encode(map[string]any{"preview": false, "result": map[string]string{"_raw": e.Text()}})
			}
		}
	}))
	defer api.Close()
	t.Setenv("DATAFLOW_E2E_SPLUNK_HEC", hec.URL)
	t.Setenv("DATAFLOW_E2E_SPLUNK_TOKEN", hectest.Token)
	t.Setenv("DATAFLOW_E2E_SPLUNK_API", strings.Replace(api.URL, "://", "://admin:pw@", 1))
	s := newSpine(t)
	s.kafka.Produce(t, s.topic, 1000, spineEvent)
	s.start(t.TempDir(), "true")
	s.expectOnce(1000)
}
