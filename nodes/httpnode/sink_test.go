package httpnode_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/httpnode"
)

// receiver is a server that records each request that it accepts as one line.
type receiver struct {
	pipetest.Buffer
	*httptest.Server
}

func receive(t *testing.T, status func(r *http.Request, body string) int, headers ...string) *receiver {
	got := &receiver{}
	got.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var content io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			content, _ = gzip.NewReader(r.Body)
		}
		body, _ := io.ReadAll(content)
		if status != nil {
			if code := status(r, string(body)); code != http.StatusOK {
				w.WriteHeader(code)
				return
			}
		}
		line := r.Method + " " + r.RequestURI
		for _, name := range headers {
			line += " " + r.Header.Get(name)
		}
		fmt.Fprintf(got, "%s %q\n", line, body)
	}))
	t.Cleanup(got.Close)
	return got
}

func sinkPipeline(url, settings string) string {
	return fmt.Sprintf("sources: {in: {type: stdin}}\nsinks: {out: {type: http, inputs: [in], url: %q, %s}}", url, settings)
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestSinkBodies(t *testing.T) {
	for settings, want := range map[string][]string{
		"token: abcd":                    {`POST /in application/x-ndjson Bearer abcd "{\"v\":1.0}\n2\n"`},
		"body: array, compression: gzip": {`POST /in application/json  "[{\"v\":1.0},2]"`},
		"body: single, method: put, username: u, password: p, headers: {content-type: a/b}": {
			`PUT /in a/b Basic dTpw "{\"v\":1.0}"`, `PUT /in a/b Basic dTpw "2"`,
		},
	} {
		server := receive(t, nil, "Content-Type", "Authorization")
		pipetest.New(t, httpnode.Nodes).Run(sinkPipeline(server.URL+"/in", settings), `{"v":1.0}`, `2`)
		expect(t, server.Lines(), want...)
	}
}

func TestSinkKeepsEventTextAsText(t *testing.T) {
	server, rig := receive(t, nil, "X-Tag"), pipetest.New(t, httpnode.Nodes)
	rig.Run(sinkPipeline(server.URL+"/a/{{ p }}?q={{ q ?? '' }}", `format: text, headers: {x-tag: "{{ h }}"}`),
		`{"p":"../b?c#d","q":"1&e=f g+"}`, `{"p":"b","h":"i:j"}`,
		`{"p":".."}`, `{"p":""}`, `{}`, `{"p":"b","h":"i\r\nX-Other: j"}`, `{"p":"`+strings.Repeat("x", 9000)+`"}`)
	expect(t, server.Lines(),
		`POST /a/..%2Fb%3Fc%23d?q=1%26e%3Df%20g%2B  "{\"p\":\"../b?c#d\",\"q\":\"1&e=f g+\"}\n"`,
		`POST /a/b?q= i:j "{\"p\":\"b\",\"h\":\"i:j\"}\n"`)
	if n := len(rig.Rejected()); n != 5 {
		t.Errorf("%d events were rejected, want 5", n)
	}
}

func TestSinkRejectsOnlyWhatTheEventIsToBlameFor(t *testing.T) {
	var attempts atomic.Int32
	server := receive(t, func(r *http.Request, body string) int {
		switch {
		case attempts.Add(1) == 1:
			return http.StatusServiceUnavailable
		case r.URL.Path == "/gone":
			return http.StatusNotFound
		case strings.Contains(body, "bad"):
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	rig := pipetest.New(t, httpnode.Nodes)
	rig.Run(sinkPipeline(server.URL+"/{{ p ?? 'main' }}", ""), `{"n":1}`, `{"bad":1}`, `{"p":"gone"}`)
	expect(t, server.Lines(), `POST /main "{\"n\":1}\n"`)
	var rejected []string
	for _, record := range rig.Rejected() {
		rejected = append(rejected, record.Payload)
	}
	expect(t, rejected, `{"bad":1}`, `{"p":"gone"}`)
}

func TestSinkHoldsOnAWrongTokenThoughTheURLVaries(t *testing.T) {
	for _, refusal := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		server := receive(t, func(r *http.Request, _ string) int {
			if r.Header.Get("Authorization") != "Bearer right" {
				return refusal
			}
			return http.StatusOK
		})
		rig := pipetest.New(t, httpnode.Nodes).Start(sinkPipeline(server.URL+"/{{ p }}", "token: wrong"))
		rig.Send(`{"p":1}`)
		pipetest.Eventually(t, "the fault", func() bool { return rig.Node("out").Fault != nil })
		rig.Reload(sinkPipeline(server.URL+"/{{ p }}", "token: right"))
		rig.Finish()
		expect(t, server.Lines(), `POST /1 "{\"p\":1}\n"`)
	}
}

func TestSinkProbe(t *testing.T) {
	server := receive(t, func(r *http.Request, _ string) int {
		if r.Header.Get("Authorization") == "" {
			return http.StatusUnauthorized
		}
		return http.StatusMethodNotAllowed
	})
	for settings, fails := range map[string]bool{"": true, "token: abcd": false} {
		nodes := pipetest.New(t, httpnode.Nodes).Compile(sinkPipeline(server.URL, settings)).Nodes
		if err := nodes[1].Probe(t.Context(), nil); (err != nil) != fails {
			t.Errorf("with %q: %v", settings, err)
		}
	}
}

func TestSinkMistakes(t *testing.T) {
	for _, c := range []struct{ url, settings, want string }{
		{"{{ callback }}", "", "only the path and query"},
		{"http://localhost{{ rest }}", "", "only the path and query"},
		{"localhost/in", "", "no scheme"},
		{"http://localhost", "body: array, format: text", "holds JSON"},
		{"http://localhost", "headers: {a b: c}", "name of a header"},
		{"http://localhost", "token: t, headers: {authorization: c}", "already sets"},
		{"http://localhost", "password: p", "needs a `username`"},
	} {
		if got := pipetest.New(t, httpnode.Nodes).Problems(sinkPipeline(c.url, c.settings)); !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %q, want %q", c.url, c.settings, got, c.want)
		}
	}
}
