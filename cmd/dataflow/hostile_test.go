package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/e2e/harness"
)

var metricsLine = regexp.MustCompile(`^(#.*|\w+(\{(\w+="([^"\\]|\\.)*",?)*\})? \S+)$`)

// The text comes as a payload, as the reason for a rejection, and as a server's refusal.
func TestHostileTextStaysTextWhereItIsShown(t *testing.T) {
	t.Parallel()
	texts, dir, address := contract.Hostile(), t.TempDir(), harness.FreeAddress(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "refusal \x1b[2J\r"+strings.Join(texts, ""), http.StatusServiceUnavailable)
	}))
	defer server.Close()
	cmd := exec.Command("dataflow", "run", "--data-dir", dir, "--admin", address, harness.WriteFile(t, dir, "p.yaml", fmt.Sprintf(`
sources: {in: {type: stdin}}
transforms: {check: {type: map, inputs: in, steps: [reject: "bad {{ text }}"]}}
sinks: {out: {type: http, inputs: [in, check], url: %q}}`, server.URL)))
	stdin, err := cmd.StdinPipe()
	harness.Must(t, err)
	p := harness.Start(t, cmd)
	for _, text := range texts {
		fmt.Fprintf(stdin, "{\"text\":%s}\n", contract.Quote(text))
	}
	p.AwaitLog(t, "refusal")
	harness.Eventually(t, "the rejections", func() bool { return strings.Count(adminPage(t, address, "/api/rejected/records"), "\n") == len(texts) })

	for line := range strings.SplitSeq(strings.TrimSpace(adminPage(t, address, "/metrics")), "\n") {
		if !metricsLine.MatchString(line) || strings.Contains(line, "forged") {
			t.Errorf("/metrics has the line %q", line)
		}
	}
	for _, path := range []string{"/api/status", "/api/rejected"} {
		if page := adminPage(t, address, path); !json.Valid([]byte(page)) || !strings.Contains(page, "bad ") || strings.Contains(page, "<") {
			t.Errorf("%s is %q", path, page)
		}
	}
	for line := range strings.Lines(p.Log.String()) {
		if !strings.HasPrefix(line, "time=") {
			t.Errorf("the log has the line %q", line)
		}
	}
	for name, shown := range map[string]string{
		"the log":  p.Log.String(),
		"top":      harness.Output(t, "dataflow", "top", "--once", "--admin", address),
		"rejected": harness.Output(t, "dataflow", "rejected", "--admin", address),
	} {
		if at := strings.IndexFunc(shown, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }); at >= 0 || shown == "" {
			t.Errorf("%s is empty, or would steer a terminal: %q", name, shown[max(at-80, 0):at+1])
		}
	}
}

// A browser tests the page with markup in an event. This covers the paths that it does not take.
func TestThePageNeverReadsTextAsMarkup(t *testing.T) {
	scripts, _ := filepath.Glob("../admin/static/*.js")
	if len(scripts) == 0 {
		t.Fatal("found no scripts")
	}
	readsMarkup := regexp.MustCompile(`(inner|outer|Adjacent|set)HTML|document\.write|DOMParser|ContextualFragment|srcdoc|\beval\(`)
	for _, path := range scripts {
		script, err := os.ReadFile(path)
		harness.Must(t, err)
		if use := readsMarkup.Find(script); use != nil {
			t.Errorf("%s uses %s", path, use)
		}
	}
}

func adminPage(t *testing.T, address, path string) string {
	response, err := http.Get("http://" + address + path)
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return string(body)
}
