package honeycomb

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

// testServer is the batch API. It knows the keys that start with "good", and
// repeats any other in its refusal. An event's `first` is its status the first time.
type testServer struct {
	*httptest.Server
	mu       sync.Mutex
	accepted []string // "<key> <dataset> <event>"
	seen     map[string]bool
	maxBytes int
	// replies answer the next requests, each as "<status> <body>".
	replies []string
}

func newTestServer(t *testing.T, replies ...string) *testServer {
	s := &testServer{seen: map[string]bool{}, maxBytes: maxBatchBytes, replies: replies}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /1/batch/{dataset}", func(w http.ResponseWriter, r *http.Request) {
		var status int
		code, body, _ := strings.Cut(s.answer(r), " ")
		_, _ = fmt.Sscan(code, &status)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *testServer) answer(r *http.Request) (reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key, reader := r.Header.Get("X-Honeycomb-Team"), io.Reader(r.Body)
	switch r.Header.Get("Content-Encoding") {
	case "gzip":
		reader, _ = gzip.NewReader(r.Body)
	case "zstd":
		reader, _ = zstd.NewReader(r.Body, zstd.WithDecoderConcurrency(1))
	}
	content, _ := io.ReadAll(reader)
	var events []json.RawMessage
	switch {
	case len(s.replies) > 0:
		reply, s.replies = s.replies[0], s.replies[1:]
		return reply
	case strings.HasPrefix(key, "throttled"), r.PathValue("dataset") == "forbidden":
		return `403 {"error":"event dropped due to administrative throttling"}`
	case !strings.HasPrefix(key, "good"):
		return `401 {"error":"unknown API key ` + key + `"}`
	case len(content) > s.maxBytes:
		return `400 {"error":"request body is too large"}`
	case r.Header.Get("Content-Type") != "application/json" || json.Unmarshal(content, &events) != nil:
		return `400 {"error":"request body is malformed"}`
	}
	var results []string
	for _, raw := range events {
		var e struct{ Data struct{ First int } }
		if _ = json.Unmarshal(raw, &e); e.Data.First != 0 && !s.seen[string(raw)] {
			s.seen[string(raw)] = true
			results = append(results, fmt.Sprintf(`{"status": %d, "error": "not this one"}`, e.Data.First))
		} else {
			s.accepted, results = append(s.accepted, key+" "+r.PathValue("dataset")+" "+string(raw)), append(results, `{"status":202}`)
		}
	}
	return "200 [" + strings.Join(results, ",") + "]\n"
}

func (s *testServer) events() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(s.accepted)), "\n")
}

const fixed = "api_key: good-key, dataset: d"

func pipeline(url, settings string) string {
	return fmt.Sprintf("sources: {in: {type: stdin}}\nsinks: {out: {type: honeycomb, inputs: [in], url: %q, %s}}", url, settings)
}

// accepted is what the server holds once it has some bodies with the fixed key and dataset.
func accepted(bodies ...string) string {
	for i, body := range bodies {
		bodies[i] = `good-key d {"samplerate":1,"data":` + body + "}"
	}
	return strings.Join(bodies, "\n")
}

func expect(t *testing.T, server *testServer, rig *pipetest.Rig, events string, reasons ...string) {
	t.Helper()
	if got := server.events(); got != events {
		t.Errorf("the server has\n%.500s\nwant\n%.500s", got, events)
	}
	var errors []string
	for _, record := range rig.Rejected() {
		errors = append(errors, record.Error)
	}
	if len(errors) != len(reasons) || slices.ContainsFunc(reasons, func(reason string) bool { return !strings.Contains(fmt.Sprint(errors), reason) }) {
		t.Errorf("rejected %q, want %q", errors, reasons)
	}
}

func TestEachEventHasItsOwnResult(t *testing.T) {
	for _, codec := range []string{"none", "gzip", "zstd"} {
		server, rig := newTestServer(t), pipetest.New(t, Nodes)
		rig.Run(pipeline(server.URL, fixed+", compression: "+codec), `{"a\"":1.0}`, `{"first":400}`, `{"first":429}`, `{"first":500}`, `{"n":null}`)
		expect(t, server, rig, accepted(`{"a\"":1.0}`, `{"first":429}`, `{"first":500}`, `{"n":null}`), "400: not this one")
	}
}

func TestFaultsLoseNothing(t *testing.T) {
	for _, reply := range []string{
		`200 []`, `200 [{"status":202`, `200 <html>`, `429 {"error":"rate limited"}`, `503 `, `404 <html>`, `400 <html>`,
		`401 {"error":"unknown API key"}`, `400 {"error":"unknown API key"}`, `403 {"error":"throttled"}`,
	} {
		t.Run(reply, func(t *testing.T) {
			t.Parallel()
			server, rig := newTestServer(t, reply), pipetest.New(t, Nodes)
			rig.Run(pipeline(server.URL, fixed), `{"n":1}`, `{"n":2}`)
			expect(t, server, rig, accepted(`{"n":1}`, `{"n":2}`))
		})
	}
}

func TestADatasetIsBlamedOnlyOnceTheFilesKeyHasWorked(t *testing.T) {
	t.Parallel()
	server, rig := newTestServer(t), pipetest.New(t, Nodes)
	rig.Start(pipeline(server.URL, `api_key: good-key, dataset: "{{ to }}"`)).Send(`{"to":"forbidden"}`)
	pipetest.Eventually(t, "the hold", func() bool { return strings.Contains(rig.Stderr.String(), "check `api_key`") })
	rig.Send(`{"to":"d"}`)
	rig.Finish()
	expect(t, server, rig, accepted(`{"to":"d"}`), "403")
}

func TestAnEmpty202AcceptsAll(t *testing.T) {
	server, rig := newTestServer(t, "202 "), pipetest.New(t, Nodes)
	rig.Run(pipeline(server.URL, fixed), `{"n":1}`)
	expect(t, server, rig, "")
}

func TestShortReplyRepeatsOnlyTheTail(t *testing.T) {
	server, rig := newTestServer(t, `200 [{"status":202}]`), pipetest.New(t, Nodes)
	rig.Run(pipeline(server.URL, fixed), `{"n":1}`, `{"n":2}`)
	expect(t, server, rig, accepted(`{"n":2}`))
}

func TestLimits(t *testing.T) {
	fields := func(n, size int) string {
		members := make([]string, n)
		for i := range members {
			members[i] = fmt.Sprintf(`"f%d":"%s"`, i, strings.Repeat("x", size))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	server, rig := newTestServer(t), pipetest.New(t, Nodes)
	server.maxBytes = 70_000
	rig.Run(pipeline(server.URL, fixed), fields(2000, 0), fields(2001, 0), fields(1, 65536), fields(1, 65537), fields(20, 50_000), fields(2, 50_000), `{ }`, `[1]`)
	expect(t, server, rig, accepted(fields(2000, 0), fields(1, 65536)),
		"more than 2000 fields", `"f0" has 65537 bytes`, "limit of 1000000", "too large", "no fields", "not an object")
}

func TestOneProducersBadKeyStallsNobodyAndIsNeverShown(t *testing.T) {
	server, rig := newTestServer(t), pipetest.New(t, Nodes)
	rig.Vars["KEY"] = "wrong-SECRET"
	yaml := pipeline(server.URL, `api_key: "{{ key ?? secret('KEY') }}", dataset: "{{ to ?? 'd' }}", data: "{{ data }}"`)
	rig.Start(yaml).Send(
		`{"key":"bad-SECRET","data":{"n":1}}`, `{"key":"throttled-SECRET","data":{"n":2}}`, `{"key":"x\r\nSECRET: 1","data":{"n":3}}`,
		`{"key":"good-SECRET","to":"../x","data":{"n":4}}`, `{"to":"own","data":{"n":5}}`, `{"key":"good-a","to":"a b?%","data":{"n":6}}`,
	)
	pipetest.Eventually(t, "the rejections", func() bool { return len(rig.Rejected()) == 4 && server.events() != "" })
	// The fallback key is the file's, so its event has waited for it to be mended.
	rig.Vars["KEY"] = "good-b"
	rig.Reload(yaml)
	rig.Finish()
	expect(t, server, rig, `good-a a b?% {"samplerate":1,"data":{"n":6}}`+"\n"+`good-b own {"samplerate":1,"data":{"n":5}}`,
		"401: unknown API key ***", "403", "printable ASCII", "no slash")
	var shown strings.Builder
	rig.Node("out").Stats.Set.WritePrometheus(&shown)
	if fmt.Fprint(&shown, rig.Rejected(), rig.Stderr.String()); strings.Contains(shown.String(), "SECRET") {
		t.Errorf("a key is shown in:\n%s", shown.String())
	}
}

func TestSettingsAreChecked(t *testing.T) {
	for settings, want := range map[string]string{
		"dataset: d":                         "api_key",
		"api_key: k, dataset: a/b":           "no slash",
		"api_key: '', dataset: d":            "empty",
		fixed + ", data: 5":                  "takes an object",
		fixed + ", batch: {max_bytes: 5MiB}": "Honeycomb's limit",
	} {
		if got := pipetest.New(t, Nodes).Problems(pipeline("http://localhost", settings)); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", settings, got, want)
		}
	}
}
