package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

// ConnectClasspath holds Kafka Connect, its transforms and its file connectors.
func ConnectClasspath(t testing.TB) string {
	return Classpath(t, "org.apache.kafka:connect-runtime:"+KafkaVersion, "org.apache.kafka:connect-file:"+KafkaVersion, "org.slf4j:slf4j-simple:1.7.36")
}

// Connect is a real Kafka Connect worker.
type Connect struct {
	// URL is the REST API's, with no last slash.
	URL     string
	Process *Process
}

// ConnectOptions set up a worker.
type ConnectOptions struct {
	// Distributed makes the worker a cluster of one, with topics of its own.
	Distributed bool
	// Properties add to the worker file, or replace its lines.
	Properties map[string]string
	// Classpath holds further jars. Their connectors must be declared as services.
	Classpath string
	// JVM holds further options for the worker's JVM.
	JVM []string
}

// SharedConnect is a distributed worker on SharedKafka. Give connectors Unique names.
var SharedConnect = Shared(func(t testing.TB) *Connect {
	return StartConnect(t, SharedKafka(t), ConnectOptions{Distributed: true})
})

// StartConnect starts a worker whose converters are StringConverter, and waits until it serves.
func StartConnect(t testing.TB, kafka *Kafka, options ConnectOptions) *Connect {
	t.Helper()
	const converter = "org.apache.kafka.connect.storage.StringConverter"
	dir, address, cluster, mode := t.TempDir(), FreeAddress(t), Unique("connect"), "ConnectStandalone"
	properties := map[string]string{
		"bootstrap.servers": kafka.Address, "listeners": "http://" + address, "key.converter": converter, "value.converter": converter,
		"offset.flush.interval.ms": "200", "offset.storage.file.filename": filepath.Join(dir, "offsets"),
		// Scanning every jar for plugins would take most of the start.
		"plugin.discovery": "service_load",
	}
	if options.Distributed {
		mode, properties["group.id"] = "ConnectDistributed", cluster
		delete(properties, "offset.storage.file.filename") // it would be taken for a setting of the topic
		for _, store := range []string{"config", "offset", "status"} {
			properties[store+".storage.topic"], properties[store+".storage.replication.factor"] = cluster+"-"+store, "1"
		}
		properties["offset.storage.partitions"], properties["status.storage.partitions"] = "1", "1"
	}
	maps.Copy(properties, options.Properties)
	var text strings.Builder
	for name, value := range properties {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	classpath := ConnectClasspath(t)
	if options.Classpath != "" {
		classpath += string(filepath.ListSeparator) + options.Classpath
	}
	args := append(options.JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "org.apache.kafka.connect.cli."+mode, WriteFile(t, dir, "worker.properties", text.String()))
	c := &Connect{URL: "http://" + address, Process: Start(t, Java(classpath, args...))}
	c.Process.AwaitPort(t, address)
	Eventually(t, "the worker to be ready", func() bool {
		status, _ := c.call(t, http.MethodGet, "/health", nil)
		return status == http.StatusOK
	})
	return c
}

// Create adds a connector, whose name is in its config.
func (c *Connect) Create(t testing.TB, config map[string]string) {
	t.Helper()
	body, err := json.Marshal(config)
	Must(t, err)
	c.insist(t, http.MethodPut, "/connectors/"+config["name"]+"/config", body)
}

// Delete stops and removes a connector.
func (c *Connect) Delete(t testing.TB, name string) {
	t.Helper()
	c.insist(t, http.MethodDelete, "/connectors/"+name, nil)
}

// insist repeats a call for as long as the worker is busy with a rebalance.
func (c *Connect) insist(t testing.TB, method, path string, body []byte) {
	t.Helper()
	Eventually(t, "the worker to take "+method+" "+path, func() bool {
		status, reply := c.call(t, method, path, body)
		busy := status == http.StatusConflict || status == http.StatusInternalServerError && strings.Contains(reply, "rebalance")
		if !busy && status >= http.StatusMultipleChoices {
			t.Fatalf("%s %s: %d %s", method, path, status, reply)
		}
		return !busy
	})
}

func (c *Connect) call(t testing.TB, method, path string, body []byte) (status int, reply string) {
	t.Helper()
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(body))
	Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Must(t, err)
	return response.StatusCode, string(content)
}
