package listen

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

func compressed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var buffer bytes.Buffer
	w := newWriter(&buffer)
	_, _ = io.WriteString(w, text)
	w.Close()
	return buffer.String()
}

func chunk(id, index, count int, data string) string {
	return fmt.Sprintf("\x1e\x0f%08d%s%s", id, []byte{byte(index), byte(count)}, data)
}

func TestGELFDatagrams(t *testing.T) {
	address := harness.FreeAddress(t)
	rig := start(t, "type: gelf, max_event_bytes: 1KiB, listen: udp://"+address)
	one, other := dial(t, "udp", address), dial(t, "udp", address)
	zipped, bomb := compressed(gzip.NewWriter, `{"n":5}`), compressed(gzip.NewWriter, `{"n":7}`+strings.Repeat(" ", 1<<20))
	write(t, one, `{"n":1.0,"_a.b/c":[]}`+"\x00", compressed(gzip.NewWriter, `{"n":2}`), compressed(zlib.NewWriter, `{"n":3}`),
		chunk(1, 2, 3, ""), chunk(1, 1, 3, zipped[9:]), chunk(1, 1, 3, "again"), chunk(1, 0, 2, "changed"))
	write(t, other, chunk(1, 0, 1, `{"n":4}`))
	write(t, one, chunk(1, 0, 3, zipped[:9]), chunk(2, 0, 0, ""), chunk(2, 0, 129, ""), chunk(2, 2, 2, ""), "\x1e\x0f",
		bomb, zipped[:20], "\x78\x9c\xff", compressed(zlib.NewWriter, "[]"), compressed(zlib.NewWriter, `{"n":6}`))
	stop(t, rig)
	expect(t, rig, `{"n":1.0,"_a.b/c":[]}`, `{"n":2}`, `{"n":3}`, `{"n":4}`, `{"n":5}`, `{"n":6}`)
	expectRejected(t, rig, "max_event_bytes", "cannot decompress", "cannot decompress", "must be a JSON object")
	if impossible, repeated := counter(rig, "gelf_bad_chunks_total", "impossible"), counter(rig, "gelf_bad_chunks_total", "repeated"); impossible != 5 || repeated != 1 {
		t.Errorf("%d impossible and %d repeated chunks", impossible, repeated)
	}

	// With a higher limit, the rejected message replays.
	rig.Start(pipeline("type: gelf, listen: udp://" + address))
	e, _ := rig.Rejected()[0].Event()
	harness.Must(t, rig.Inject(t.Context(), "in", &engine.Batch{Events: []event.Event{e}}))
	if stop(t, rig); !slices.Contains(rig.Stdout.Lines(), `{"n":7}`) {
		t.Errorf("got %q", rig.Stdout.Lines())
	}
}

func TestGELFLostChunkExpiresWhileOthersFlow(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t)
	rig, conn := start(t, "type: gelf, listen: udp://"+address), dial(t, "udp", address)
	write(t, conn, chunk(1, 0, 2, `{"n"`), chunk(2, 0, 2, `{"n"`), `{"n":1}`)
	expect(t, rig, `{"n":1}`)
	rig.Reload(pipeline("type: gelf, max_event_bytes: 1MiB, listen: udp://" + address))
	write(t, conn, chunk(2, 1, 2, `:2}`))
	expect(t, rig, `{"n":1}`, `{"n":2}`)
	pipetest.Eventually(t, "the expiry", func() bool { return counter(rig, "listener_lost_total", "missing_chunk") == 1 })
}

func TestGELFUnfinishedMessagesAreCapped(t *testing.T) {
	address := harness.FreeAddress(t)
	rig, conn, data := start(t, "type: gelf, listen: udp://"+address), dial(t, "udp", address), strings.Repeat("x", 8000)
	id := 0
	pipetest.Eventually(t, "the cap", func() bool {
		for range 200 {
			id++
			write(t, conn, chunk(id, 0, 2, data))
		}
		return counter(rig, "listener_lost_total", "too_many_unfinished_messages") > 0
	})
}

func TestGELFInflatesUpToTheLimitAndABombTakesNoMemory(t *testing.T) {
	const limit = 4 << 20
	var f inflater
	for _, size := range []int{usualBytes, usualBytes + 1, usualBytes + 2, limit, limit + 1} {
		text := strings.Repeat("x", size-1) + "."
		for _, packed := range []string{compressed(gzip.NewWriter, text), compressed(zlib.NewWriter, text)} {
			if message, err := f.inflate([]byte(packed), limit); (err == nil) != (size <= limit) || err == nil && string(message) != text {
				t.Errorf("%d bytes gave %d, and %v", size, len(message), err)
			}
			if _, err := f.inflate([]byte(packed[:len(packed)-1]), limit); err == nil {
				t.Errorf("%d bytes with a broken checksum were taken", size)
			}
		}
	}
	if held := f.output.Cap(); held > limit/2 {
		t.Errorf("%d bytes are held", held)
	}
}

func TestGELFOverTCP(t *testing.T) {
	address := harness.FreeAddress(t)
	rig := pipetest.New(t, Nodes)
	rig.Host.Clock = func() time.Time { return time.Unix(60, 0) }
	rig.Start(`
sources: {in: {type: gelf, listen: "tcp://` + address + `"}}
transforms: {when: {type: map, inputs: [in], steps: [{set: {$event: "{{ $meta.time }}"}}]}}
sinks: {out: {type: stdout, inputs: [when], format: text}}`)
	write(t, dial(t, "tcp", address), "{\n\"timestamp\":1.495174443806e+09}\n\x00", `{"timestamp":"1.5"}`+"\x00{}\x00"+`{"timestamp":1e30}`+"\x00",
		`{"timestamp":1495174443806}`+"\x00"+`{"timestamp":1495174443.8059999}`+"\x00")
	expect(t, rig, "2017-05-19T06:14:03.806Z", "1970-01-01T00:00:01.5Z", "1970-01-01T00:01:00Z", "1970-01-01T00:01:00Z",
		"2017-05-19T06:14:03.806Z", "2017-05-19T06:14:03.806Z")
}

func TestGELFChunksJoinInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var chunks, want, got []string
		for id, parts := range rapid.SliceOf(rapid.SliceOfN(rapid.String(), 1, maxChunks)).Draw(t, "messages") {
			for i, part := range parts {
				chunks = append(chunks, chunk(id, i, len(parts), part))
			}
			want = append(want, strings.Join(parts, ""))
		}
		a := newAssembler().(*assembler)
		for _, c := range rapid.Permutation(chunks).Draw(t, "order") {
			if message, _ := a.join([]byte(c), "peer", time.Time{}); message != nil || a.pending[messageID{"peer", [8]byte([]byte(c[2:]))}] == nil {
				got = append(got, string(message))
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) || a.bytes != 0 {
			t.Fatalf("got %q with %d bytes left", got, a.bytes)
		}
	})
}

func FuzzGELF(f *testing.F) {
	zipped := compressed(gzip.NewWriter, `{"timestamp":1.5}`)
	f.Add([]byte(chunk(1, 1, 2, zipped[9:])), []byte(chunk(1, 0, 2, zipped[:9])))
	f.Add([]byte(compressed(zlib.NewWriter, `{"a":1}`)), []byte(`{"timestamp":"NaN"}`))
	index := event.NewIndex()
	d := &gelfDecoder{env: &engine.Env{Host: &engine.Host{}}, limit: 1 << 16, timestamp: index.Field(event.BodyPath("timestamp"))}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		a, v := newAssembler().(*assembler), index.NewView(nil)
		for _, datagram := range [][]byte{first, second} {
			if message, _ := a.join(datagram, "peer", time.Time{}); message != nil {
				datagram = message
			}
			if v.Load(&event.Event{Body: datagram}); d.Process(v, keeper{}) == nil && (!json.Valid(v.Body) || v.Time < 0) {
				t.Fatalf("got %q at %d", v.Body, v.Time)
			}
		}
	})
}
