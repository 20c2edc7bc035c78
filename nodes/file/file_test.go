package file_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/file"
)

type rig struct {
	*pipetest.Rig
	t *testing.T
}

func newRig(t *testing.T) rig {
	t.Parallel()
	return rig{pipetest.New(t, file.Nodes), t}
}

func (r rig) must(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}

func (r rig) path(name string) string { return filepath.Join(r.Dir, name) }

func (r rig) append(name, text string) {
	f, err := os.OpenFile(r.path(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	r.must(err)
	defer f.Close()
	_, err = f.WriteString(text)
	r.must(err)
}

func (r rig) read(name string) string {
	content, err := os.ReadFile(r.path(name))
	r.must(err)
	return string(content)
}

// await waits until the pipeline has printed these lines, in any order.
func (r rig) await(want ...string) {
	r.t.Helper()
	pipetest.Eventually(r.t, fmt.Sprint(want), func() bool { return len(r.Stdout.Lines()) >= len(want) })
	if got := slices.Sorted(slices.Values(r.Stdout.Lines())); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

func reading(settings string) string {
	return "sources: {in: {type: file, format: text, " + settings + "}}\nsinks: {out: {type: stdout, inputs: [in], format: text}}"
}

var following = reading(`paths: ["*.log"], follow: true`)

func TestReadTakesFilesAsPeopleSaveThem(t *testing.T) {
	r := newRig(t)
	r.append("a.log", "\ufeffone\r\n\r\n  \ntwo\n"+strings.Repeat("x", 100_000)+"\nthree")
	r.append("b[1].txt", "four\n")
	r.append("skip.log", "no\n")
	got := r.Run(reading(`paths: ["*.log", a.log, "b[1].txt"], exclude: skip.*, max_event_bytes: 1KiB`))
	if !slices.Equal(got, []string{"one", "two", "three", "four"}) {
		t.Fatalf("got %q", got)
	}
	if records := r.Rejected(); len(records) != 1 || !records[0].Truncated || !strings.Contains(records[0].Error, "a.log, line 5: the line is longer than the limit of 1KiB") {
		t.Fatalf("got %+v", records)
	}
}

func TestFollowWaitsForTheEndOfALineAndResumes(t *testing.T) {
	r := newRig(t)
	r.append("a.log", "one\ntw")
	r.Start(following)
	r.await("one")
	r.append("b.log", "new\n")
	r.await("one", "new")
	r.must(r.Stop(pipetest.Patience))
	r.append("a.log", "o\n")
	r.Start(following)
	r.await("one", "new", "two")
}

func TestFollowThroughRotation(t *testing.T) {
	rename := func(r rig) { r.must(os.Rename(r.path("a.log"), r.path("a.log.1"))) }
	copyAndTruncate := func(r rig) {
		r.append("a.log.1", r.read("a.log"))
		r.must(os.Truncate(r.path("a.log"), 0))
	}
	for name, rotate := range map[string]func(rig){"rename": rename, "truncation": copyAndTruncate} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", stopped: ", stopped), func(t *testing.T) {
				r := newRig(t)
				r.append("a.log", "one\n")
				r.Start(following)
				if r.await("one"); stopped {
					r.must(r.Stop(pipetest.Patience))
				}
				r.append("a.log", "two\n")
				rotate(r)
				if r.append("a.log", "a third that is longer than the old file\n"); stopped {
					r.Start(following)
				}
				r.await("one", "two", "a third that is longer than the old file")
			})
		}
	}
}

func TestFollowReadsNeitherCopiesNorArchivesAgain(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		t.Run(fmt.Sprint("stopped: ", stopped), func(t *testing.T) {
			r, everything := newRig(t), reading(`paths: ["a.log*", marker], follow: true`)
			r.append("a.log", "one\n")
			r.append("a.log.2.gz", "packed\n")
			r.Start(everything)
			if r.await("one"); stopped {
				r.must(r.Stop(pipetest.Patience))
			}
			r.append("a.log", "two\n")
			r.append("a.log.1", r.read("a.log"))
			if r.append("marker", "copied\n"); !stopped {
				r.await("one", "two", "copied")
			}
			r.must(os.Truncate(r.path("a.log"), 0))
			if r.append("a.log", "three\n"); stopped {
				r.Start(everything)
			}
			r.await("one", "two", "copied", "three")
			r.append("a.log.1", "late\n")
			r.await("one", "two", "copied", "three", "late")
		})
	}
}

// a2.log only looks like a copy, so it is read once the time for a rotation has
// passed. By then a.log has been quiet for longer than that.
func TestFollowWaitsForTheWriterOfAQuietFileToReopen(t *testing.T) {
	r := newRig(t)
	r.append("a.log", "banner\n")
	r.Start(following)
	r.await("banner")
	r.append("a2.log", "banner\n")
	r.await("banner", "banner")
	r.must(os.Rename(r.path("a.log"), r.path("a.log.1")))
	r.append("a.log", "new\n")
	r.await("banner", "banner", "new")
	r.append("a.log.1", "late\n")
	r.await("banner", "banner", "new", "late")
}

func TestFollowFindsFilesThatCameAndWentUnseen(t *testing.T) {
	r := newRig(t)
	rotate := func(name string, age time.Duration) {
		r.must(os.Chtimes(r.path("a.log"), time.Time{}, time.Now().Add(-age)))
		r.must(os.Rename(r.path("a.log"), r.path(name)))
	}
	r.append("a.log", "before its time\n")
	rotate("a.log.10", 3*time.Hour)
	r.append("a.log", "one\n")
	r.Start(following)
	r.await("one")
	r.must(r.Stop(pipetest.Patience))
	r.append("a.log", "two\n")
	rotate("a.log.2", 2*time.Hour)
	r.append("a.log", "three\n")
	rotate("a.log.1", time.Hour)
	r.append("a.log.lock", "no log\n")
	r.append("a.log", "four\n")
	r.Start(following)
	if r.await("one", "two", "three", "four"); r.Stdout.Lines()[2] != "three" {
		t.Errorf("out of order: %q", r.Stdout.Lines())
	}
}

// pack rotates a.log into an archive, as logrotate's `compress` does.
func (r rig) pack(name string, age time.Duration) {
	var packed strings.Builder
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, r.read("a.log"))
	r.must(packer.Close())
	r.append(name, packed.String())
	r.must(os.Chtimes(r.path(name), time.Time{}, time.Now().Add(-age)))
	r.must(os.Remove(r.path("a.log")))
}

func TestFollowReadsWhatWasPackedUnread(t *testing.T) {
	r, long := newRig(t), strings.Repeat("x", 100_000)
	r.append("a.log", "before its time\n")
	r.pack("a.log.4.gz", 4*time.Hour)
	r.append("a.log", "one\n"+long+"\n")
	r.Start(following)
	r.await("one", long)
	r.must(r.Stop(pipetest.Patience))
	r.append("a.log", "two\n")
	r.pack("a.log.3.gz", 3*time.Hour)
	r.append("a.log", "three\n")
	r.pack("a.log.2.gz", 2*time.Hour)
	r.append("a.log.1", "four\n")
	r.append("a.log", "five\n")
	r.Start(following)
	r.await("one", long, "two", "three", "four", "five")
	r.must(r.Stop(pipetest.Patience))
	r.append("a.log", "six\n")
	r.Start(following)
	r.await("one", long, "two", "three", "four", "five", "six")
}

// A rotated file stays on record for a while, under an inode that packing frees.
func TestFollowTellsArchivesOnRecordFromTheirSuccessors(t *testing.T) {
	r := newRig(t)
	r.append("a.log", "one\n")
	r.Start(following)
	r.await("one")
	r.pack("a.log.3.gz", 3*time.Hour)
	r.append("a.log", "two\n")
	r.await("one", "two")
	r.must(r.Stop(pipetest.Patience))
	r.append("a.log", "three\n")
	r.pack("a.log.2.gz", 2*time.Hour)
	r.append("a.log", "four\n")
	r.pack("a.log.1.gz", time.Hour)
	r.append("a.log", "five\n")
	r.Start(following)
	if r.await("one", "two", "three", "four", "five"); strings.Contains(r.Stderr.String(), "is gone") {
		t.Errorf("the log is %s", r.Stderr.String())
	}
}

func TestFollowSaysWhatItCannotRecover(t *testing.T) {
	for says, spoil := range map[string]func(rig){
		"a followed file is gone": func(r rig) { r.must(os.Remove(r.path("a.log.1.gz"))) },
		"damaged or cut short":    func(r rig) { r.must(os.Truncate(r.path("a.log.1.gz"), int64(len(r.read("a.log.1.gz"))-4))) },
	} {
		t.Run(says, func(t *testing.T) {
			r, long := newRig(t), strings.Repeat("x", 100_000)
			r.append("a.log", long+"\n")
			r.Start(following)
			r.await(long)
			r.must(r.Stop(pipetest.Patience))
			r.pack("a.log.1.gz", time.Hour)
			spoil(r)
			r.append("a.log", "new\n")
			r.Start(following)
			if r.await(long, "new"); !strings.Contains(r.Stderr.String(), says) {
				t.Errorf("the log is %s", r.Stderr.String())
			}
		})
	}
}

func TestFollowFindsWhatWasRotatedBehindALink(t *testing.T) {
	r := newRig(t)
	r.must(os.Mkdir(r.path("pod"), 0o700))
	r.append("pod/0.log", "one\n")
	r.must(os.Symlink(r.path("pod/0.log"), r.path("a.log")))
	r.Start(following)
	r.await("one")
	r.must(r.Stop(pipetest.Patience))
	r.append("pod/0.log", "two\n")
	r.must(os.Rename(r.path("pod/0.log"), r.path("pod/0.log.1")))
	r.append("pod/0.log", "three\n")
	r.Start(following)
	r.await("one", "two", "three")
}

func TestFollowSavesOnlyFinishedLines(t *testing.T) {
	r := newRig(t)
	r.append("a.log", "one\n")
	r.append("blocker", "")
	r.Start("sources: {in: {type: file, format: text, paths: [a.log], follow: true}}\nsinks: {out: {type: file, inputs: [in], path: blocker/out}}")
	pipetest.Eventually(t, "the sink to fail", func() bool { return r.Node("out").Fault != nil })
	if r.Kill() == nil {
		t.Fatal("the line was delivered")
	}
	r.Start(following)
	r.await("one")
}

func TestFollowMoreFilesThanItKeepsOpen(t *testing.T) {
	r := newRig(t)
	var want []string
	for i := range 20 {
		r.append(fmt.Sprint(i, ".log"), "old\n")
	}
	r.Start(reading(`paths: ["*.log"], follow: true, start: end, max_open_files: 3`))
	pipetest.Eventually(t, "the first scan", func() bool {
		_, err := os.Stat(r.path("data/test/positions/in.json"))
		return err == nil
	})
	for i := range 20 {
		want = append(want, fmt.Sprint("line ", i))
		r.append(fmt.Sprint(i, ".log"), want[i]+"\n")
	}
	r.await(want...)
}

// The checkpoint is as format version 1 wrote it, and must open in every later release.
func TestCheckpointVersion1Opens(t *testing.T) {
	r := newRig(t)
	r.append("a.log.1", "one\ntwo\n")
	path, _ := json.Marshal(r.path("a.log"))
	r.must(os.MkdirAll(r.path("data/test/positions"), 0o700))
	r.append("data/test/positions/in.json", `{"version":1,"files":[{"path":`+string(path)+`,"inode":1,"head":{"length":4,"crc32":4162300063},"offset":4,"line":1}]}`)
	r.Start(following)
	r.await("two")
}

func writing(settings string) string {
	return "sources: {in: {type: stdin}}\nsinks: {out: {type: file, inputs: [in], " + settings + "}}"
}

func TestNamesFromEventsStayInTheirFolder(t *testing.T) {
	r := newRig(t)
	name := rapid.OneOf(rapid.StringN(1, 20, 40), rapid.SampledFrom([]string{"..", "../..", "/etc/x", `..\x`, ".", "a/../../b", "\x00"}))
	var lines []string
	for seed := range 60 {
		line, _ := json.Marshal(map[string]string{"a": name.Example(seed), "b": name.Example(seed + 1000)})
		lines = append(lines, string(line))
	}
	r.Run(writing(`path: "deep/logs/{{ a }}/{{ b }}", max_open_files: 4`), append(lines, `{"a":"x","b":"`+strings.Repeat("y", 300)+`"}`)...)
	var got []string
	r.must(filepath.WalkDir(r.path("deep"), func(path string, entry fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(r.Dir, path); err == nil && !entry.IsDir() {
			if parts := strings.Split(filepath.ToSlash(name), "/"); len(parts) != 4 || parts[1] != "logs" {
				t.Errorf("wrote %q", name)
			}
			got = append(got, strings.Split(strings.TrimSuffix(r.read(name), "\n"), "\n")...)
		}
		return err
	}))
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines))) || len(r.Rejected()) != 1 {
		t.Fatalf("wrote %d of %d lines, and rejected %+v", len(got), len(lines), r.Rejected())
	}
}

func TestEmptyValuesCannotLeaveTheFolder(t *testing.T) {
	r := newRig(t)
	r.Run(writing(`path: "./logs/{{ a }}.{{ b }}.{{ c }}/{{ d }}/x{{ a }}"`), `{"a":"","b":"","c":"","d":"d"}`, `{"a":"a","b":"","c":"","d":""}`, `{"a":"","b":"b","c":"","d":"d"}`)
	if records := r.Rejected(); len(records) != 2 || !strings.Contains(records[0].Error, "empty, `.` or `..`") || r.read("logs/.b./d/x") == "" {
		t.Fatalf("rejected %+v", records)
	}
}

func TestRotation(t *testing.T) {
	r := newRig(t)
	var lines []string
	for i := range 10 {
		lines = append(lines, fmt.Sprintf(`{"n":%d}`, i))
	}
	r.Run(writing(`path: out.log, rotate: {max_bytes: 16, keep: 2}`), lines...)
	names, _ := fs.Glob(os.DirFS(r.Dir), "out*")
	var got []string
	for _, name := range names {
		got = append(got, strings.ReplaceAll(r.read(name), "\n", ""))
	}
	if want := []string{`{"n":4}{"n":5}`, `{"n":6}{"n":7}`, `{"n":8}{"n":9}`}; !slices.Equal(got, want) {
		t.Fatalf("%q hold %q", names, got)
	}
}

func TestTornLastLineIsRepaired(t *testing.T) {
	for tail, want := range map[string]string{`{"torn":`: "", `{"whole":1}`: "{\"whole\":1}\n"} {
		t.Run(tail, func(t *testing.T) {
			r := newRig(t)
			r.append("out.log", "{}\n"+tail)
			r.Run(writing(`path: out.log`), `{"new":1}`)
			if got := r.read("out.log"); got != "{}\n"+want+"{\"new\":1}\n" {
				t.Fatalf("got %q", got)
			}
		})
	}
}
