package admin_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

// rig is a folder of pipelines, running behind an admin address.
type rig struct {
	admin.Client
	t           *testing.T
	dir         string
	stdin       io.Writer
	stdout, log pipetest.Buffer
	handler     http.Handler
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start takes the names and contents of files in turn.
func start(t *testing.T, files ...string) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	r.write(files...)
	read, write := io.Pipe()
	host := &engine.Host{Log: slog.New(slog.NewTextHandler(&r.log, nil)), DataDir: t.TempDir(), Stdin: read, Stdout: &r.stdout}
	s := supervisor.New(host, supervisor.Options{DrainTimeout: pipetest.Patience})
	load := (&loader.Watched{Paths: []string{r.dir}}).Load
	host.WriteMetrics = s.WriteMetrics
	must(t, s.Start(load))
	listener, err := admin.Listen(":0")
	must(t, err)
	r.stdin, r.Address, r.handler = write, listener.Addr().String(), admin.Handler(s, admin.Guard{}, load)
	stop := admin.Serve(listener, r.handler, host.Log)
	t.Cleanup(func() {
		s.Abandon()
		_, _ = write.Close(), s.Stop()
		stop()
	})
	return r
}

func (r *rig) write(files ...string) {
	for i := 0; i < len(files); i += 2 {
		must(r.t, os.WriteFile(filepath.Join(r.dir, files[i]), []byte(files[i+1]), 0o600))
	}
}

func (r *rig) reload(files ...string) supervisor.Outcome {
	r.t.Helper()
	r.write(files...)
	outcome, err := r.Reload(r.t.Context())
	must(r.t, err)
	return outcome
}

func (r *rig) send(lines ...string) {
	_, err := io.WriteString(r.stdin, strings.Join(lines, "\n")+"\n")
	must(r.t, err)
}

func (r *rig) get(path string) (status int, body string) {
	r.t.Helper()
	response, err := http.Get("http://" + r.Address + path)
	must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(r.t, err)
	return response.StatusCode, string(text)
}

// await waits until a page holds some text, and returns the page.
func (r *rig) await(path, text string) (body string) {
	r.t.Helper()
	pipetest.Eventually(r.t, text+" in "+path, func() bool {
		_, body = r.get(path)
		return strings.Contains(body, text)
	})
	return body
}

// tap returns once it is attached. Its lines go to the buffer, and it closes ended.
func (r *rig) tap(node, when string, limit uint) (lines *pipetest.Buffer, ended chan struct{}) {
	lines, ended = new(pipetest.Buffer), make(chan struct{})
	go func() {
		defer close(ended)
		_ = r.Tap(r.t.Context(), node, when, limit, func(line admin.TapLine) error { return json.NewEncoder(lines).Encode(line) })
	}()
	pipetest.Eventually(r.t, "the tap to open", func() bool { return lines.String() != "" })
	return lines, ended
}

// through is stdin → map → stdout.
func through(step string) string {
	return "sources:\n  in: {type: stdin, secrets: [card]}\ntransforms:\n  edit: {type: map, inputs: [in], steps: [" + step +
		"]}\nsinks:\n  out: {type: stdout, inputs: [edit]}\n"
}
