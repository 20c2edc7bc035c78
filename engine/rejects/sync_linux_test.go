package rejects_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/rejects"
)

// The draft is the null device, which takes every write and refuses every sync.
func TestARewriteSyncsBeforeItRenames(t *testing.T) {
	host, path := new(engine.Host), filepath.Join(t.TempDir(), rejects.File)
	store(t, path, []engine.Record{record("1", "a", "bad"), record("2", "b", "bad")})
	_, release, err := rejects.Open(host, path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = release() }()
	if err := os.Symlink(os.DevNull, path+".new"); err != nil {
		t.Fatal(err)
	}
	_, err = rejects.Discard(t.Context(), host, filepath.Dir(path), rejects.Filter{Node: "a"})
	if err == nil || !strings.HasPrefix(err.Error(), "sync") || len(idsIn(t, path)) != 2 {
		t.Errorf("got %v and the records %v, want the sync's error and both", err, idsIn(t, path))
	}
}
