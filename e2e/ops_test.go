//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

// operated is a running binary with its admin address.
type operated struct {
	*harness.Process
	admin.Client
	t   *testing.T
	dir string
}

func operate(t *testing.T, pipeline string, flags ...string) *operated {
	t.Helper()
	o := &operated{Address: harness.FreeAddress(t), t: t, dir: t.TempDir()}
	o.Process = harness.Run(t, o.dir, pipeline, append(flags, "--admin", o.Address)...)
	harness.Eventually(t, "the pipeline to start", func() bool {
		if o.Exited() {
			t.Fatal("the process has ended")
		}
		status, _ := o.Status(t.Context())
		return len(status.Pipelines) > 0
	})
	return o
}

func (o *operated) reload(pipeline string) supervisor.Outcome {
	o.t.Helper()
	harness.WriteFile(o.t, o.dir, "pipeline.yaml", pipeline)
	outcome, err := o.Reload(o.t.Context())
	harness.Must(o.t, err)
	return outcome
}

func (o *operated) get(path string) (status int, body string) {
	o.t.Helper()
	response, err := http.Get("http://" + o.Address + path)
	harness.Must(o.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Must(o.t, err)
	return response.StatusCode, string(text)
}

// number finds the number that follows some text on one of the admin server's pages.
func (o *operated) number(path, after string) float64 {
	o.t.Helper()
	_, body := o.get(path)
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(after) + ` (\S+)$`).FindStringSubmatch(body)
	if match == nil {
		o.t.Fatalf("%s has no %s", path, after)
	}
	n, err := strconv.ParseFloat(match[1], 64)
	harness.Must(o.t, err)
	return n
}

func (o *operated) awaitHolding(node string) {
	o.t.Helper()
	harness.Eventually(o.t, node+" to hold the flow", func() bool {
		status, err := o.Status(o.t.Context())
		return err == nil && slices.ContainsFunc(status.Pipelines[0].Nodes, func(n supervisor.NodeStatus) bool {
			return n.Name == node && n.Holding && n.Fault != ""
		})
	})
}

// arrivals counts how often each {"n": N} has been indexed, by any of its servers.
type arrivals struct {
	mu    sync.Mutex
	times map[int]int
}

func (a *arrivals) server(t *testing.T) *hectest.Server {
	return hectest.Start(t, hectest.Options{OnEvent: func(e hectest.Event) {
		var body struct{ N int }
		if err := json.Unmarshal(e.Body, &body); err != nil {
			t.Error(err)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.times[body.N]++
	}})
}

func (a *arrivals) expectOnce(t *testing.T, count int) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	for n := range count {
		if a.times[n] != 1 {
			t.Fatalf("event %d of %d arrived %d times", n, count, a.times[n])
		}
	}
	if len(a.times) != count {
		t.Fatalf("%d different events arrived, want %d", len(a.times), count)
	}
}

func opsEvent(n int) []byte { return fmt.Appendf(nil, `{"n":%d,"pad":"%0200d"}`, n, 0) }

func opsPipeline(kafka *harness.Kafka, topic, when, url, moreSinks string) string {
	return fmt.Sprintf(`
sources:
  in: {type: kafka, brokers: [%q], topics: [%s], group: %[2]s}
transforms:
  wanted: {type: filter, inputs: [in], when: %q}
sinks:
  hec: {type: splunk_hec, inputs: [wanted], urls: [%q], token: %s, queue: {max_bytes: 1MiB}}
%s`, kafka.Address, topic, when, url, hectest.Token, moreSinks)
}

func TestOpsReloadsUnderLoadLoseRepeatAndLeakNothing(t *testing.T) {
	kafka := harness.SharedKafka(t)
	topic, seen := kafka.Topic(t, 4), &arrivals{times: map[int]int{}}
	servers, side := []*hectest.Server{seen.server(t), seen.server(t)}, hectest.Start(t, hectest.Options{OnEvent: func(hectest.Event) {}})
	first := opsPipeline(kafka, topic, "n >= 0", servers[0].URL, "")
	o, lag := operate(t, first), kafka.Lag(t, topic, topic)

	producer, produced := kafka.Client(t, kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner())), 0
	produce := func(count int) {
		for range count {
			producer.Produce(context.Background(), &kgo.Record{Value: opsEvent(produced)}, func(_ *kgo.Record, err error) {
				if err != nil {
					t.Error(err)
				}
			})
			produced++
		}
	}
	atRest := func() (goroutines, heapMiB float64) {
		harness.Must(t, producer.Flush(t.Context()))
		harness.Eventually(t, "the lag to reach 0", func() bool { return lag() == 0 })
		o.get("/debug/pprof/heap?gc=1") // pools take two collections to empty
		return o.number("/metrics", "go_goroutines"), o.number("/debug/pprof/heap?gc=1&debug=1", "# HeapAlloc =") / (1 << 20)
	}
	produce(20_000)
	goroutines, heap := atRest()

	var filterOnly []time.Duration
	for i := range 200 {
		// The reload falls while these are on their way through.
		indexed := servers[0].Count() + servers[1].Count()
		produce(1000)
		harness.Eventually(t, "events to flow", func() bool { return servers[0].Count()+servers[1].Count() > indexed })

		extra := ""
		if i%10 >= 2 && i%10 < 7 {
			extra = fmt.Sprintf("  side: {type: splunk_hec, inputs: [in], urls: [%q], token: %s}", side.URL, hectest.Token)
		}
		pipeline, broken := opsPipeline(kafka, topic, fmt.Sprint("n >= ", -i-1), servers[i/4%2].URL, extra), i%9 == 5
		if broken {
			pipeline = []string{pipeline[:len(pipeline)/2], strings.Replace(pipeline, hectest.Token, `"${file:missing}"`, 1)}[i%2]
		}
		began := time.Now()
		outcome := o.reload(pipeline)
		if outcome.OK == broken || outcome.OK && !slices.Contains(outcome.Kept, "pipeline/in") {
			t.Fatalf("reload %d: %+v", i, outcome)
		}
		if len(outcome.Changed) == 1 && len(outcome.Added)+len(outcome.Removed) == 0 {
			filterOnly = append(filterOnly, time.Since(began))
		}
	}
	o.reload(first)

	var goroutinesNow, heapNow float64
	defer func() {
		slices.Sort(filterOnly)
		t.Logf("%d events; goroutines %v, then %v; heap %.1f MiB, then %.1f; reloading a filter took %v at the median, %v at most",
			produced, goroutines, goroutinesNow, heap, heapNow, filterOnly[len(filterOnly)/2], slices.Max(filterOnly))
	}()
	harness.Eventually(t, "goroutines and memory to return", func() bool {
		goroutinesNow, heapNow = atRest()
		// The slack is for idle connections, and buffers that have grown to a batch.
		return goroutinesNow <= goroutines+8 && heapNow <= heap+4
	})
	if _, metrics := o.get("/metrics"); strings.Contains(metrics, `node="side"`) || !strings.Contains(metrics, "dataflow_kafka_lag{") {
		t.Errorf("want the lag, and no series of the removed sink:\n%s", metrics)
	}
	o.Stop(t)
	seen.expectOnce(t, produced)
	if side.Count() == 0 || servers[1].Count() == 0 {
		t.Error("a sink that a reload brought in got nothing")
	}
}

func TestOpsReloadMendsTheURLOfAFullSink(t *testing.T) {
	const count = 30_000
	kafka := harness.SharedKafka(t)
	topic, seen := kafka.Topic(t, 2), &arrivals{times: map[int]int{}}
	kafka.Produce(t, topic, count, opsEvent)
	o := operate(t, opsPipeline(kafka, topic, "true", "http://"+harness.FreeAddress(t), ""))
	o.awaitHolding("hec")
	if status, why := o.get("/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(why, "pipeline/hec") {
		t.Errorf("/readyz: %d %s", status, why)
	}
	top := harness.Output(t, harness.Binary(t), "top", "--admin", o.Address, "--interval", "10ms")
	if !strings.Contains(top, "! pipeline/hec is holding the flow") || !strings.Contains(top, "refused") {
		t.Errorf("top does not say what holds the flow:\n%s", top)
	}

	// The mended server answers nothing until the reload has returned.
	server, reloaded := seen.server(t), make(chan struct{})
	server.Configure(func(options *hectest.Options) {
		options.Intercept = func(*hectest.Request) *hectest.Reply { <-reloaded; return nil }
	})
	harness.WriteFile(t, o.dir, "pipeline.yaml", opsPipeline(kafka, topic, "true", server.URL, ""))
	report := harness.Output(t, harness.Binary(t), "reload", "--admin", o.Address)
	close(reloaded)
	if !strings.Contains(report, "changed: pipeline/hec\n") {
		t.Errorf("reload printed:\n%s", report)
	}
	lag := kafka.Lag(t, topic, topic)
	harness.Eventually(t, "the lag to reach 0", func() bool { return lag() == 0 })
	if status, why := o.get("/readyz"); status != http.StatusOK {
		t.Errorf("/readyz: %d %s", status, why)
	}
	o.Stop(t)
	seen.expectOnce(t, count)
}

func floodTo(url string) string {
	return fmt.Sprintf(`
sources:
  in: {type: generate, count: 0}
sinks:
  hec: {type: splunk_hec, inputs: [in], urls: [%q], token: %s, queue: {max_bytes: 256KiB}}
`, url, hectest.Token)
}

func TestOpsSIGTERMEndsEveryState(t *testing.T) {
	const trickle = "sources:\n  in: {type: generate, count: 0, per_second: 100}\nsinks:\n  out: {type: stdout, inputs: [in]}\n"
	const drain = "--drain-timeout=1s"
	// stuck puts a pipe at path, and returns once the process hangs in reading it.
	stuck := func(t *testing.T, path string, read func()) {
		harness.Output(t, "mkfifo", path+".fifo")
		harness.Must(t, os.Rename(path+".fifo", path))
		read()
		pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
		harness.Must(t, err)
		t.Cleanup(func() { pipe.Close() })
	}
	states := []struct {
		name   string
		status int
		reach  func(*testing.T) *harness.Process
	}{
		{"flowing", 0, func(t *testing.T) *harness.Process { return operate(t, trickle, drain).Process }},
		{"starting", 0, func(t *testing.T) (p *harness.Process) {
			path := filepath.Join(t.TempDir(), "p.yaml")
			stuck(t, path, func() { p = harness.Dataflow(t, nil, "run", path, drain) })
			return p
		}},
		{"a reload that hangs", 0, func(t *testing.T) *harness.Process {
			o := operate(t, trickle, drain)
			stuck(t, filepath.Join(o.dir, "pipeline.yaml"), func() { o.Signal(syscall.SIGHUP) })
			return o.Process
		}},
		{"reloads without pause", 0, func(t *testing.T) *harness.Process {
			o := operate(t, trickle, drain)
			go func() {
				for err := error(nil); err == nil; {
					_, err = o.Reload(t.Context())
				}
			}()
			o.AwaitLog(t, "reload=20 ")
			return o.Process
		}},
		{"the broker down", 0, func(t *testing.T) *harness.Process {
			o := operate(t, opsPipeline(&harness.Kafka{Address: harness.FreeAddress(t)}, "t", "true", "http://"+harness.FreeAddress(t), ""), drain)
			o.awaitHolding("in")
			return o.Process
		}},
		{"a sink down and full", 1, func(t *testing.T) *harness.Process {
			o := operate(t, floodTo("http://"+harness.FreeAddress(t)), drain)
			o.awaitHolding("hec")
			return o.Process
		}},
		{"a dead sink just removed", 1, func(t *testing.T) *harness.Process {
			o := operate(t, floodTo("http://"+harness.FreeAddress(t)), drain)
			o.awaitHolding("hec")
			o.reload(trickle)
			return o.Process
		}},
		{"nobody reading its output or log", 1, func(t *testing.T) *harness.Process {
			unread, full, err := os.Pipe()
			harness.Must(t, err)
			t.Cleanup(func() { unread.Close(); full.Close() })
			dir, client := t.TempDir(), admin.Client{Address: harness.FreeAddress(t)}
			path := harness.WriteFile(t, dir, "p.yaml", strings.Replace(trickle, ", per_second: 100", "", 1))
			cmd := exec.Command(harness.Binary(t), "run", path, drain, "--data-dir", dir, "--admin", client.Address)
			cmd.Stdout, cmd.Stderr = full, full
			p := harness.Start(t, cmd)
			harness.Eventually(t, "the queue to fill", func() bool {
				status, _ := client.Status(t.Context())
				return len(status.Pipelines) > 0 && status.Pipelines[0].Nodes[1].Holding
			})
			return p
		}},
	}
	for _, state := range states {
		t.Run(state.name, func(t *testing.T) {
			t.Parallel()
			p := state.reach(t)
			began := time.Now()
			p.Signal(syscall.SIGTERM)
			if status := p.Wait(t); status != state.status {
				t.Errorf("exit status %d, want %d", status, state.status)
			}
			t.Logf("ended after %v", time.Since(began))
		})
	}
}

func TestOpsSecondSignalGivesUp(t *testing.T) {
	o := operate(t, floodTo("http://"+harness.FreeAddress(t)), "--drain-timeout=1h")
	o.awaitHolding("hec")
	o.Signal(syscall.SIGTERM)
	o.AwaitLog(t, "signal again")
	o.Signal(syscall.SIGINT)
	if status := o.Wait(t); status != 1 || !strings.Contains(o.Log.String(), "not acknowledged") {
		t.Errorf("exit status %d", status)
	}
}

func TestOpsOneProcessToADataFolder(t *testing.T) {
	const pipeline = "sources:\n  in: {type: generate, count: %d, per_second: 50}\nsinks:\n  out: {type: discard, inputs: [in]}\n"
	o := operate(t, fmt.Sprintf(pipeline, 0))
	second := harness.Run(t, o.dir, fmt.Sprintf(pipeline, 1))
	if status := second.Wait(t); status != 1 || !strings.Contains(second.Log.String(), fmt.Sprintf("(pid %d)", o.Cmd.Process.Pid)) {
		t.Errorf("the same pipeline again: exit status %d", status)
	}
	if status := harness.Run(t, o.dir, "name: other\n"+fmt.Sprintf(pipeline, 1)).Wait(t); status != 0 {
		t.Errorf("another pipeline: exit status %d", status)
	}
	o.Kill()
	if status := harness.Run(t, o.dir, fmt.Sprintf(pipeline, 1)).Wait(t); status != 0 {
		t.Errorf("after kill -9: exit status %d", status)
	}
}
