package contract_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/file"
	"github.com/dataflow/dataflow/nodes/generate"
	"github.com/dataflow/dataflow/nodes/httpnode"
	"github.com/dataflow/dataflow/nodes/kafka"
	"github.com/dataflow/dataflow/nodes/listen"
	"github.com/dataflow/dataflow/nodes/selfmetrics"
)

var sources = []contract.Source{
	{Type: "stdin", Message: "message", Feed: func(_ *testing.T, rig *pipetest.Rig) contract.Feed { return jsonFeed("", rig.Send) }},
	{Type: "file", Nodes: file.Nodes, Message: "message", Durable: true, Feed: fileFeed},
	{Type: "kafka", Nodes: kafka.Nodes, Message: "message", Durable: true, Feed: kafkaFeed},
	{Type: "http", Nodes: httpnode.Nodes, Message: "message", Durable: true, Feed: httpFeed},
	{Type: "socket", Nodes: listen.Nodes, Message: "message", Feed: socketFeed},
	{Type: "gelf", Nodes: listen.Nodes, Message: "short_message", Feed: gelfFeed},
	{Type: "syslog", Nodes: listen.Nodes, Message: "message", Feed: syslogFeed},
	{Type: "generate", Nodes: generate.Nodes, Feed: unfed("count: 0, per_second: 200", "count: 0, per_second: 300")},
	{Type: "metrics", Nodes: selfmetrics.Nodes, Feed: unfed("interval: 10ms", "interval: 20ms")},
}

func unfed(settings, changed string) func(*testing.T, *pipetest.Rig) contract.Feed {
	return func(*testing.T, *pipetest.Rig) contract.Feed {
		return contract.Feed{Settings: settings, Changed: changed}
	}
}

func jsonFeed(settings string, send func(records ...string)) contract.Feed {
	return contract.Feed{Settings: settings, Send: send, Malformed: `{"message":"cut`, Record: func(message string) string {
		return `{"message":` + contract.Quote(message) + "}"
	}}
}

// writeEach writes records, each as frame spells it.
func writeEach(t *testing.T, to func() io.Writer, frame func(record string) string) func(...string) {
	return func(records ...string) {
		for _, record := range records {
			_, err := io.WriteString(to(), frame(record))
			must(t, err)
		}
	}
}

func line(record string) string { return record + "\n" }

func fileFeed(t *testing.T, rig *pipetest.Rig) contract.Feed {
	log, err := os.Create(filepath.Join(rig.Dir, "in.log"))
	must(t, err)
	t.Cleanup(func() { log.Close() })
	return jsonFeed("paths: in.log, follow: true", writeEach(t, func() io.Writer { return log }, line))
}

// overTCP sends everything on one connection, which must outlast reloads.
func overTCP(t *testing.T, frame func(record string) string) contract.Feed {
	address := harness.FreeAddress(t)
	return jsonFeed("listen: 'tcp://"+address+"'", writeEach(t, sync.OnceValue(func() io.Writer {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}), frame))
}

func socketFeed(t *testing.T, _ *pipetest.Rig) contract.Feed { return overTCP(t, line) }

func gelfFeed(t *testing.T, _ *pipetest.Rig) contract.Feed {
	feed := overTCP(t, func(record string) string { return record + "\x00" })
	feed.Record = func(message string) string {
		return `{"version":"1.1","host":"h","short_message":` + contract.Quote(message) + "}"
	}
	return feed
}

func syslogFeed(t *testing.T, _ *pipetest.Rig) contract.Feed {
	feed := overTCP(t, func(record string) string { return fmt.Sprint(len(record), " ", record) })
	feed.Record = func(message string) string { return "<13>1 - host app - - - " + message }
	// Any text is a message, so only a schema can make one unreadable.
	feed.Settings, feed.Malformed = feed.Settings+", schema: {message: string, msgid: int}", "<13>1 - host app - word - text"
	return feed
}

// httpFeed is a client that sends each request until the answer is 200.
func httpFeed(t *testing.T, _ *pipetest.Rig) contract.Feed {
	address, requests := harness.FreeAddress(t), make(chan string, 100)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	accepted := func(body string) bool {
		response, err := client.Post("http://"+address, "application/x-ndjson", strings.NewReader(body))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	t.Cleanup(func() { close(requests) })
	go func() {
		for body := range requests {
			for t.Context().Err() == nil && !accepted(body) {
				engine.Sleep(t.Context(), 10*time.Millisecond)
			}
		}
	}()
	return jsonFeed("listen: '"+address+"'", func(records ...string) { requests <- strings.Join(records, "\n") })
}
