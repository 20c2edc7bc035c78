package connect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

const storage = "dataflow-connect-g"

func (r *rig) topics() []string {
	topics, err := kadm.NewClient(r.kafka.Client(r)).ListTopics(r.Context())
	harness.Must(r, err)
	return topics.Names()
}

// plant writes a record to the storage topic, which it creates if need be.
func (r *rig) plant(key, value string) {
	client := r.kafka.Client(r)
	_, _ = kadm.NewClient(client).CreateTopic(r.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, storage)
	harness.Must(r, client.ProduceSync(r.Context(), &kgo.Record{Topic: storage, Key: []byte(key), Value: []byte(value)}).FirstErr())
}

func TestWorkersShareConnectorsAndTheirStatus(t *testing.T) {
	r := newRig(t)
	reused := inCluster + "config.storage.topic=configs\noffset.storage.topic=offsets\nstatus.storage.topic=status\n"
	a, b := r.start(reused), r.start(reused)
	a.expect("POST /connectors", creation("x", r.sink("tasks.max", "2")), 201)
	b.expect("POST /connectors", creation("x", r.sink()), 409)
	r.awaitConsumers("x", 2)
	if tasks := b.awaitStatus("x", running, running, running).Tasks; tasks[0].WorkerID == tasks[1].WorkerID {
		t.Errorf("one worker has both tasks: %v", tasks)
	}
	b.expect("PATCH /connectors/x/config", `{"tasks.max": "1"}`, 200)
	r.awaitConsumers("x", 1)
	b.expect("PUT /connectors/x/pause", "", 202)
	a.awaitStatus("x", paused, paused)
	a.stop()
	b.stop()

	c := r.start(reused)
	c.awaitStatus("x", paused, paused)
	c.expect("PUT /connectors/x/resume", "", 202)
	r.produce(4)
	r.awaitEvents(4)
	same(t, "topics", r.topics(), []string{storage, "logs"})
}

func TestNoConnectorMayUseTheWorkersTopic(t *testing.T) {
	r := newRig(t)
	w := r.start(inCluster)
	for property, value := range map[string]string{"topics": "logs, " + storage, "errors.deadletterqueue.topic.name": storage} {
		w.expect("POST /connectors", creation("x", r.sink(property, value)), 400, property+": "+storage)
	}
	w.expect("POST /connectors", creation("x", r.sink("topics", "", "topics.regex", "data.*")), 400, "topics.regex: "+storage)
	w.expect("POST /connectors", creation("x", r.sink("topics", "", "topics.regex", "data|logs")), 201)
}

func TestOfRacingCreationsOneWins(t *testing.T) {
	r := newRig(t)
	workers := []*server{r.start(inCluster), r.start(inCluster), r.start(inCluster)}
	for round := range 10 {
		name, codes := fmt.Sprint("x", round), make([]int, len(workers))
		var racing sync.WaitGroup
		for i, w := range workers {
			racing.Go(func() {
				codes[i], _ = w.call("POST /connectors", asJSON(map[string]any{"name": name, "initial_state": "STOPPED", "config": r.sink("by", w.url)}))
			})
		}
		racing.Wait()
		same(t, "codes", slices.Sorted(slices.Values(codes)), []int{201, 409, 409})
		for _, w := range workers {
			w.expect("GET /connectors/"+name, "", 200, workers[slices.Index(codes, 201)].url)
		}
	}
}

func TestATopicOfSomeoneElsesIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.plant("connector-x", `{"properties":{"name":"x"}}`)
	contains(t, fmt.Sprint(<-r.launch(harness.FreeAddress(t), inCluster).ended), storage, "did not write")
	same(t, "records", r.kafka.Lag(t, "nobody", storage)(), 1)
}

func TestANewerRecordIsNeitherRunNorOverwritten(t *testing.T) {
	r := newRig(t)
	r.plant(connectorKey+"new", asJSON(map[string]any{"version": 2, "connector": connector{Config: r.sink("name", "new"), Target: running}}))
	r.plant("stray", "text")
	w := r.start(inCluster)
	contains(t, w.awaitStatus("new", failed, failed).Connector.Trace, "version 2")
	w.expect("PUT /connectors/new/config", asJSON(r.sink()), 409, "version 2")
	w.expect("PUT /connectors/new/pause", "", 409, "version 2")
	w.expect("POST /connectors", creation("old", r.sink()), 201)
	w.awaitStatus("old", running, running)
	w.expect("DELETE /connectors/new", "", 204)
}

func TestWithoutKafkaAWorkerAnswersFromMemoryAndRefusesChanges(t *testing.T) {
	r := newRig(t)
	w := r.start(inCluster)
	w.expect("POST /connectors", creation("x", r.sink()), 201)
	w.awaitStatus("x", running, running)
	r.broker.Close()
	contains(t, w.awaitStatus("x", unassigned, unassigned).Connector.Trace, r.kafka.Address)
	w.expect("DELETE /connectors/x", "", 503, r.kafka.Address)
	w.expect("GET /health", "", 503)
}

func TestAWorkerLogsInWithItsOwnProperties(t *testing.T) {
	r := newRig(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "pass word"))
	login := inCluster + `security.protocol=SASL_PLAINTEXT
sasl.mechanism=PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="%s";`
	r.start(fmt.Sprintf(login, "pass word")).expect("GET /connectors", "", 200, "[]")

	refused := r.launch(harness.FreeAddress(t), fmt.Sprintf(login, "a-wrong-one"))
	pipetest.Eventually(t, "a complaint", func() bool { return strings.Contains(refused.log.String(), "cannot read the connectors") })
	refused.expect("GET /health", "", 503, "starting")
}

func TestReportsOfFormerWorkersAreRemoved(t *testing.T) {
	r := newRig(t)
	r.plant(reportKey+"gone:8083/A", `{"version":1,"connectors":{}}`)
	r.start(inCluster)
	removal := r.kafka.Consume(t, storage, 2)[1]
	same(t, "record", fmt.Sprintf("%s %t", removal.Key, removal.Value == nil), reportKey+"gone:8083/A true")
}

func TestALeavingMemberMovesOnlyItsOwnShare(t *testing.T) {
	members, shares := []string{"a:1/A", "a:1/B", "b:1/C"}, map[string]int{}
	for i := range 900 {
		name := fmt.Sprint("jmx-", i)
		before, after := place(name, 1, members)[0], place(name, 1, members[:2])[0]
		if shares[before]++; before != members[2] && after != before {
			t.Fatalf("%s moved from %s to %s", name, before, after)
		}
	}
	if least := slices.Min(slices.Collect(maps.Values(shares))); len(shares) != 3 || least < 250 {
		t.Errorf("uneven shares: %v", shares)
	}
}
