//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
)

// runImport runs what `dataflow import` prints.
func runImport(t testing.TB, env []string, args ...string) *harness.Process {
	dir := t.TempDir()
	pipeline := harness.Output(t, harness.Binary(t), append([]string{"import"}, args...)...)
	return harness.Dataflow(t, env, "run", harness.WriteFile(t, dir, "imported.yaml", pipeline), "--data-dir", dir)
}

func TestImportedKafkaConsumerGoesOnFromTheCutover(t *testing.T) {
	kafka, db := harness.SharedKafka(t), harness.SharedInfluxDB(t)
	topic, group, database := kafka.Topic(t, 1), harness.Unique("group"), harness.Unique("db")
	// The database as the tool left it, where an integer would be refused.
	startInfluxRun(t, influxPipeline("format: influx", db.URL, "create: true, database: "+database),
		influxLines("cpu_load,address=b,oid=c,tom=a value=0.5 0")).finish(t)

	cutover := time.Now().Add(-time.Minute)
	record := func(at time.Time, millis, value byte) *kgo.Record {
		// Avro's numbers are zigzag, so small ones are doubled.
		return &kgo.Record{Topic: topic, Timestamp: at, Value: append([]byte("\x02\x10cpu load\x02a\x02b\x02c"), 2*millis, 2*value)}
	}
	sent := kafka.Client(t).ProduceSync(t.Context(), record(cutover.Add(-time.Minute), 1, 4), record(time.Now(), 2, 5))
	harness.Must(t, sent.FirstErr())

	dir := t.TempDir()
	harness.WriteFile(t, dir, "schema_ids.properties", "snmp_int.avsc=2")
	harness.WriteFile(t, dir, "kafka-importer.properties", fmt.Sprintf(
		"consumer_type=influx\nkafka_group=%s\nkafka_avro_topic1=%s\nkafka_avro_topic1_db=%s\ninflux_db_url=%s", group, topic, database, db.URL))
	env := []string{"KAFKA_BROKERS=" + kafka.Address, "CUTOVER_TIME=" + cutover.Format(time.RFC3339)}
	dataflow := runImport(t, env, "kafka-consumer", dir, filepath.Join(harness.Repo(t), "pipelines", "schemas"))
	harness.Eventually(t, "the new point", func() bool { return len(db.Query(t, database, "SELECT * FROM cpu_load WHERE value = 5")) > 0 })
	dataflow.Stop(t)

	var got []string
	for _, row := range db.Query(t, database, "SELECT * FROM cpu_load") {
		got = append(got, row["tom"]+row["address"]+row["oid"]+"="+row["value"])
	}
	if want := "abc=0.5 abc=5"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
