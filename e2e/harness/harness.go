// Package harness builds the binary and starts real servers on loopback. A test
// whose server cannot be had fails: nothing here skips.
package harness

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

var suite struct {
	sync.Mutex
	dir      string
	cleanups []func()
}

// Main runs a package's tests, then stops the servers that they shared.
func Main(m *testing.M) {
	var err error
	if suite.dir, err = os.MkdirTemp("", "dataflow-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(suite.dir)
	defer func() {
		for _, cleanup := range suite.cleanups {
			cleanup()
		}
	}()
	m.Run()
}

// Shared returns a function that makes a value, such as a server, for the first
// test that asks, and keeps it for all. The testing.TB that start is given has
// folders and cleanups that last until the last test has ended.
func Shared[T any](start func(testing.TB) T) func(testing.TB) T {
	var mu sync.Mutex
	var value *T
	return func(t testing.TB) T {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if value == nil {
			value = new(start(forSuite{t}))
		}
		return *value
	}
}

type forSuite struct{ testing.TB }

func (forSuite) Cleanup(cleanup func()) {
	suite.Lock()
	defer suite.Unlock()
	suite.cleanups = append([]func(){cleanup}, suite.cleanups...)
}

func (s forSuite) TempDir() string {
	dir, err := os.MkdirTemp(suite.dir, "")
	Must(s, err)
	return dir
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pipetest.Eventually(t, what, holds)
}

// Output runs a command to its end, and returns its standard output.
func Output(t testing.TB, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", name, err, out, stderr.String())
	}
	return string(out)
}

// Repo is the root of the repository.
var Repo = Shared(func(t testing.TB) string { return filepath.Dir(strings.TrimSpace(Output(t, "go", "env", "GOMOD"))) })

// Build builds a command of this module, given by its folder.
func Build(t testing.TB, folder string) string {
	path := filepath.Join(t.TempDir(), filepath.Base(folder))
	Output(t, "go", "build", "-C", Repo(t), "-o", path, "./"+folder)
	return path
}

// Binary is the path of dataflow: $DATAFLOW_E2E_BINARY, or else a fresh build.
var Binary = Shared(func(t testing.TB) string {
	if path := os.Getenv("DATAFLOW_E2E_BINARY"); path != "" {
		return path
	}
	return Build(t, "cmd/dataflow")
})

// WriteFile writes a file, and returns its path.
func WriteFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Unique returns a name, for a topic or group, that no earlier run has used.
func Unique(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:10]) }

var portsTried atomic.Int32

// FreeAddress returns a loopback address that is free for TCP and UDP. Its port
// is below those that the kernel gives to outgoing connections, so it stays free
// while a server restarts.
func FreeAddress(t testing.TB) string {
	const first, count = 20_000, 12_000
	for range count {
		address := fmt.Sprint("127.0.0.1:", first+(os.Getpid()*211+int(portsTried.Add(1)))%count)
		tcp, err := net.Listen("tcp", address)
		if err != nil {
			continue
		}
		udp, err := net.ListenPacket("udp", address)
		if tcp.Close(); err == nil {
			udp.Close()
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}
