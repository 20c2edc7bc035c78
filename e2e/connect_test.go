//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

const (
	connectSplunkClass = "com.splunk.kafka.connect.SplunkSinkConnector"
	connectJMXClass    = "com.zigarn.kafka.connect.jmx.JmxSourceConnector"
)

// connectWorker is `dataflow connect`, started from a Kafka Connect worker's file.
type connectWorker struct {
	*harness.Process
	address, admin string
}

func startConnectWorker(t testing.TB, group string, connectorFiles ...string) *connectWorker {
	w := &connectWorker{address: harness.FreeAddress(t), admin: harness.FreeAddress(t)}
	file := harness.WriteFile(t, t.TempDir(), "worker.properties", fmt.Sprintf(`
bootstrap.servers=%s
listeners=http://%s
group.id=%[3]s
config.storage.topic=%[3]s-configs
offset.storage.topic=%[3]s-offsets
status.storage.topic=%[3]s-status
plugin.path=/opt/connectors
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schemas.enable=false
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
session.timeout.ms=6000
consumer.session.timeout.ms=6000
`, harness.SharedKafka(t).Address, w.address, group))
	w.Process = harness.Dataflow(t, nil, append([]string{"connect", "--admin", w.admin, file}, connectorFiles...)...)
	w.AwaitPort(t, w.address)
	return w
}

type connectReply struct {
	code           int
	location, body string
}

// connectCall makes a request such as "GET /connectors".
func connectCall(t testing.TB, url, request, contentType, body string) connectReply {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, url+path, strings.NewReader(body))
	harness.Must(t, err)
	r.Header.Set("Content-Type", contentType)
	reply, err := http.DefaultClient.Do(r)
	harness.Must(t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	harness.Must(t, err)
	return connectReply{reply.StatusCode, strings.TrimPrefix(reply.Header.Get("Location"), url), strings.TrimSpace(string(content))}
}

func (w *connectWorker) call(t testing.TB, request, body string) string {
	t.Helper()
	reply := connectCall(t, "http://"+w.address, request, "application/json", body)
	if reply.code >= http.StatusMultipleChoices {
		t.Fatalf("%s: %d %s", request, reply.code, reply.body)
	}
	return reply.body
}

// hosts lists the workers of a connector's running tasks, in order and each once.
func (w *connectWorker) hosts(t testing.TB, name string) (hosts []string) {
	var status struct {
		Tasks []struct {
			State    string
			WorkerID string `json:"worker_id"`
		}
	}
	harness.Must(t, json.Unmarshal([]byte(w.call(t, "GET /connectors/"+name+"/status", "")), &status))
	for _, task := range status.Tasks {
		if task.State != "RUNNING" {
			return nil
		}
		hosts = append(hosts, task.WorkerID)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// read is the number of events that a connector's source has read in this process.
func (w *connectWorker) read(t testing.TB, name string) uint64 {
	var status supervisor.Status
	harness.Must(t, json.Unmarshal([]byte(connectCall(t, "http://"+w.admin, "GET /api/status", "", "").body), &status))
	for _, p := range status.Pipelines {
		if p.Name == name {
			return p.Nodes[0].In
		}
	}
	return 0
}

// shell runs a line that calls localhost:8083, which curl's own settings lead to the worker.
func (w *connectWorker) shell(t *testing.T, dir, line string, want ...string) {
	t.Helper()
	harness.WriteFile(t, dir, ".curlrc", "noproxy = *\nconnect-to = localhost:8083:"+w.address)
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CURL_HOME="+dir)
	out, err := cmd.Output()
	harness.Must(t, err)
	if slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(string(out), part) }) {
		t.Fatalf("%s\ngave %s\nwant %q", line, out, want)
	}
}

func connectJMXURL(address string) string {
	return "service:jmx:rmi:///jndi/rmi://" + address + "/jmxrmi"
}

func TestConnectRunsTheSplunkQuickStart(t *testing.T) {
	t.Parallel()
	kafka, hec, dir := harness.SharedKafka(t), hectest.Start(t, hectest.Options{}), t.TempDir()
	topic, w := kafka.Topic(t, 3), startConnectWorker(t, harness.Unique("cluster"))
	kafka.Produce(t, topic, 100, func(i int) []byte { return fmt.Appendf(nil, `{"n":%d}`, i) })

	w.shell(t, dir, `curl localhost:8083/connectors -X POST -H "Content-Type: application/json" -d '{
    "name": "kafka-connect-splunk",
    "config": {
      "connector.class": "com.splunk.kafka.connect.SplunkSinkConnector",
      "tasks.max": "3",
      "splunk.indexes": "main",
      "topics":"`+topic+`",
      "splunk.hec.uri": "`+hec.URL+`",
      "splunk.hec.token": "`+hectest.Token+`"
    }
  }'`, `"type":"sink"`)
	harness.Eventually(t, "the events", func() bool { return hec.Count() == 100 })
	if index := hec.Events()[0].Index; index != "main" {
		t.Errorf("the index is %q", index)
	}
	w.shell(t, dir, "curl http://localhost:8083/connectors", `["kafka-connect-splunk"]`)
	w.shell(t, dir, "curl http://localhost:8083/connectors/kafka-connect-splunk", `{"connector":"kafka-connect-splunk","task":2}`)
	w.shell(t, dir, "curl http://localhost:8083/connectors/kafka-connect-splunk/config", `"topics":"`+topic+`"`)
	w.shell(t, dir, "curl http://localhost:8083/connectors/kafka-connect-splunk/tasks", `"task":2},"config":{`)
	w.shell(t, dir, "curl http://localhost:8083/connectors/kafka-connect-splunk -X DELETE")
	w.shell(t, dir, "curl http://localhost:8083/connectors", `[]`)
	w.Stop(t)
}

func TestConnectRunsTheJMXQuickStarts(t *testing.T) {
	t.Parallel()
	kafka, jvm, dir := harness.SharedKafka(t), harness.FreeAddress(t), t.TempDir()
	login := harness.WriteFile(t, dir, "passwords", "jmx_user jmx_password\n")
	jmxFixture(t, jvm, 1, jmxProperty+"authenticate=true", jmxProperty+"password.file="+login,
		jmxProperty+"access.file="+harness.WriteFile(t, dir, "access", "jmx_user readonly\n"))
	expectPoll := func(topic string) {
		var key, value map[string]any
		record := kafka.Consume(t, topic, 1)[0]
		harness.Must(t, json.Unmarshal(record.Key, &key))
		harness.Must(t, json.Unmarshal(record.Value, &value))
		if key["jmx.url"] != "/jndi/rmi://"+jvm+"/jmxrmi" || key["bean"] == nil || key["timestamp"] == nil {
			t.Errorf("the key is %s", record.Key)
		}
	}

	topic := kafka.Topic(t, 1)
	alone := startConnectWorker(t, harness.Unique("unused"), harness.WriteFile(t, dir, "jmx.properties",
		"name=jmx-connector\ntasks.max=1\n\nconnector.class="+connectJMXClass+"\ntopic="+topic+"\njmx.url="+connectJMXURL(jvm)+
			"\njmx.username=jmx_user\njmx.password=jmx_password\n"))
	expectPoll(topic)
	alone.Stop(t)

	topic = kafka.Topic(t, 1)
	harness.WriteFile(t, dir, "connector.json", fmt.Sprintf(`{"name": "jmx-connector", "config": {
		"connector.class": %q, "topic": %q, "jmx.url": %q, "connection.attempts": 5, "connection.backoff.ms": 1000,
		"jmx.username": "jmx_user", "jmx.password": "jmx_password"}}`, connectJMXClass, topic, connectJMXURL(jvm)))
	w := startConnectWorker(t, harness.Unique("cluster"))
	w.shell(t, dir, "curl -s -X POST -H 'Content-Type: application/json' --data @connector.json http://localhost:8083/connectors",
		`"connection.attempts":"5"`, `"jmx.password":"********"`, `"type":"source"`)
	expectPoll(topic)
	w.Stop(t)
}
