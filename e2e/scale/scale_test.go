//go:build e2e && linux

// Package scale measures the built binary on one amount of data, shaped in a usual
// way and in a way that is ten times as demanding.
package scale

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/harness"
)

var profiles = flag.String("profiles", "", "write a CPU profile of each run's first ten seconds into this `folder`")

func TestMain(m *testing.M) { harness.Main(m) }

// job is pipelines, their standard input, and how many events their sinks must deliver.
// In a pipeline, ${URL} is a server that accepts everything.
type job struct {
	pipelines []string
	input     []byte
	events    int
}

func Benchmark(b *testing.B) {
	for _, c := range cases {
		for _, size := range []int{c.usual, 10 * c.usual} {
			b.Run(fmt.Sprintf("%s/%d", c.name, size), func(b *testing.B) { c.job(b, size).measure(b) })
		}
	}
}

func accept(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, `{"text":"Success","code":0}`)
}

func (j job) measure(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(accept))
	defer server.Close()
	dir, admin := b.TempDir(), harness.FreeAddress(b)
	for i, pipeline := range j.pipelines {
		harness.WriteFile(b, dir, fmt.Sprintf("p%d.yaml", i), pipeline)
	}
	cmd := exec.Command(harness.Binary(b), "run", dir, "--data-dir", filepath.Join(dir, "data"), "--admin", admin)
	cmd.Env, cmd.Stdout = []string{"URL=" + server.URL}, io.Discard
	// Standard input stays open, since the peak can be read only from a living process.
	stdin, err := cmd.StdinPipe()
	harness.Must(b, err)
	p := harness.Start(b, cmd)
	p.AwaitPort(b, admin)
	go func() { _, _ = stdin.Write(j.input) }()
	if *profiles != "" {
		harness.WriteFile(b, *profiles, b.Name()+".pprof", string(get(b, admin, "/debug/pprof/profile?seconds=10")))
	}

	for deadline := time.Now().Add(10 * time.Minute); ; {
		// The counters are read only in a lull, so that reading them costs next to nothing.
		cpu := p.CPUSoFar(b)
		if time.Sleep(time.Second); p.CPUSoFar(b)-cpu > 30*time.Millisecond && time.Now().Before(deadline) {
			continue
		}
		peak, metrics := p.PeakMiB(b), get(b, admin, "/metrics")
		if delivered := total(metrics, "out", "sink"); delivered == j.events {
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(cpu.Seconds(), "cpu-s")
			b.ReportMetric(peak, "peak-MiB")
			return
		} else if total(metrics, "rejected", `\w+`) > 0 || time.Now().After(deadline) {
			b.Fatalf("%d of %d events were delivered", delivered, j.events)
		}
	}
}

func get(b *testing.B, address, path string) []byte {
	response, err := http.Get("http://" + address + path)
	harness.Must(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Must(b, err)
	return body
}

// total adds up one of the event counters over the nodes with a role.
func total(metrics []byte, counter, role string) (sum int) {
	series := regexp.MustCompile(fmt.Sprintf(`^dataflow_events_%s_total\{.*role="%s".*\} (\d+)`, counter, role))
	for line := range bytes.Lines(metrics) {
		if match := series.FindSubmatch(line); match != nil {
			n, _ := strconv.Atoi(string(match[1]))
			sum += n
		}
	}
	return sum
}
