//go:build e2e && linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/e2e/harness"
)

// capped runs a pipeline file with 400 MiB of memory, 20 s of CPU and 128 open
// files. Past either of the first two the system ends it, which fails the test.
func capped(t *testing.T, path string, stdin io.Reader) *harness.Process {
	const script = `ulimit -d 409600 && ulimit -t 20 && ulimit -n 128 && exec "$@"`
	cmd := exec.Command("sh", "-c", script, "sh", harness.Binary(t), "run", path, "--data-dir", filepath.Dir(path))
	// Each thread's stack counts as memory.
	cmd.Env, cmd.Stdin = []string{"GOMAXPROCS=2"}, stdin
	return harness.Start(t, cmd)
}

func limitsPipeline(t *testing.T, source, transform, sink string) (path string) {
	return harness.WriteFile(t, t.TempDir(), "p.yaml",
		fmt.Sprintf("sources: {in: {%s}}\ntransforms: {step: {inputs: in, %s}}\nsinks: {out: {inputs: step, %s}}", source, transform, sink))
}

const passAll = "type: filter, when: 'true'"

// times reads a text many times over, in no more memory than the text takes.
func times(text string, count int) io.Reader {
	readers := make([]io.Reader, count)
	for i := range readers {
		readers[i] = strings.NewReader(text)
	}
	return io.MultiReader(readers...)
}

func eachOf(count int, format string) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func expectEnd(t *testing.T, p *harness.Process, status int, says string) {
	t.Helper()
	if got := p.Wait(t); got != status || !strings.Contains(p.Log.String(), says) {
		t.Fatalf("exit status %d, want %d and %q in the log: %.500s", got, status, says, p.Log.String())
	}
}

func TestLimitsOfAnEvent(t *testing.T) {
	mebibyte, text := strings.Repeat("x", 1<<20), strings.NewReader
	compute := func(expression string) string {
		return "type: map, steps: [{when: n != nil, set: {r: '{{ " + expression + " }}'}}]"
	}
	for name, c := range map[string]struct {
		event           io.Reader
		transform, says string
	}{
		"size":    {times(mebibyte, 450), passAll, "longer than the limit of 16MiB"},
		"nesting": {text(strings.Repeat("[", 10<<20)), passAll, "nested more than 1000 levels"},
		"split":   {text(`{"list":[` + strings.Repeat("1,", 100_000) + `1],"kept":"` + mebibyte + `"}`), "type: split, field: list, into: e", "max_bytes"},
		"range":   {text(`{"n":1000000000}`), compute("len(map(1..n, # + 1))"), "memory budget exceeded"},
		"repeat":  {text(`{"n":1000000000}`), compute(`repeat("x", n)`), "memory budget exceeded"},
		"replace": {text(`{"n":"` + mebibyte + `"}`), compute(`replace(n, "x", n)`), "memory budget exceeded"},
		"regex":   {text(`{"n":"` + mebibyte + `"}`), compute(`regex_replace(n, "x", n)`), "memory budget exceeded"},
		"join":    {text(`{"n":"` + mebibyte + `","list":[` + strings.Repeat(`"",`, 100_000) + `""]}`), compute("join(list, n)"), "memory budget exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			const neighbour = `{"list":["a"]}` + "\n"
			p := capped(t, limitsPipeline(t, "type: stdin", c.transform, "type: stdout"), io.MultiReader(text(neighbour), c.event, text("\n"+neighbour)))
			if expectEnd(t, p, 0, c.says); len(p.Out.Lines()) != 2 {
				t.Errorf("%d events arrived, want the two neighbours", len(p.Out.Lines()))
			}
		})
	}
}

// Only an event's size limits its keys.
func TestLimitsAMillionKeys(t *testing.T) {
	keys := eachOf(1_000_000, `"k%d":0,`)
	p := capped(t, limitsPipeline(t, "type: stdin", "type: map, steps: [remove: last, set: {new: 1}]", "type: stdout"), strings.NewReader("{"+keys+`"last":0}`))
	if expectEnd(t, p, 0, ""); p.Out.String() != "{"+keys+`"new":1}`+"\n" {
		t.Errorf("got %d bytes", len(p.Out.String()))
	}
}

func TestLimitsOfAPipeline(t *testing.T) {
	aliases := "x-0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, c := range map[string]struct{ content, says string }{
		"aliases": {aliases + "sources: *a40", "more than 1000000 values"},
		"nesting": {"sources: " + strings.Repeat("[", 1<<20), "nested more than 100 levels"},
		"nodes":   {"sources: {in: {type: stdin}}\nsinks:\n" + eachOf(20_000, "  n%d: {type: discard, inputs: in}\n"), "at most 10000 nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			expectEnd(t, capped(t, harness.WriteFile(t, t.TempDir(), "p.yaml", c.content), nil), 1, c.says)
		})
	}
	sparse := harness.WriteFile(t, t.TempDir(), "p.yaml", "")
	harness.Must(t, os.Truncate(sparse, 4<<30))
	expectEnd(t, capped(t, sparse, nil), 1, "larger than")
}

func TestLimitsOfDecompressedSize(t *testing.T) {
	var member bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&member, gzip.BestCompression)
	fmt.Fprint(packer, strings.Repeat("x", 32<<20))
	harness.Must(t, packer.Close())
	gibibyte, address := strings.Repeat(member.String(), 32), harness.FreeAddress(t)

	p := capped(t, limitsPipeline(t, "type: http, listen: '"+address+"'", passAll, "type: stdout"), nil)
	p.AwaitLog(t, "listening")
	// The client may still be writing when the refusal comes, so it reads on its own.
	conn, err := net.Dial("tcp", address)
	harness.Must(t, err)
	defer conn.Close()
	go fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\nConnection: close\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", len(gibibyte), gibibyte)
	if reply, _ := io.ReadAll(conn); !bytes.Contains(reply, []byte("413")) || !bytes.Contains(reply, []byte("max_body_bytes")) {
		t.Errorf("the reply is %q", reply)
	}
	p.Stop(t)

	p = capped(t, limitsPipeline(t, "type: gelf, listen: 'udp://"+address+"'", passAll, "type: stdout"), nil)
	p.AwaitLog(t, "listening")
	conn, err = net.Dial("udp", address)
	harness.Must(t, err)
	defer conn.Close()
	_, err = conn.Write(member.Bytes())
	harness.Must(t, err)
	p.AwaitLog(t, "max_event_bytes")
	p.Stop(t)
}

func TestLimitsOfConnections(t *testing.T) {
	const senders = 150
	address := harness.FreeAddress(t)
	p := capped(t, limitsPipeline(t, "type: socket, max_connections: 100, listen: 'tcp://"+address+"'", passAll, "type: stdout"), nil)
	p.AwaitLog(t, "listening")
	for i := range senders {
		conn, err := net.Dial("tcp", address)
		harness.Must(t, err)
		defer conn.Close()
		fmt.Fprintln(conn, i)
	}
	harness.Eventually(t, "every sender's event", func() bool { return len(p.Out.Lines()) == senders })
	p.Stop(t)
}

func TestLimitsOfDestinations(t *testing.T) {
	const destinations = 10_500
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	path := limitsPipeline(t, "type: stdin", passAll, "type: http, batch: {linger: 1h}, url: '"+server.URL+"/{{ $event }}'")
	if expectEnd(t, capped(t, path, strings.NewReader(eachOf(destinations, "%d\n"))), 0, ""); requests.Load() != destinations {
		t.Errorf("%d requests arrived", requests.Load())
	}
}

func TestLimitsOfOpenFiles(t *testing.T) {
	const files = 200
	path := limitsPipeline(t, "type: stdin", passAll, "type: file, max_open_files: 50, path: 'out/{{ $event }}'")
	expectEnd(t, capped(t, path, strings.NewReader(eachOf(files, "%d\n"))), 0, "")

	pattern := filepath.Join(filepath.Dir(path), "out", "*")
	p := capped(t, limitsPipeline(t, "type: file, follow: true, max_open_files: 50, paths: '"+pattern+"'", passAll, "type: stdout"), nil)
	harness.Eventually(t, "a line from every file", func() bool { return len(slices.Compact(slices.Sorted(slices.Values(p.Out.Lines())))) == files })
	p.Stop(t)
}

// All keys together are larger than the cap on memory.
func TestLimitsOfSamplerKeys(t *testing.T) {
	path := limitsPipeline(t, "type: generate, count: 450000", "type: sample, strategy: dynamic, rate: 10, window: 1h, key: [id, \"'"+strings.Repeat("x", 1000)+"'\"], group_by: id % 20000", "type: discard")
	expectEnd(t, capped(t, path, nil), 0, "")
}
