package connect

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

const (
	splunkClass = "com.splunk.kafka.connect.SplunkSinkConnector"
	adminToken  = "let-me-in"
	inCluster   = "group.id=g\nsession.timeout.ms=2000\n"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for timers, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

// rig is a broker with the topic "logs", and an HEC server.
type rig struct {
	*testing.T
	broker *kfake.Cluster
	kafka  *harness.Kafka
	hec    *hectest.Server
	// dataDir, if set, is that of the next worker.
	dataDir string
}

func newRig(t *testing.T, options ...kfake.Opt) *rig {
	t.Parallel()
	broker, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(2, "logs"), kfake.GroupMinSessionTimeout(time.Millisecond))...)
	harness.Must(t, err)
	t.Cleanup(broker.Close)
	return &rig{t, broker, &harness.Kafka{Address: broker.ListenAddrs()[0]}, hectest.Start(t, hectest.Options{}), ""}
}

func (r *rig) produce(count int) {
	r.kafka.Produce(r, "logs", count, func(i int) []byte { return fmt.Append(nil, "line ", i) })
}

func (r *rig) awaitEvents(count int) {
	r.Helper()
	pipetest.Eventually(r, fmt.Sprint(count, " events"), func() bool { return r.hec.Count() >= count })
	same(r, "events", r.hec.Count(), count)
}

// sink is a connector that works, with some properties changed.
func (r *rig) sink(changes ...string) map[string]string {
	config := map[string]string{
		"connector.class": splunkClass, "topics": "logs", "splunk.hec.uri": r.hec.URL, "splunk.hec.token": hectest.Token,
	}
	for pair := range slices.Chunk(changes, 2) {
		config[pair[0]] = pair[1]
	}
	return config
}

// server is a worker in this process.
type server struct {
	*testing.T
	url, dataDir string
	client       *http.Client
	log          pipetest.Buffer
	ended        chan error
	stop         func()
}

func (r *rig) workerFile(address, properties string) string {
	return harness.WriteFile(r, r.TempDir(), "worker.properties", "bootstrap.servers="+r.kafka.Address+"\nlisteners=http://"+address+"\n"+
		"key.converter=org.apache.kafka.connect.storage.StringConverter\nvalue.converter=org.apache.kafka.connect.storage.StringConverter\n"+properties)
}

func (r *rig) launch(address, properties string, connectorFiles ...string) *server {
	if r.dataDir == "" {
		r.dataDir = r.TempDir()
	}
	s := &server{T: r.T, url: "http://" + address, dataDir: r.dataDir, client: http.DefaultClient, ended: make(chan error, 1)}
	r.dataDir = ""
	worker, err := Load(r.workerFile(address, properties), connectorFiles)
	harness.Must(r, err)
	log := slog.New(slog.NewTextHandler(&s.log, nil))
	pipelines := supervisor.New(&engine.Host{Log: log, DataDir: s.dataDir}, supervisor.Options{StayUp: true, DrainTimeout: time.Second})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.ended <- worker.Run(ctx, pipelines, admin.Guard{Token: adminToken}, log) })
	s.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		_ = pipelines.Stop() // some tests leave events undelivered
	})
	r.Cleanup(func() {
		if s.stop(); r.Failed() {
			r.Log(s.log.String())
		}
	})
	return s
}

func (r *rig) start(properties string, connectorFiles ...string) *server {
	s := r.launch(harness.FreeAddress(r), properties, connectorFiles...)
	s.awaitHealth()
	return s
}

func (s *server) awaitHealth() {
	pipetest.Eventually(s, "a healthy worker", func() bool {
		reply, err := s.client.Get(s.url + "/health")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func creation(name string, config map[string]string) string {
	return asJSON(map[string]any{"name": name, "config": config})
}

// call makes a request such as "GET /connectors". headers holds names and values in turn.
func (s *server) call(request, body string, headers ...string) (code int, reply string) {
	s.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	harness.Must(s, err)
	r.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host = r.Header.Get("Host")
	response, err := s.client.Do(r)
	harness.Must(s, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	harness.Must(s, err)
	return response.StatusCode, strings.TrimSpace(string(content))
}

// expect makes a request, and checks its status code and some parts of its reply.
func (s *server) expect(request, body string, want int, parts ...string) string {
	s.Helper()
	code, reply := s.call(request, body)
	if code != want {
		s.Fatalf("%s gave %d, want %d: %s", request, code, want, reply)
	}
	contains(s, reply, parts...)
	return reply
}

// awaitStatus waits for the states of a connector and then of its tasks.
func (s *server) awaitStatus(name string, want ...state) (status connectorStatus) {
	s.Helper()
	pipetest.Eventually(s, fmt.Sprint(name, " to be ", want), func() bool {
		status = connectorStatus{}
		harness.Must(s, json.Unmarshal([]byte(s.expect("GET /connectors/"+name+"/status", "", http.StatusOK)), &status))
		states := []state{status.Connector.State}
		for _, task := range status.Tasks {
			states = append(states, task.State)
		}
		return slices.Equal(states, want)
	})
	return status
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}
