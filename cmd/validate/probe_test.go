package validate

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestConnect(t *testing.T) {
	var requests atomic.Int32
	up := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			t.Errorf("the probe wrote %q", body)
		}
		if r.Header.Get("Authorization") != "Splunk right-token" {
			http.Error(w, `{"text":"Invalid token","code":4}`, http.StatusForbidden)
		} else if r.Method == http.MethodPost {
			http.Error(w, `{"text":"No data","code":5}`, http.StatusBadRequest)
		} else {
			fmt.Fprint(w, `{"text":"HEC is healthy","code":17}`)
		}
	}))
	defer up.Close()
	path := filepath.Join(t.TempDir(), "p.yaml")
	const pipeline = `sources: {in: {type: stdin}}
sinks:
  good: {type: splunk_hec, inputs: in, urls: "%s", token: right-token}
  bad: {type: splunk_hec, inputs: in, urls: "%[1]s", token: wrong-token}`
	if err := os.WriteFile(path, fmt.Appendf(nil, pipeline, up.URL), 0o600); err != nil {
		t.Fatal(err)
	}

	if ok, err := Run(t.Context(), []string{path}, Options{}, io.Discard, io.Discard); !ok || err != nil || requests.Load() > 0 {
		t.Fatalf("without --connect: valid %v, error %v, %d requests", ok, err, requests.Load())
	}
	var out strings.Builder
	ok, err := Run(t.Context(), []string{path}, Options{Connect: true}, &out, &out)
	report := out.String()
	if ok || err != nil || !strings.Contains(report, "p.yaml:4:3: `bad` cannot use its server") ||
		!strings.Contains(report, "reached good") || strings.Contains(report, "wrong-token") {
		t.Errorf("valid %v, error %v:\n%s", ok, err, report)
	}
}
