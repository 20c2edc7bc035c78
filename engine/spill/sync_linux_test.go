package spill

import (
	"os"
	"strings"
	"testing"
)

// The null device takes every write and refuses every sync.
func TestAppendSyncs(t *testing.T) {
	log := open(t, t.TempDir())
	defer log.Close()
	must(t, log.Append(text("first")))
	log.writing.close()
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	must(t, err)
	log.writing.file = null
	if err := log.Append(text("second")); err == nil || !strings.HasPrefix(err.Error(), "sync") {
		t.Errorf("got %v, want the sync's error", err)
	}
}
