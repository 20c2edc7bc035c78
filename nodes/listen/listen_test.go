package listen

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

func pipeline(source string) string {
	return "sources:\n  in:\n    " + strings.ReplaceAll(source, ", ", "\n    ") + "\nsinks: {out: {type: stdout, inputs: [in], format: text, queue: {max_bytes: 1MiB}}}"
}

func start(t *testing.T, source string) *pipetest.Rig {
	return pipetest.New(t, Nodes).Start(pipeline(source))
}

func stop(t *testing.T, rig *pipetest.Rig) {
	t.Helper()
	harness.Must(t, rig.Stop(pipetest.Patience))
}

func dial(t *testing.T, network, address string) net.Conn {
	conn, err := net.Dial(network, address)
	harness.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func write(t *testing.T, conn net.Conn, parts ...string) {
	t.Helper()
	for _, part := range parts {
		_, err := io.WriteString(conn, part)
		harness.Must(t, err)
	}
}

func expect(t *testing.T, rig *pipetest.Rig, want ...string) {
	t.Helper()
	pipetest.Eventually(t, "the events", func() bool { return len(rig.Stdout.Lines()) >= len(want) })
	if got := rig.Stdout.Lines(); !slices.Equal(got, want) {
		t.Fatalf("got %.80q, want %.80q", got, want)
	}
}

func expectRejected(t *testing.T, rig *pipetest.Rig, reasons ...string) {
	t.Helper()
	var got []string
	for _, record := range rig.Rejected() {
		got = append(got, record.Error)
	}
	if !slices.EqualFunc(got, reasons, strings.Contains) {
		t.Fatalf("rejected for %q, want %q", got, reasons)
	}
}

func counter(rig *pipetest.Rig, name, reason string) uint64 {
	return rig.Node("in").Stats.Counter(name, "reason", reason).Get()
}

func TestSocketLines(t *testing.T) {
	address := harness.FreeAddress(t)
	rig := start(t, fmt.Sprintf("type: socket, listen: [tcp://%s,udp://%[1]s]", address))
	write(t, dial(t, "udp", address), "1\r\n\n2", "{oops")
	expect(t, rig, "1", "2")
	conn := dial(t, "tcp", address)
	write(t, conn, "\ufeff{\"a\"", ":3}\r\n\n4")
	conn.Close()
	write(t, dial(t, "tcp", address), `{"unfinished"`)
	stop(t, rig)
	expect(t, rig, "1", "2", `{"a":3}`, "4")
	expectRejected(t, rig, "127.0.0.1:", "ended inside a record")
}

// Whatever the sizes of the writes, each frame arrives or is rejected alone.
func TestSyslogFraming(t *testing.T) {
	const limit = 100_000
	address := harness.FreeAddress(t)
	rig := start(t, fmt.Sprintf("type: syslog, max_event_bytes: %d, listen: tcp://%s", limit, address))
	conn, stats := dial(t, "tcp", address), rig.Node("in").Stats
	var want []string
	rejected := 0
	rapid.Check(t, func(draw *rapid.T) {
		var stream string
		for range rapid.IntRange(1, 4).Draw(draw, "frames") {
			text := "12 " + strings.Repeat("x", rapid.SampledFrom([]int{1, 2, 3, 50, 50, 4090, 4096, limit - 7, limit - 6, 3 * limit}).Draw(draw, "size"))
			switch ending := rapid.SampledFrom([]string{"\n", "\r\n", "\x00", "count"}).Draw(draw, "ending"); ending {
			case "count":
				text = "a\nb" + text[3:]
				stream += fmt.Sprintf("%d <13>%s", len(text)+4, text)
			default:
				stream += "<13>" + text + ending
			}
			if len(text)+4 > limit {
				rejected++
			} else {
				want = append(want, fmt.Sprintf(`{"message":%q,%s}`, text, notice))
			}
		}
		for stream != "" {
			n := min(rapid.IntRange(1, 200_000).Draw(draw, "write"), len(stream))
			write(t, conn, stream[:n])
			stream = stream[n:]
		}
	})
	write(t, conn, "404 not a count\n")
	stop(t, rig)
	expect(t, rig, append(want, `{"message":"404 not a count",`+notice+`}`)...)
	if got := stats.Rejected.Get(); got != uint64(rejected) {
		t.Errorf("%d frames were rejected, want %d", got, rejected)
	}
}

// gate is standard output that takes nothing while it is locked.
type gate struct {
	sync.Mutex
	io.Writer
}

func (g *gate) Write(p []byte) (int, error) {
	g.Lock()
	defer g.Unlock()
	return g.Writer.Write(p)
}

func startBlocked(t *testing.T, source string) (rig *pipetest.Rig, unblock func()) {
	rig = pipetest.New(t, Nodes)
	out := &gate{Writer: &rig.Stdout}
	out.Lock()
	rig.Host.Stdout = out
	return rig.Start(pipeline(source)), out.Unlock
}

func TestReloadsAndAStopLoseNothing(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		address := harness.FreeAddress(t)
		source := "type: socket, format: text, listen: " + network + "://" + address
		rig, unblock := startBlocked(t, source)
		conn := dial(t, network, address)
		var want []string
		for round := range 20 {
			// These fill the sink's queue, but no socket's buffer.
			for i := range 10 {
				var lines []string
				for j := range 200 {
					lines = append(lines, fmt.Sprint(round, i, j))
				}
				write(t, conn, strings.Join(lines, "\n")+"\n")
				want = append(want, lines...)
			}
			next := pipeline(fmt.Sprint(source, ", max_event_bytes: ", 1000+round))
			if round%3 == 0 {
				next = strings.NewReplacer("  in:", "  renamed:", "[in]", "[renamed]").Replace(next)
			}
			rig.Reload(next)
		}
		time.AfterFunc(50*time.Millisecond, unblock)
		stop(t, rig)
		expect(t, rig, want...)
		expectRejected(t, rig)
	}
}

func TestReloadToAnotherProtocol(t *testing.T) {
	address := harness.FreeAddress(t)
	rig, old := start(t, "type: socket, listen: tcp://"+address), dial(t, "tcp", address)
	write(t, old, "1\n")
	expect(t, rig, "1")
	rig.Reload(pipeline("type: gelf, listen: tcp://" + address))
	if _, err := io.ReadAll(old); err != nil {
		t.Fatal(err)
	}
	pipetest.Eventually(t, "the new listener", func() bool { return strings.Count(rig.Stderr.String(), "listening") == 2 })
	write(t, dial(t, "tcp", address), "{}\x00")
	expect(t, rig, "1", "{}")
}

func TestReloadOntoATakenPortChangesNothing(t *testing.T) {
	address, free := harness.FreeAddress(t), harness.FreeAddress(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer taken.Close()
	rig := start(t, "type: socket, listen: tcp://"+address)
	_, err = rig.Prepare(rig.Compile(pipeline(fmt.Sprintf("type: socket, listen: [tcp://%s,tcp://%s,tcp://%s]", address, free, taken.Addr()))).Plan)
	if err == nil || !strings.Contains(err.Error(), "cannot listen on tcp://"+taken.Addr().String()) {
		t.Fatalf("got %v", err)
	}
	released, err := net.Listen("tcp", free)
	harness.Must(t, err)
	released.Close()
	write(t, dial(t, "tcp", address), "1\n")
	expect(t, rig, "1")
}

func TestSilentConnectionMakesWay(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t)
	rig, silent := start(t, "type: socket, max_connections: 1, listen: tcp://"+address), dial(t, "tcp", address)
	write(t, dial(t, "tcp", address), "1\n")
	expect(t, rig, "1")
	if _, err := io.ReadAll(silent); err != nil || counter(rig, "listener_closed_connections_total", "idle_at_max_connections") != 1 {
		t.Errorf("the silent connection was not closed and counted: %v", err)
	}
}

func TestUnfinishedLongLinesMakeWay(t *testing.T) {
	t.Parallel()
	address, long := harness.FreeAddress(t), strings.Repeat("x", 70_000)
	rig := start(t, "type: socket, format: text, listen: tcp://"+address)
	for range 5 {
		write(t, dial(t, "tcp", address), long)
	}
	write(t, dial(t, "tcp", address), "short\n")
	expect(t, rig, "short")
	write(t, dial(t, "tcp", address), long+"\n")
	expect(t, rig, "short", long)
	pipetest.Eventually(t, "a stalled line to be cut off", func() bool { return len(rig.Rejected()) > 0 })
}

func TestKernelDropsAreCounted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts them")
	}
	const sent = 1000
	address := harness.FreeAddress(t)
	rig, unblock := startBlocked(t, "type: socket, format: text, receive_buffer: 64KiB, listen: udp://"+address)
	conn, line := dial(t, "udp", address), strings.Repeat("x", 60_000)
	for range sent {
		write(t, conn, line)
	}
	unblock()
	stop(t, rig)
	if got, dropped := rig.Node("out").Stats.Out.Get(), counter(rig, "listener_lost_total", "kernel_buffer_full"); dropped == 0 || got+dropped != sent {
		t.Errorf("%d arrived and %d were dropped, of %d", got, dropped, sent)
	}
}

// issue writes a new certificate for 127.0.0.1, and returns a client that trusts only it.
func issue(t *testing.T, dir string) *tls.Dialer {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	harness.Must(t, err)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	cert, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	harness.WriteFile(t, dir, "cert.pem", string(cert))
	harness.WriteFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	roots.AppendCertsFromPEM(cert)
	return &tls.Dialer{Config: &tls.Config{RootCAs: roots}}
}

func TestReloadRenewsTheCertificateAndKeepsConnections(t *testing.T) {
	address, rig := harness.FreeAddress(t), pipetest.New(t, Nodes)
	text, client := pipeline("type: socket, tls: {cert: cert.pem,key: key.pem}, listen: tcp://"+address), issue(t, rig.Dir)
	rig.Start(text)
	before, err := client.Dial("tcp", address)
	harness.Must(t, err)
	defer before.Close()
	write(t, dial(t, "tcp", address), `{"plain":true}`+"\n")
	pipetest.Eventually(t, "the refusal", func() bool { return counter(rig, "listener_closed_connections_total", "tls_handshake") == 1 })

	client = issue(t, rig.Dir)
	rig.Reload(text)
	var after net.Conn
	pipetest.Eventually(t, "the new certificate", func() bool {
		after, err = client.Dial("tcp", address)
		return err == nil
	})
	defer after.Close()
	write(t, before, "1\n")
	write(t, after, "1\n")
	stop(t, rig)
	expect(t, rig, "1", "1")
}

func TestMistakes(t *testing.T) {
	for source, want := range map[string]string{
		"type: gelf":                                               "needs `listen`",
		"type: gelf, listen: 0.0.0.0:514":                          "udp://host:port",
		"type: syslog, listen: tls://:6514":                        "give `tls`",
		"type: syslog, listen: udp://:514, tls: {enabled: true}":   "no effect without a tcp://",
		"type: syslog, listen: udp://:514, timezone: Mars":         "unknown time zone",
		"type: gelf, listen: [\"udp://:514\",udp://0.0.0.0:514]":   "already used",
		"type: gelf, listen: [\"udp://:514\",udp://localhost:514]": "already used",
	} {
		compiled := pipetest.New(t, Nodes).Compile(pipeline(source))
		compiler.CheckTogether([]*compiler.Pipeline{compiled})
		if got := compiled.Doc.Diagnostics().Error(); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}
