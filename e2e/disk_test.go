//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/harness"
)

// A followed file feeds a spill and a rotating file while the process is killed at
// random. The followed file is rotated while it is down.
func TestDiskKillsLoseNothing(t *testing.T) {
	const rounds, linesPerRound = 8, 40_000
	var up atomic.Bool
	var mu sync.Mutex
	received := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for line := range strings.Lines(string(body)) {
			received[line] = true
		}
	}))
	defer server.Close()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	pipeline := fmt.Sprintf(`
sources:
  in: {type: file, paths: [app.log], follow: true}
sinks:
  remote: {type: http, inputs: [in], url: %q, queue: {max_bytes: 256KiB, when_full: spill}}
  local: {type: file, inputs: [in], path: out/copy.log, rotate: {max_bytes: 256KiB}}`, server.URL)
	line := func(i int) string { return fmt.Sprintf("{\"id\":%d,\"pad\":\"%0100d\"}\n", i, i) }
	exists := func(pattern string) bool {
		matches, _ := filepath.Glob(filepath.Join(dir, pattern))
		return len(matches) > 0
	}

	for round := range rounds {
		var text strings.Builder
		for i := range linesPerRound {
			text.WriteString(line(round*linesPerRound + i))
		}
		path := harness.WriteFile(t, dir, "app.log", text.String())
		positions := filepath.Join(dir, "data", "pipeline", "positions", "in.json")
		before, _ := os.ReadFile(positions)
		process := harness.Run(t, dir, pipeline)
		harness.Eventually(t, "the new file to be on record", func() bool {
			now, _ := os.ReadFile(positions)
			return string(now) != string(before) && exists("data/pipeline/spill/remote/*")
		})
		// Now and then it lives long enough to save positions.
		time.Sleep(time.Duration(random.IntN(60)+1200*(round%4/3)) * time.Millisecond)
		process.Kill()
		harness.Must(t, os.Rename(path, fmt.Sprint(path, ".", round)))
	}

	up.Store(true)
	process := harness.Run(t, dir, pipeline)
	harness.Eventually(t, "every line", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(received) >= rounds*linesPerRound
	})
	process.Stop(t)
	copied := map[string]bool{}
	files, _ := filepath.Glob(filepath.Join(dir, "out", "*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		harness.Must(t, err)
		for line := range strings.Lines(string(content)) {
			copied[line] = true
		}
	}
	for i := range rounds * linesPerRound {
		if !received[line(i)] || !copied[line(i)] || len(copied) != len(received) {
			t.Fatalf("line %d: sent %v, copied %v; %d sent and %d copied in all", i, received[line(i)], copied[line(i)], len(received), len(copied))
		}
	}
}
