package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

// Process is a running program. It is killed when its test ends, and its log is
// shown if that failed.
type Process struct {
	*exec.Cmd
	// Out and Log collect standard output and standard error, unless the command
	// had somewhere else for them.
	Out, Log pipetest.Buffer
	exited   chan struct{}
}

// Start starts a command.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Out
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Log
	}
	dieWithParent(cmd)
	cmd.WaitDelay = time.Second
	Must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if _, shared := t.(forSuite); !shared && t.Failed() {
			t.Logf("%s logged:\n%s", filepath.Base(cmd.Path), p.tail())
		}
	})
	return p
}

func (p *Process) tail() string {
	log := p.Log.String()
	if log == "" {
		log = p.Out.String()
	}
	return log[max(len(log)-4000, 0):]
}

// Dataflow starts the binary. env holds further NAME=VALUE pairs.
func Dataflow(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = append(append(os.Environ(), "XDG_STATE_HOME="+t.TempDir()), env...)
	return Start(t, cmd)
}

// Run writes pipeline.yaml in dir and runs it, with its data in dir/data.
func Run(t testing.TB, dir, pipeline string, flags ...string) *Process {
	t.Helper()
	path := WriteFile(t, dir, "pipeline.yaml", pipeline)
	return Dataflow(t, nil, append([]string{"run", path, "--data-dir", filepath.Join(dir, "data")}, flags...)...)
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.Process.Signal(signal) }

// Wait waits for the program to end, and returns its exit status.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	Eventually(t, filepath.Base(p.Path)+" to exit", p.Exited)
	return p.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and expects a clean exit.
func (p *Process) Stop(t testing.TB) {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	if status := p.Wait(t); status != 0 {
		t.Fatalf("exit status %d after SIGTERM", status)
	}
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// AwaitLog waits until standard error holds some text.
func (p *Process) AwaitLog(t testing.TB, text string) {
	t.Helper()
	Eventually(t, "the log line "+text, func() bool { return strings.Contains(p.Log.String(), text) })
}

// AwaitPort waits until the program accepts TCP connections.
func (p *Process) AwaitPort(t testing.TB, address string) {
	t.Helper()
	// A JVM on a busy machine can take minutes.
	for deadline := time.Now().Add(4 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return
		}
		if p.Exited() || time.Now().After(deadline) {
			t.Fatalf("%s does not listen on %s:\n%s", filepath.Base(p.Path), address, p.tail())
		}
	}
}

// CPU is the user and system time of a program that has ended.
func (p *Process) CPU() time.Duration { return p.ProcessState.UserTime() + p.ProcessState.SystemTime() }
