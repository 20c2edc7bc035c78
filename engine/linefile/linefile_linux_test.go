package linefile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func TestFilesAndFoldersAreTheOwnersAlone(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	dir := t.TempDir()
	f, err := Open(filepath.Join(dir, "a", "appended"), nil)
	must(t, err)
	must(t, f.Close())
	must(t, Replace(filepath.Join(dir, "b", "replaced"), nil))
	for name, want := range map[string]os.FileMode{"a": 0o700, "a/appended": 0o600, "b": 0o700, "b/replaced": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		if must(t, err); info.Mode().Perm() != want {
			t.Errorf("%s has the mode %o", name, info.Mode().Perm())
		}
	}
}

// A limit on the size of files cuts a write short, as a full disk does.
func TestAWriteThatIsCutShortIsTakenBack(t *testing.T) {
	const room = 1 << 20
	path := filepath.Join(t.TempDir(), "file")
	f, err := Open(path, nil)
	must(t, err)
	defer f.Close()
	must(t, f.Append([]byte("one\n")))

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: usual.Max}))
	err = f.Append(bytes.Repeat([]byte("long\n"), room))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if !errors.Is(err, syscall.EFBIG) {
		t.Fatalf("got %v, want the write's error", err)
	}

	must(t, f.Append([]byte("two\n")))
	if content, _ := os.ReadFile(path); string(content) != "one\ntwo\n" || f.Size() != 8 {
		t.Errorf("the file holds %.20q, and its size is given as %d", content, f.Size())
	}
}
