package contract_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/file"
	"github.com/dataflow/dataflow/nodes/honeycomb"
	"github.com/dataflow/dataflow/nodes/httpnode"
	"github.com/dataflow/dataflow/nodes/influxdb"
	"github.com/dataflow/dataflow/nodes/kafka"
	"github.com/dataflow/dataflow/nodes/splunk"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
	"github.com/dataflow/dataflow/nodes/statsd"
)

var sinks = []contract.Sink{
	{Type: "discard", Placeless: true, Serve: func(*testing.T, *pipetest.Rig) contract.Destination { return contract.Destination{} }},
	{Type: "stdout", Placeless: true, Serve: stdoutDestination},
	{Type: "file", Nodes: file.Nodes, Serve: fileDestination},
	{Type: "kafka", Nodes: kafka.Nodes, Serve: kafkaDestination},
	{Type: "http", Nodes: httpnode.Nodes, Serve: httpDestination},
	{Type: "splunk_hec", Nodes: splunk.Nodes, Serve: splunkDestination},
	{Type: "honeycomb", Nodes: honeycomb.Nodes, Serve: honeycombDestination},
	{Type: "influxdb", Nodes: influxdb.Nodes, Serve: influxDestination, Respell: influxSpelling.Replace},
	{Type: "statsd", Nodes: statsd.Nodes, Serve: statsdDestination, Unconfirmed: true, Respell: func(text string) string { return notInMetric.ReplaceAllString(text, "_") }},
}

// forged stands for what no event can account for.
func forged(what any) contract.Record { return contract.Record{ID: fmt.Sprintf("forged: %q", what)} }

// fromJSON reads an event, and adds the copies that were stored beside it.
func fromJSON(body []byte, texts []string, places ...string) contract.Record {
	var e struct {
		ID          json.Number
		Text, Place string
	}
	if err := json.Unmarshal(body, &e); err != nil {
		return forged(body)
	}
	return contract.Record{ID: string(e.ID), Texts: append(texts, e.Text), Places: append(places, e.Place)}
}

func fromLines(lines []byte, places ...string) (records []contract.Record) {
	for line := range bytes.Lines(lines) {
		records = append(records, fromJSON(line, nil, slices.Clip(places)...))
	}
	return records
}

func stdoutDestination(_ *testing.T, rig *pipetest.Rig) contract.Destination {
	return contract.Destination{Stored: func() []contract.Record { return fromLines([]byte(rig.Stdout.String())) }}
}

// fileDestination lies deep enough that a path which climbs out is still found.
// In an outage, its folder is a link that leads nowhere.
func fileDestination(t *testing.T, _ *pipetest.Rig) contract.Destination {
	root := t.TempDir()
	disk, mount := filepath.Join(root, "a/b/c/d/e/disk"), filepath.Join(root, "mount")
	must(t, os.MkdirAll(disk, 0o700))
	setBroken := func(broken bool) {
		must(t, os.Symlink(map[bool]string{false: disk, true: "nowhere"}[broken], mount+".new"))
		must(t, os.Rename(mount+".new", mount))
	}
	setBroken(false)
	stored := func() (records []contract.Record) {
		must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			place, _ := url.PathUnescape(filepath.Base(filepath.Dir(path)))
			if info, _ := entry.Info(); filepath.Dir(filepath.Dir(path)) != disk || info.Mode() != 0o600 {
				t.Errorf("%q has the mode %s, or is outside its folder", path, info.Mode())
			}
			content, err := os.ReadFile(path)
			records = append(records, fromLines(content, place)...)
			return err
		}))
		return records
	}
	return contract.Destination{Settings: fmt.Sprintf(`path: "%s/{{ place }}/log"`, mount), Stored: stored, Break: setBroken}
}

func serve(t *testing.T, handler http.Handler) *contract.Link {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return contract.NewLink(t, server.Listener.Addr().String())
}

// webDestination stores what read makes of each request that matches a pattern.
// In settings, %s stands for the server's address.
func webDestination(t *testing.T, settings, pattern string, read func(w http.ResponseWriter, r *http.Request, body []byte) []contract.Record) contract.Destination {
	var mu sync.Mutex
	var records []contract.Record
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request for %s", r.URL) })
	routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body, err := io.ReadAll(r.Body); err == nil {
			records = append(records, read(w, r, body)...)
		}
	})
	link := serve(t, routes)
	return contract.Behind(link, fmt.Sprintf(settings, link.Address), func() []contract.Record {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(records)
	})
}

func httpDestination(t *testing.T, _ *pipetest.Rig) contract.Destination {
	const settings = `url: "http://%s/in/{{ place }}/end?place={{ place }}", headers: {X-Place: "({{ place }})"}`
	return webDestination(t, settings, "POST /in/", func(_ http.ResponseWriter, r *http.Request, body []byte) []contract.Record {
		segments, header := strings.Split(r.URL.EscapedPath(), "/"), r.Header.Get("X-Place")
		if len(segments) != 4 || len(r.URL.Query()) != 1 || r.Header.Get("X-Forged") != "" {
			return []contract.Record{forged(r.URL)}
		}
		segment, _ := url.PathUnescape(segments[2])
		return fromLines(body, segment, r.URL.Query().Get("place"), header[1:len(header)-1])
	})
}

func splunkDestination(t *testing.T, _ *pipetest.Rig) contract.Destination {
	hec := hectest.Start(t, hectest.Options{Ack: true})
	link := contract.NewLink(t, hec.Addr())
	settings := fmt.Sprintf(`urls: 'http://%s', token: %s, index: "to-{{ place }}", `+
		`source: "{{ text }}", sourcetype: "{{ text }}", host: "{{ text }}", fields: {text: "{{ text }}"}`, link.Address, hectest.Token)
	return contract.Behind(link, settings, func() (records []contract.Record) {
		for _, e := range hec.Events() {
			var fields struct{ Text string }
			must(t, json.Unmarshal(e.Fields, &fields))
			records = append(records, fromJSON(e.Body, []string{e.Source, e.Sourcetype, e.Host, fields.Text}, strings.TrimPrefix(e.Index, "to-")))
		}
		return records
	})
}

func honeycombDestination(t *testing.T, _ *pipetest.Rig) contract.Destination {
	const settings = `url: 'http://%s', api_key: the-key, dataset: "{{ place }}", compression: none`
	return webDestination(t, settings, "POST /1/batch/{dataset}", func(w http.ResponseWriter, r *http.Request, body []byte) (records []contract.Record) {
		var events []struct{ Data json.RawMessage }
		if err := json.Unmarshal(body, &events); err != nil {
			t.Errorf("%v: %s", err, body)
		}
		for _, e := range events {
			records = append(records, fromJSON(e.Data, nil, r.PathValue("dataset")))
		}
		fmt.Fprintf(w, "[%s]", strings.TrimSuffix(strings.Repeat(`{"status":202},`, len(events)), ","))
		return records
	})
}

var (
	// The library refuses these two in a name, though InfluxDB stores them.
	influxControls = []string{"\x1b", "^", "\x7f", "^"}
	influxSpelling = strings.NewReplacer(append(influxControls, `\`, "", "\n", "n", "\r", "r", "\t", "t", "\x00", "0")...)
)

func influxDestination(t *testing.T, _ *pipetest.Rig) contract.Destination {
	const settings = `url: 'http://%s', database: "{{ place }}", measurement: "m{{ text }}", tags: {text: "m{{ text }}"}, fields: {id: "{{ id }}", text: "{{ text }}"}`
	return webDestination(t, settings, "POST /write", func(w http.ResponseWriter, r *http.Request, body []byte) (records []contract.Record) {
		body = []byte(strings.NewReplacer(influxControls...).Replace(string(body)))
		for points := lineprotocol.NewDecoderWithBytes(body); points.Next(); {
			record := readPoint(points)
			record.Places = r.URL.Query()["db"]
			records = append(records, record)
		}
		w.WriteHeader(http.StatusNoContent)
		return records
	})
}

func readPoint(points *lineprotocol.Decoder) (record contract.Record) {
	name, err := points.Measurement()
	for ; err == nil && name != nil; _, name, err = points.NextTag() {
		record.Texts = append(record.Texts, string(name[1:]))
	}
	for err == nil {
		var value lineprotocol.Value
		switch name, value, err = points.NextField(); {
		case err == nil && name == nil:
			return record
		case string(name) == "id":
			record.ID = fmt.Sprint(value.Interface())
		case err == nil:
			record.Texts = append(record.Texts, fmt.Sprint(value.Interface()))
		}
	}
	return forged(err)
}

var (
	notInMetric = regexp.MustCompile(`[^\pL\d_./-]`)
	metricLine  = regexp.MustCompile(`^to\.([^:|\n]*):1\|c\|#id:(\d+),text:([^:|,#\n]*)$`)
)

func statsdDestination(t *testing.T, _ *pipetest.Rig) contract.Destination {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { server.Close() })
	var received pipetest.Buffer
	go func() {
		for packet := make([]byte, 64<<10); ; {
			n, _, err := server.ReadFrom(packet)
			if err != nil {
				return
			}
			fmt.Fprintf(&received, "%s\n", packet[:n])
		}
	}()
	settings := fmt.Sprintf(`address: '%s', interval: 5ms, name: "to.{{ place }}", tags: {id: "{{ id }}", text: "{{ text }}"}`, server.LocalAddr())
	return contract.Destination{Settings: settings, Stored: func() (records []contract.Record) {
		for _, line := range received.Lines() {
			record := forged(line)
			if parts := metricLine.FindStringSubmatch(line); parts != nil {
				record = contract.Record{ID: parts[2], Texts: parts[3:], Places: parts[1:2]}
			}
			records = append(records, record)
		}
		return records
	}}
}
