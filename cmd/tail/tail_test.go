package tail_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dataflow/dataflow/cmd/tail"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

func TestFollowsAcrossRotation(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "api.log")
	if err := os.WriteFile(path, []byte("old\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var out pipetest.Buffer
	ended := make(chan error)
	go func() {
		ended <- tail.Run(ctx, tail.Options{Dir: dir, Service: "api", Seek: 100, Raw: true, Follow: true}, &out)
	}()
	pipetest.Eventually(t, "the first line", func() bool { return out.String() == "old\n" })
	err := errors.Join(os.Rename(path, path+".1"), os.WriteFile(path, []byte("new\n"), 0o600))
	pipetest.Eventually(t, "the new file", func() bool { return out.String() == "old\nnew\n" })
	if stop(); errors.Join(err, <-ended) != nil {
		t.Fatal("tail failed", err)
	}
}
