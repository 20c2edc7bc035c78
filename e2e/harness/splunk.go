package harness

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

// Splunk is an HEC endpoint behind a gate, at which a test can delay or answer
// requests. It is the real one at $DATAFLOW_E2E_SPLUNK_HEC, or else hectest.
type Splunk struct {
	// URL is the gate. Events must be sent with Source as their source.
	URL, Token, Source string

	gate   atomic.Pointer[Gate]
	server *hectest.Server
	api    string
}

// Gate sees each request first. If it reports true, it has answered it.
type Gate func(http.ResponseWriter, *http.Request) (answered bool)

// Splunk's container makes its own certificate when it starts.
var trusting = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 16}

// StartSplunk starts the gate, and hectest unless the environment names a server.
func StartSplunk(t testing.TB) *Splunk {
	s := &Splunk{Token: os.Getenv("DATAFLOW_E2E_SPLUNK_TOKEN"), Source: Unique("e2e"), api: os.Getenv("DATAFLOW_E2E_SPLUNK_API")}
	hec := os.Getenv("DATAFLOW_E2E_SPLUNK_HEC")
	if hec == "" {
		s.server = hectest.Start(t, hectest.Options{})
		hec, s.Token = s.server.URL, hectest.Token
	}
	target, err := url.Parse(hec)
	Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = trusting
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate := s.gate.Load(); gate == nil || *gate == nil || !(*gate)(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(gate.Close)
	s.URL = gate.URL
	return s
}

// SetGate sets the gate, or with nil opens it.
func (s *Splunk) SetGate(gate Gate) { s.gate.Store(&gate) }

// Indexed returns the text of the events that have been indexed. A real server
// is asked through its search API, and may need a moment to show them all.
func (s *Splunk) Indexed(t testing.TB) (events []string) {
	t.Helper()
	if s.server != nil {
		for _, e := range s.server.Events() {
			events = append(events, e.Text())
		}
		return events
	}
	reply, err := (&http.Client{Transport: trusting}).PostForm(s.api+"/services/search/v2/jobs/export", url.Values{
		"search": {`search index=* source="` + s.Source + `" | table _raw`}, "output_mode": {"json"}, "earliest_time": {"0"},
	})
	Must(t, err)
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		t.Fatalf("the search API answered %s", reply.Status)
	}
	for decoder := json.NewDecoder(reply.Body); ; {
		var row struct {
			Preview bool
			Result  *struct {
				Raw string `json:"_raw"`
			}
		}
		if err := decoder.Decode(&row); errors.Is(err, io.EOF) {
			return events
		} else if Must(t, err); row.Result != nil && !row.Preview {
			events = append(events, row.Result.Raw)
		}
	}
}
