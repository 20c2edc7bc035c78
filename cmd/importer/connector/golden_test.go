package connector_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/dataflow/dataflow/cmd/importer/connector"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// TestImports imports the files of each archive in testdata. Its last file is the
// expected pipeline or error.
func TestImports(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d archives: %v", len(paths), err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			must(t, err)
			want := &archive.Files[len(archive.Files)-1]
			got := importArchive(t, archive.Files[:len(archive.Files)-1])
			if *update {
				*want = got
				must(t, os.WriteFile(path, txtar.Format(archive), 0o600))
			}
			if diff := cmp.Diff(want.Name+"\n"+string(want.Data), got.Name+"\n"+string(got.Data)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func importArchive(t *testing.T, files []txtar.File) txtar.File {
	home, err := os.Getwd()
	must(t, err)
	t.Chdir(t.TempDir())
	defer t.Chdir(home)
	var names []string
	for _, file := range files {
		must(t, os.WriteFile(file.Name, file.Data, 0o600))
		names = append(names, file.Name)
	}
	pipeline, err := connector.ImportFiles(names...)
	if err != nil {
		return txtar.File{Name: "error", Data: []byte(err.Error() + "\n")}
	}
	return txtar.File{Name: "pipeline.yaml", Data: pipeline}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
