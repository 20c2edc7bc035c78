package linefile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// The null device takes every write and refuses every sync, so these fail only
// if the sync is made and heeded.

func TestAppendSyncs(t *testing.T) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	expectFailedSync(t, (&File{file: null}).Append([]byte("line\n")))
}

func TestReplaceSyncsBeforeItRenames(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.Symlink(os.DevNull, path+".new"); err != nil {
		t.Fatal(err)
	}
	expectFailedSync(t, Replace(path, []byte("new")))
	if _, err := os.Lstat(path); err == nil {
		t.Error("the file was replaced all the same")
	}
}

func TestSyncDirSyncs(t *testing.T) { expectFailedSync(t, SyncDir(os.DevNull)) }

func expectFailedSync(t *testing.T, err error) {
	t.Helper()
	if failed, ok := errors.AsType[*os.PathError](err); !ok || failed.Op != "sync" || !errors.Is(failed, syscall.EINVAL) {
		t.Errorf("got %v, want the sync's error", err)
	}
}
