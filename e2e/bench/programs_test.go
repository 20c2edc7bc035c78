//go:build e2e && linux

package bench

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/engine"
)

// Splunk Connect for Kafka is a jar, which runs on a standalone Kafka Connect worker.
const (
	connector     = "splunk-connector"
	connectorFile = "peers/splunk-connector.properties"
	workerFile    = "peers/splunk-connector-worker.properties"
)

func (e entrant) isPeer() bool { return e.program != "dataflow" && e.program != "floor" }

func (e entrant) variable() string {
	return "DATAFLOW_BENCH_" + strings.ToUpper(strings.ReplaceAll(e.program, "-", "_"))
}

func (e entrant) path(b *testing.B) string {
	switch e.program {
	case "dataflow":
		return harness.Binary(b)
	case "floor":
		return floorBinary(b)
	default:
		return os.Getenv(e.variable())
	}
}

func (e entrant) command(b *testing.B, env []string) *exec.Cmd {
	switch path := e.path(b); e.program {
	case "dataflow":
		if e.config == connectorFile {
			imported := harness.Output(b, path, "import", "connect", expand(b, connectorFile, env), expand(b, workerFile, env))
			e.config = harness.WriteFile(b, b.TempDir(), "imported.yaml", imported)
		}
		return exec.Command(path, "run", e.config, "--data-dir", b.TempDir())
	case "floor":
		return exec.Command(path, e.config)
	case connector:
		// The heap is what Kafka's own start script gives a worker.
		return exec.Command("java", "-Xms256m", "-Xmx2g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
			"-cp", harness.ConnectClasspath(b)+string(filepath.ListSeparator)+path,
			"org.apache.kafka.connect.cli.ConnectStandalone", expand(b, workerFile, env), expand(b, e.config, env))
	case "vector": // which leaves variables alone by default
		return exec.Command(path, "--config", expand(b, e.config, env))
	default:
		return exec.Command(path, "--config", e.config)
	}
}

// expand returns the path of a copy of a file, with its variables filled in.
func expand(b *testing.B, path string, env []string) string {
	content, err := os.ReadFile(path)
	harness.Must(b, err)
	text := string(content)
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		text = strings.ReplaceAll(text, "${"+name+"}", value)
	}
	return harness.WriteFile(b, b.TempDir(), filepath.Base(path), text)
}

func (e entrant) start(b *testing.B, env []string) *harness.Process {
	cmd, admin := e.command(b, env), harness.FreeAddress(b)
	profiled := *profileTo != "" && e.program == "dataflow"
	if e.watched || profiled {
		cmd.Args = append(cmd.Args, "--admin", admin)
	}
	cmd.Env = slices.Concat(os.Environ(), env, e.env)
	p := harness.Start(b, cmd)
	if profiled {
		p.AwaitPort(b, admin)
		go func() {
			if profile := get(admin + "/debug/pprof/profile?seconds=1"); len(profile) > 0 {
				_ = os.WriteFile(filepath.Join(*profileTo, harness.Unique(filepath.Base(b.Name()))), profile, 0o600)
			}
		}()
	}
	if e.watched {
		go func() {
			for !p.Exited() && engine.Sleep(context.Background(), time.Second) {
				get(admin + "/metrics")
				get(admin + "/api/status")
			}
		}()
	}
	return p
}

func get(address string) []byte {
	reply, err := http.Get("http://" + address)
	if err != nil {
		return nil
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return body
}
