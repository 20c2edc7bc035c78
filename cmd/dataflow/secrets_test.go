package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/engine/rejects"
)

// secretsRun is a garden's pipeline file, and an event for it.
type secretsRun struct {
	*garden
	dir, path, event string
}

func newSecretsRun(t *testing.T) *secretsRun {
	t.Parallel()
	r := &secretsRun{garden: plantGarden(t), dir: t.TempDir()}
	card, _ := r.secret("field that a source lists in `secrets`")
	key, _ := r.secret("value of secret()")
	r.event, r.env = `{"id":1,"card":"`+card+`"}`+"\n", append(r.env, "KEY="+key)
	r.write(r.pipeline())
	return r
}

func (r *secretsRun) write(pipeline string) {
	r.path = harness.WriteFile(r.t, r.dir, "p.yaml", pipeline)
}

func (r *secretsRun) start(args ...string) (_ *harness.Process, stdin io.Writer) {
	cmd := exec.Command("dataflow", args...)
	cmd.Env = append(os.Environ(), r.env...)
	stdin, err := cmd.StdinPipe()
	harness.Must(r.t, err)
	return harness.Start(r.t, cmd), stdin
}

// finished searches all that a command writes.
func (r *secretsRun) finished(p *harness.Process, status int) {
	r.t.Helper()
	if got := p.Wait(r.t); got != status {
		r.t.Fatalf("%s: exit status %d, want %d", p.Args, got, status)
	}
	r.search(strings.Join(p.Args[:2], " "), p.Out.String()+p.Log.String())
}

func (r *secretsRun) run(status int, args ...string) {
	r.t.Helper()
	p, _ := r.start(args...)
	r.finished(p, status)
}

// misspelt has a mistake on the line of every secret, and diagnostics quote lines.
func (r *secretsRun) misspelt() string {
	return strings.ReplaceAll(r.pipeline(), "{type:", "{oops: 1, type:")
}

func TestPlantedSecretsStayOutOfDiagnostics(t *testing.T) {
	r := newSecretsRun(t)
	r.run(0, "validate", r.path)
	r.run(0, "graph", r.path)
	r.run(1, "validate", "--connect", r.path)
	r.write(r.misspelt())
	r.run(1, "validate", r.path)
	r.run(1, "validate", "--format", "json", r.path)
	// With no type, nothing says which settings are secret.
	r.write(strings.ReplaceAll(r.pipeline(), "{type: ", "{type: x"))
	r.run(1, "validate", r.path)
}

func TestPlantedSecretsStayOutOfADryRun(t *testing.T) {
	r := newSecretsRun(t)
	p, stdin := r.start("run", r.path, "--dry-run", "--drain-timeout", "1s")
	fmt.Fprint(stdin, r.event)
	last := fmt.Sprintf(`"sink":"out%d"`, len(r.sinks)-1)
	harness.Eventually(t, "the sinks to print", func() bool { return strings.Contains(p.Out.String(), last) })
	p.Signal(syscall.SIGTERM)
	// The sinks whose registry refuses them cannot drain.
	r.finished(p, 1)
}

func TestPlantedSecretsStayOutOfARun(t *testing.T) {
	r, address := newSecretsRun(t), harness.FreeAddress(t)
	p, stdin := r.start("run", r.path, "--data-dir", r.dir, "--admin", address, "--log-level", "debug", "--drain-timeout", "1s")
	p.AwaitPort(t, address)
	get := func(path string) string { return adminPage(t, address, path) }
	harness.Eventually(t, "the pipeline to start", func() bool { return strings.Contains(get("/api/status"), "tripped") })

	var taps []*harness.Process
	for _, port := range []string{"events", "marked", "tripped.rejected", fmt.Sprintf("out%d.rejected", len(r.sinks)-1)} {
		tap, _ := r.start("tap", port, "--admin", address, "--meta", "--limit", "1")
		tap.AwaitLog(t, "tapping")
		taps = append(taps, tap)
	}
	fmt.Fprint(stdin, r.event)
	for _, tap := range taps {
		r.finished(tap, 0)
	}
	for i := range r.sinks {
		p.AwaitLog(t, fmt.Sprintf("node=out%d ", i))
	}
	harness.Eventually(t, "a server's words in a record", func() bool { return strings.Contains(get("/api/rejected/records"), "echo Bearer") })

	r.write(r.misspelt())
	outcome, err := admin.Client{Address: address}.Reload(t.Context())
	harness.Must(t, err)
	r.search("a failed reload", fmt.Sprint(outcome))
	for _, path := range []string{"/api/status", "/api/rejected", "/api/rejected/records", "/metrics", "/readyz", "/debug/pprof/goroutine?debug=2"} {
		r.search(path, get(path))
	}
	r.run(0, "top", "--once", "--admin", address)
	p.Signal(syscall.SIGTERM)
	r.finished(p, 1)
	stored, err := os.ReadFile(filepath.Join(r.dir, "p", rejects.File))
	harness.Must(t, err)
	r.search(rejects.File, string(stored))
}
