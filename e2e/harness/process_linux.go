package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// dieWithParent keeps a test that crashes from leaving servers behind.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// PeakMiB is the most resident memory that a program has had, or 0 once it has ended.
func (p *Process) PeakMiB(t testing.TB) float64 { return p.statusMiB(t, "VmHWM:") }

// ResidentMiB is a running program's resident memory.
func (p *Process) ResidentMiB(t testing.TB) float64 { return p.statusMiB(t, "VmRSS:") }

func (p *Process) statusMiB(t testing.TB, field string) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	_, rest, alive := strings.Cut(string(status), field)
	if err != nil || !alive {
		return 0
	}
	var kiB float64
	_, err = fmt.Sscan(rest, &kiB)
	Must(t, err)
	return kiB / 1024
}

// CPUSoFar is the user and system time of a running program, to a hundredth of a second.
func (p *Process) CPUSoFar(t testing.TB) time.Duration {
	t.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	Must(t, err)
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	Must(t, err)
	return (user + system) * 10 * time.Millisecond
}

// AwaitIdle waits until the program has used next to no CPU for a second.
func (p *Process) AwaitIdle(t testing.TB) {
	t.Helper()
	Eventually(t, "the process to be idle", func() bool {
		before := p.CPUSoFar(t)
		time.Sleep(time.Second)
		return p.CPUSoFar(t)-before <= 30*time.Millisecond
	})
}
