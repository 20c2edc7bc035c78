//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Graylog2/go-gelf/gelf"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

// runListener prints what a source receives on both UDP and TCP.
func runListener(t *testing.T, kind string) (p *harness.Process, host, port string) {
	address := harness.FreeAddress(t)
	p = harness.Run(t, t.TempDir(), fmt.Sprintf(`
sources: {in: {type: %s, listen: ["udp://%s", "tcp://%[2]s"]}}
sinks: {out: {type: stdout, inputs: [in]}}`, kind, address))
	p.AwaitPort(t, address)
	host, port, _ = net.SplitHostPort(address)
	return p, host, port
}

// printedAs waits for count events, stops the process, and returns all that it printed.
func printedAs[T any](t *testing.T, p *harness.Process, count int) (events []T) {
	harness.Eventually(t, "the events", func() bool { return len(p.Out.Lines()) >= count })
	p.Stop(t)
	for _, line := range p.Out.Lines() {
		var e T
		harness.Must(t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	if len(events) != count {
		t.Fatalf("got %d events, want %d", len(events), count)
	}
	return events
}

type syslogFields struct {
	Message, App, Pid  string
	Facility, Severity int
}

func TestListenLogger(t *testing.T) {
	p, host, port := runListener(t, "syslog")
	var want []syslogFields
	for _, flags := range []string{"-d", "-T", "-T --octet-count", "-d --rfc3164", "-T --rfc3164", "-T --octet-count --rfc3164", "-d --rfc5424=notime,nohost"} {
		text := `"é" [by] logger ` + flags
		harness.Output(t, "logger", append(strings.Fields(flags), "-n", host, "-P", port, "-t", "app", "--id=42", "-p", "local3.err", text)...)
		want = append(want, syslogFields{text, "app", "42", 19, 3})
	}
	got := printedAs[syslogFields](t, p, len(want))
	for _, w := range want {
		if !slices.Contains(got, w) {
			t.Errorf("%+v is not in %+v", w, got)
		}
	}
	if !strings.Contains(p.Out.String(), `"structured":{"timeQuality":{`) {
		t.Errorf("no structured data in %s", p.Out.String())
	}
}

func TestListenRsyslog(t *testing.T) {
	p, host, port := runListener(t, "syslog")
	dir, relay := t.TempDir(), harness.FreeAddress(t)
	_, relayPort, _ := net.SplitHostPort(relay)
	config := fmt.Sprintf("global(workDirectory=%q)\nmodule(load=\"imtcp\")\ninput(type=\"imtcp\" address=%q port=%q ruleset=\"out\")\nruleset(name=\"out\") {\n", dir, host, relayPort)
	ways := 0
	for _, template := range []string{"RSYSLOG_TraditionalForwardFormat", "RSYSLOG_ForwardFormat", "RSYSLOG_SyslogProtocol23Format"} {
		for _, protocol := range []string{`protocol="udp"`, `protocol="tcp"`, `protocol="tcp" TCP_Framing="octet-counted"`} {
			config += fmt.Sprintf("action(type=\"omfwd\" target=%q port=%q template=%q %s)\n", host, port, template, protocol)
			ways++
		}
	}
	rsyslog := harness.Start(t, exec.Command("rsyslogd", "-n", "-i", "NONE", "-f", harness.WriteFile(t, dir, "rsyslog.conf", config+"}\n")))
	rsyslog.AwaitPort(t, relay)
	harness.Output(t, "logger", "-T", "-n", host, "-P", relayPort, "-t", "app", "--id=42", "-p", "mail.warning", "through: rsyslog")
	for _, got := range printedAs[syslogFields](t, p, ways) {
		if want := (syslogFields{"through: rsyslog", "app", "42", 2, 4}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestListenDockerGELFWriter(t *testing.T) {
	p, host, port := runListener(t, "gelf")
	udp, err := gelf.NewUDPWriter(net.JoinHostPort(host, port))
	harness.Must(t, err)
	defer udp.Close()
	tcp, err := gelf.NewTCPWriter(net.JoinHostPort(host, port))
	harness.Must(t, err)
	defer tcp.Close()

	var want []string
	send := func(w gelf.Writer, size int) {
		var text strings.Builder
		for text.Len() < size {
			text.WriteString(rand.Text())
		}
		want = append(want, text.String()[:size])
		harness.Must(t, w.WriteMessage(&gelf.Message{Version: "1.1", Host: "h", Short: want[len(want)-1], Level: 6}))
	}
	empty, _ := json.Marshal(&gelf.Message{Version: "1.1", Host: "h", Level: 6})
	for _, udp.CompressionType = range []gelf.CompressType{gelf.CompressGzip, gelf.CompressZlib, gelf.CompressNone} {
		// Uncompressed, the second fills its chunks exactly, and an empty one follows.
		for _, size := range []int{10, 2*1408 - len(empty), 20_000} {
			send(udp, size)
		}
	}
	send(tcp, 10)
	send(tcp, 200_000)
	for _, got := range printedAs[gelf.Message](t, p, len(want)) {
		i := slices.Index(want, got.Short)
		if i < 0 {
			t.Fatalf("a message of %d bytes was not sent, or came twice", len(got.Short))
		}
		want = slices.Delete(want, i, i+1)
	}
}

// Kafka is stopped under steady traffic, and dataflow is restarted meanwhile.
// DATAFLOW_E2E_OUTAGE=1m makes the outage a long one.
func TestListenLogs2KafkaThroughAnOutage(t *testing.T) {
	outage, err := time.ParseDuration(cmp.Or(os.Getenv("DATAFLOW_E2E_OUTAGE"), "4s"))
	harness.Must(t, err)
	kafka := harness.StartKafka(t, harness.KafkaOptions{})
	topic, dir, address := kafka.Topic(t, 3), t.TempDir(), harness.FreeAddress(t)
	statsd, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.Must(t, err)
	defer statsd.Close()
	portOf := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	start := func() *harness.Process {
		p := harness.Dataflow(t, []string{
			"LISTEN_HOST=127.0.0.1", "GRAYLOG_LISTEN_PORT=" + portOf(address), "SYSLOG_LISTEN_PORT=" + portOf(harness.FreeAddress(t)),
			"STATSD_HOST=127.0.0.1", "STATSD_PORT=" + portOf(statsd.LocalAddr().String()),
			"KAFKA_CONNECTION_STRING=" + kafka.Address, "TOPIC=" + topic, "LOGS2KAFKA_FILE_LOGS_PATH=" + dir,
		}, "run", filepath.Join(harness.Repo(t), "pipelines", "logs2kafka.yaml"), "--data-dir", filepath.Join(dir, "data"))
		p.AwaitLog(t, "udp://"+address)
		return p
	}
	writer, err := gelf.NewUDPWriter(address)
	harness.Must(t, err)
	defer writer.Close()
	// Ten seconds of this are more than the sink's queue holds.
	sent, padding := 0, strings.Repeat("x", 2000)
	sendFor := func(d time.Duration) {
		for range d / (10 * time.Millisecond) {
			for range 10 {
				harness.Must(t, writer.WriteMessage(&gelf.Message{Version: "1.1", Short: padding, Level: 6, Extra: map[string]any{"_container_name": "api", "_n": sent}}))
				sent++
			}
			time.Sleep(10 * time.Millisecond)
		}
	}

	p := start()
	sendFor(time.Second)
	kafka.Consume(t, topic, sent)
	kafka.Stop(t)
	// Sending pauses only while no process has the port, so every message is received.
	sendFor(outage / 2)
	p.Stop(t)
	p = start()
	sendFor(outage / 2)
	kafka.Start(t)
	sendFor(time.Second)

	ctx, cancel := context.WithTimeout(t.Context(), pipetest.Patience)
	defer cancel()
	client, seen, repeats := kafka.Client(t, kgo.ConsumeTopics(topic)), map[int]bool{}, 0
	for len(seen) < sent {
		for _, record := range client.PollFetches(ctx).Records() {
			var got struct {
				N            int `json:"_n"`
				Service, Msg string
			}
			if err := json.Unmarshal(record.Value, &got); err != nil || got.Service != "api" || got.Msg != padding {
				t.Fatalf("got %s", record.Value)
			}
			if seen[got.N] {
				repeats++
			}
			seen[got.N] = true
		}
		if ctx.Err() != nil {
			t.Fatalf("%d of %d messages arrived", len(seen), sent)
		}
	}
	p.Stop(t)
	t.Logf("all %d messages arrived, with %d repeats", sent, repeats)

	packet := make([]byte, 2000)
	harness.Must(t, statsd.SetReadDeadline(time.Now().Add(pipetest.Patience)))
	if n, _, err := statsd.ReadFrom(packet); err != nil || !strings.HasPrefix(string(packet[:n]), "api.app.log.INFO:") {
		t.Errorf("statsd got %q, %v", packet[:n], err)
	}
	tail := harness.Output(t, harness.Binary(t), "tail", "api", "--nofollow", "--raw", "--file-logs-path", dir)
	if !strings.Contains(tail, fmt.Sprintf(`"_n":%d`, sent-1)) {
		t.Error("the local copy lacks the last message")
	}
}
