package connect

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

func (r *rig) awaitConsumers(connector string, count int) {
	r.Helper()
	admin := kadm.NewClient(r.kafka.Client(r))
	pipetest.Eventually(r, fmt.Sprint(count, " consumers"), func() bool {
		groups, _ := admin.DescribeGroups(context.Background(), "connect-"+connector)
		return len(groups["connect-"+connector].Members) == count
	})
}

func TestPauseStopAndRestartLoseAndRepeatNothing(t *testing.T) {
	r := newRig(t)
	w := r.start("")
	w.expect("POST /connectors", creation("x", r.sink("tasks.max", "2")), 201)
	r.produce(10)
	r.awaitEvents(10)

	w.expect("PUT /connectors/x/pause", "", 202)
	w.awaitStatus("x", paused, paused, paused)
	r.awaitConsumers("x", 0)
	r.produce(10)
	w.expect("PATCH /connectors/x/config", `{"tasks.max": 1, "splunk.sources": "later"}`, 200)
	w.awaitStatus("x", paused, paused)
	w.expect("PUT /connectors/x/stop", "", 204)
	w.awaitStatus("x", stopped)
	same(t, "events while paused", r.hec.Count(), 10)

	w.expect("PUT /connectors/x/resume", "", 202)
	r.awaitEvents(20)
	same(t, "source", r.hec.Events()[19].Source, "later")
	w.expect("POST /connectors/x/tasks/0/restart", "", 204)
	r.produce(10)
	r.awaitEvents(30)

	w.expect("DELETE /connectors/x", "", 204)
	r.awaitConsumers("x", 0)
	same(t, "lag", r.kafka.Lag(t, "connect-x", "logs")(), 0)
}

func TestAHeldConnectorSaysWhyAndKeepsItsEventsThroughADeletion(t *testing.T) {
	r := newRig(t)
	w := r.start("")
	w.expect("POST /connectors", creation("x", r.sink("splunk.hec.token", "wrong-token")), 201)
	r.produce(10)
	contains(t, w.awaitStatus("x", running, failed).Tasks[0].Trace, "token")
	w.expect("POST /connectors/x/restart?includeTasks=true&onlyFailed=true", "", 202, `"state":"RUNNING"`, `"id":0,"state":"RESTARTING"`)

	w.expect("DELETE /connectors/x", "", 204)
	w.expect("POST /connectors", creation("x", r.sink()), 201)
	r.awaitEvents(10)
	w.awaitStatus("x", running, running)
}

func TestAConnectorThatRejectsEverythingIsNotRunning(t *testing.T) {
	r := newRig(t)
	w := r.start("")
	w.expect("POST /connectors", creation("x", r.sink("value.converter", "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable", "false")), 201)
	r.produce(1)
	contains(t, w.awaitStatus("x", running, failed).Tasks[0].Trace, "rejected", "JSON")
	r.kafka.Produce(t, "logs", 1, func(int) []byte { return []byte(`{"a":1}`) })
	w.awaitStatus("x", running, running)
}

func TestAConnectorThatCannotStartHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	first := r.start(inCluster)
	for _, name := range []string{"a", "bad", "c"} {
		first.expect("POST /connectors", creation(name, r.sink()), 201)
	}
	first.stop()

	// The next worker gets all three in one reload, and cannot have a folder for one.
	r.dataDir = t.TempDir()
	obstacle := harness.WriteFile(t, r.dataDir, "bad", "")
	w := r.start(inCluster)
	contains(t, w.awaitStatus("bad", failed, failed).Connector.Trace, filepath.Base(obstacle), "data folder")
	w.expect("POST /connectors", creation("d", r.sink()), 201)
	w.expect("DELETE /connectors/a", "", 204)
	r.awaitConsumers("a", 0)
	r.produce(1)
	r.awaitEvents(2)

	harness.Must(t, os.Remove(obstacle))
	w.expect("POST /connectors/bad/restart", "", 204)
	r.awaitEvents(3)
}

func TestASinkThatFinishesNothingIsStalled(t *testing.T) {
	sink := engine.NodeState{
		Node:  &engine.Node{Name: "splunk", Inputs: make([]engine.PortRef, 1), Sink: &engine.SinkPlan{Delivery: engine.Delivery{Linger: time.Minute}}},
		Stats: &engine.Stats{Out: new(metrics.Counter), Rejected: new(metrics.Counter)}, Queue: &engine.QueueState{},
	}
	var w watch
	var now time.Time
	stalledAfter := func(d time.Duration) bool {
		now = now.Add(d)
		return w.check([]engine.NodeState{sink}, now) != nil
	}
	same(t, "idle", stalledAfter(0) || stalledAfter(time.Hour), false)
	sink.Queue.Events = 5
	same(t, "lingering", stalledAfter(time.Minute), false)
	same(t, "silent", stalledAfter(stallPatience), true)
	sink.Stats.Out.Inc()
	same(t, "slow", stalledAfter(time.Hour), false)
}
