package loader_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

// The clock is synctest's, so waiting for the watcher takes no time.
func TestWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		at := func(name string) string { return filepath.Join(dir, name) }
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		write := func(file, name string) {
			must(os.MkdirAll(filepath.Dir(at(file)), 0o700))
			must(os.WriteFile(at(file), []byte("name: "+name+"\nsources:\n  in: {type: generate}\nsinks:\n  out: {type: discard, inputs: [in]}\n"), 0o600))
		}
		write("..1/p.yaml", "one")
		must(os.Symlink("..1", at("..data")))
		must(os.Symlink("..data/p.yaml", at("p.yaml")))
		files := &loader.Watched{Paths: []string{dir}}
		_, err := files.Load()
		must(err)

		var loads pipetest.Buffer
		go files.Watch(t.Context(), func(load func() ([]*compiler.Pipeline, error)) {
			pipelines, _ := load()
			for _, p := range pipelines {
				if p.Doc.Diagnostics().Failed() {
					p.Plan.Name = "broken"
				}
				_, _ = loads.Write([]byte(p.Plan.Name + " "))
			}
		})
		seen := 0
		expect := func(after, want string) {
			t.Helper()
			time.Sleep(time.Minute)
			if got := strings.TrimSpace(loads.String()[seen:]); got != want {
				t.Fatalf("after %s it loaded %q, want %q", after, got, want)
			}
			seen = len(loads.String())
		}
		write(".p.yaml.swp", "swap")
		write("p.test.yaml", "test")
		expect("files that are no pipelines", "")

		write("..2/p.yaml", "two")
		must(os.Symlink("..2", at("..data_tmp")))
		must(os.Rename(at("..data_tmp"), at("..data")))
		expect("a ConfigMap's swap", "two")

		must(os.Rename(at("p.yaml"), at("p.yaml~")))
		time.Sleep(200 * time.Millisecond)
		write("p.yaml", "three")
		expect("an editor's save", "three")

		write("q.yaml", "${file:name}")
		expect("a new file", "three broken")
		must(os.WriteFile(at("name"), []byte("abc"), 0o600))
		expect("the file that it names", "three abc")
		must(os.Remove(at("q.yaml")))
		expect("its removal", "three")

		if runtime.GOOS == "linux" {
			file, err := os.OpenFile(at("p.yaml"), os.O_WRONLY|os.O_APPEND, 0)
			must(err)
			_, err = file.WriteString("# valid so far\n")
			must(err)
			expect("half a write", "")
			must(file.Close())
			expect("the writer's close", "three")
		}
	})
}
