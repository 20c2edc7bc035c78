package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
)

// LockFile is held in a pipeline's folder by the process that uses the folder.
const LockFile = "lock"

// Lock keeps other processes out of a pipeline's data folder. The lock belongs to
// the process, so it passes from a removed pipeline to one that is put back.
func Lock(host *engine.Host, pipeline string) (unlock func() error, err error) {
	if host.DryRun {
		return func() error { return nil }, nil
	}
	dir := filepath.Join(host.DataDir, pipeline)
	_, unlock, err = engine.Share(host, "lock "+dir, func() (*flock.Flock, error) { return lockFolder(dir) })
	return unlock, err
}

func lockFolder(dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, LockFile))
	locked, err := false, os.MkdirAll(dir, 0o700)
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the data folder %s: %w; choose another with --data-dir", dir, dsl.Cause(err))
	}
	// The process id only improves the message, and Windows allows no access to it.
	if locked {
		_ = os.WriteFile(lock.Path(), []byte(strconv.Itoa(os.Getpid())), 0o600)
		return lock, nil
	}
	holder := "another process"
	if pid, _ := os.ReadFile(lock.Path()); len(pid) > 0 {
		holder += " (pid " + string(pid) + ")"
	}
	return nil, fmt.Errorf("the data folder %s is locked, in use by %s: reach that process through its --admin address, "+
		"or give a second copy its own --data-dir", dir, holder)
}
