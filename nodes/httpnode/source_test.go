package httpnode_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/httpnode"
)

func sourcePipeline(address, settings, sink string) string {
	return fmt.Sprintf("sources: {in: {type: http, listen: %q, %s}}\nsinks: {out: {inputs: [in], %s}}", address, settings, sink)
}

// post returns the status and text of the answer. headers holds names and values in turn.
func post(t *testing.T, address, body string, headers ...string) (int, string) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func gzipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(w, text)
	w.Close()
	return buffer.String()
}

func TestSourceBodies(t *testing.T) {
	address := harness.FreeAddress(t)
	rig := pipetest.New(t, httpnode.Nodes).Start(sourcePipeline(address, "max_body_bytes: 64KiB", "type: stdout"))
	zipped := []string{"Content-Encoding", "gzip"}
	for _, c := range []struct {
		body     string
		headers  []string
		status   int
		want     string
		rejected int
	}{
		{"", nil, 200, "", 0},
		{"\ufeff{\"a\":1.0}\r\n\r\n[2]\r\n", nil, 200, `{"a":1.0} [2]`, 0},
		{"[\n  {\"a\": 1},\n  2\n]", nil, 200, `{"a": 1} 2`, 0},
		{"[1,2]", []string{"Content-Type", "application/x-ndjson"}, 200, `[1,2]`, 0},
		{"{\n  \"a\": [\n    1\n  ]\n}\n", nil, 200, `{"a":[1]}`, 0},
		{"{\n\"a\":1\n}\n{\n\"a\":2\n}{}", nil, 200, `{"a":1} {"a":2} {}`, 0},
		{"{}\n{oops\n3", nil, 200, `{} 3`, 1},
		{"{oops\n{}", nil, 200, `{}`, 1},
		{"[\n{\"a\":1},\n{\"a\":2}\n", nil, 400, "", 0},
		{"{\n  \"a\": [\n    1\n", nil, 400, "", 0},
		{strings.Repeat("1\n", 10_000), nil, 200, strings.Repeat("1 ", 10_000), 0},
		{gzipped("1\n") + gzipped("2"), zipped, 200, "1 2", 0},
		{gzipped("1\n2\n")[:15], zipped, 400, "", 0},
		{gzipped(strings.Repeat("1\n", 1<<20)), zipped, 413, "", 0},
		{strings.Repeat(" ", 64<<10+1), nil, 413, "", 0},
		{"1", []string{"Content-Encoding", "br"}, 415, "", 0},
		{"1", []string{"Origin", "https://example.com"}, 403, "", 0},
	} {
		printed, rejected := len(rig.Stdout.Lines()), len(rig.Rejected())
		// The answer comes after the events, so there is nothing to wait for.
		status, text := post(t, address, c.body, c.headers...)
		got := strings.Join(rig.Stdout.Lines()[printed:], " ")
		if rejected = len(rig.Rejected()) - rejected; status != c.status || got != strings.TrimSpace(c.want) || rejected != c.rejected {
			t.Errorf("%.40q: got %d %q, %.60q and %d rejected", c.body, status, text, got, rejected)
		}
	}
}

func TestSourceKeepsALineBreakInAnInfluxString(t *testing.T) {
	address := harness.FreeAddress(t)
	rig := pipetest.New(t, httpnode.Nodes).Start(sourcePipeline(address, "format: influx", "type: stdout"))
	post(t, address, "\ufeff# note\r\nm s=\"a\nstray v=1\"\r\nbad\nn v=2\n")
	want := []string{`{"measurement":"m","tags":{},"fields":{"s":"a\nstray v=1"}}`, `{"measurement":"n","tags":{},"fields":{"v":2.0}}`}
	if got := rig.Stdout.Lines(); !slices.Equal(got, want) || len(rig.Rejected()) != 1 {
		t.Errorf("got %q, and rejected %+v", got, rig.Rejected())
	}
}

func TestSourceTokenAndMetadata(t *testing.T) {
	address := harness.FreeAddress(t)
	rig := pipetest.New(t, httpnode.Nodes).Start(fmt.Sprintf(`
sources: {in: {type: http, listen: %q, token: sesame, format: text}}
transforms: {meta: {type: map, inputs: [in], steps: [{set: {$event: ["{{ $event }}", "{{ $meta.path }}", "{{ $meta.headers }}"]}}]}}
sinks: {out: {type: stdout, inputs: [meta]}}`, address))
	for _, wrong := range []string{"", "Bearer sesam", "Basic sesame"} {
		if status, _ := post(t, address, "no", "Authorization", wrong); status != http.StatusUnauthorized {
			t.Errorf("%q: got %d", wrong, status)
		}
	}
	post(t, address+"/logs?key=k", "yes", "Authorization", "bearer sesame", "Cookie", "c", "X-Api-Key", "k", "User-Agent", "u", "X-Env", "a", "X-Env", "b")
	expect(t, rig.Stdout.Lines(), `["yes","/logs",{"user-agent":"u","x-env":"a, b"}]`)
}

func TestSourceAnswersOnlyForWhatIsFinished(t *testing.T) {
	var up atomic.Bool
	server := receive(t, func(*http.Request, string) int {
		if up.Load() {
			return http.StatusOK
		}
		return http.StatusBadGateway
	})
	address, sink := harness.FreeAddress(t), "type: http, body: single, queue: {max_bytes: 1}, url: "+server.URL
	rig := pipetest.New(t, httpnode.Nodes).Start(sourcePipeline(address, "timeout: 500ms", sink))
	for i, want := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests} {
		if status, text := post(t, address, fmt.Sprint(i)); status != want {
			t.Errorf("request %d: got %d %s, want %d", i, status, text, want)
		}
	}
	up.Store(true)
	harness.Must(t, rig.Stop(pipetest.Patience))
	expect(t, server.Lines(), `POST / "0"`)
}

func TestSourceRequestOutlivesReloadAndStop(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	server := receive(t, func(*http.Request, string) int {
		close(arrived)
		<-release
		return http.StatusOK
	})
	address, sink, answer := harness.FreeAddress(t), "type: http, url: "+server.URL, make(chan int)
	rig := pipetest.New(t, httpnode.Nodes).Start(sourcePipeline(address, "timeout: 1m", sink))
	go func() {
		status, _ := post(t, address, "1")
		answer <- status
	}()
	<-arrived
	rig.Reload(sourcePipeline(address, "token: sesame", sink))
	pipetest.Eventually(t, "the new token to be needed", func() bool {
		status, _ := post(t, address, "")
		return status == http.StatusUnauthorized
	})
	stopped := make(chan error)
	go func() { stopped <- rig.Stop(pipetest.Patience) }()
	close(release)
	if status, err := <-answer, <-stopped; status != http.StatusOK || err != nil {
		t.Errorf("got %d and %v", status, err)
	}
}
