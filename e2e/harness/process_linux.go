package harness

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// dieWithParent keeps a test that crashes from leaving servers behind.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// PeakMiB is the most resident memory that a running program has had.
func (p *Process) PeakMiB(t testing.TB) float64 { return p.statusMiB(t, "VmHWM:") }

// ResidentMiB is a running program's resident memory.
func (p *Process) ResidentMiB(t testing.TB) float64 { return p.statusMiB(t, "VmRSS:") }

func (p *Process) statusMiB(t testing.TB, field string) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	Must(t, err)
	_, rest, _ := strings.Cut(string(status), field)
	var kiB float64
	_, err = fmt.Sscan(rest, &kiB)
	Must(t, err)
	return kiB / 1024
}
