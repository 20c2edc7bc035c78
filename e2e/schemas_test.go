//go:build e2e

package e2e

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dataflow/dataflow/e2e/harness"
)

func schemaFixture(t *testing.T, name string) string {
	return filepath.Join(harness.Repo(t), "e2e", "testdata", "schemas", name)
}

// expectBothWays reads records that all hold one value, and writes that value's
// JSON, which must give the first of them.
func expectBothWays(t *testing.T, format, schema, json string, records ...[]byte) {
	t.Helper()
	kafka, dir := harness.SharedKafka(t), t.TempDir()
	theirs, ours := kafka.Topic(t, 1), kafka.Topic(t, 1)
	kafka.Produce(t, theirs, len(records), func(i int) []byte { return records[i] })
	dataflow := harness.Run(t, dir, fmt.Sprintf(`
x-kafka: &kafka {type: kafka, brokers: ['%s'], format: %s, schemas: '%s'}
sources:
  wire: {<<: *kafka, topics: [%s], group: %[4]s}
  text: {type: file, paths: ['%s']}
sinks:
  printed: {type: stdout, inputs: [wire, wire.rejected]}
  written: {<<: *kafka, inputs: [text], topic: %s}
`, kafka.Address, format, schema, theirs, harness.WriteFile(t, dir, "in.json", json+"\n"), ours))
	harness.Eventually(t, "the events", func() bool { return len(dataflow.Out.Lines()) >= len(records) })
	for _, line := range dataflow.Out.Lines() {
		if line != json {
			t.Errorf("read %s\nwant %s", line, json)
		}
	}
	if written := kafka.Consume(t, ours, 1)[0].Value; !bytes.Equal(written, records[0]) {
		t.Errorf("wrote %x\n want %x", written, records[0])
	}
	dataflow.Stop(t)
}

func TestSchemasAgainstJavaAvro(t *testing.T) {
	schema := schemaFixture(t, "everything.avsc")
	var records [][]byte
	for line := range strings.FieldsSeq(harness.RunJava(t, harness.Classpath(t, "org.apache.avro:avro:1.12.1"), schemaFixture(t, "WriteAvro.java"), schema)) {
		record, err := hex.DecodeString(line)
		harness.Must(t, err)
		records = append(records, record)
	}
	expectBothWays(t, "avro", schema, `{"small":-2147483648,"large":9223372036854775807,"single":0.1,"twice":5.0,"yes":true,"text":"é\"\n",`+
		`"data":"/wA=","color":"GREEN","either":[null,"a",-3],"counts":{"k":7},"at":"1969-07-20T20:17:40.000001Z","day":"2024-02-29",`+
		`"price":-123456789012345678901234.560,"id":"00010203-0405-4607-8809-0a0b0c0d0e0f","next":null}`, records...)
}

func TestSchemasAgainstProtoc(t *testing.T) {
	schema := schemaFixture(t, "everything.proto")
	protoc := exec.Command("protoc", "--encode=e2e.Everything", "-I", filepath.Dir(schema), schema)
	protoc.Stdin = strings.NewReader(`small: -1 large: 18446744073709551615 signed: -5 fixed: -6 single: 0.1 twice: 5 yes: true text: "é\"\n" data: "\377\0"
		color: GREEN packed: [1, 300] parts {name: "a"} parts {} by_id {key: -2 value {name: "b"}} maybe: 0 part {}`)
	record, err := protoc.Output()
	harness.Must(t, err)
	expectBothWays(t, "protobuf", schema, `{"small":-1,"large":18446744073709551615,"signed":-5,"fixed":-6,"single":0.1,"twice":5.0,"yes":true,`+
		`"text":"é\"\n","data":"/wA=","color":"GREEN","packed":[1,300],"parts":[{"name":"a"},{"name":""}],"by_id":{"-2":{"name":"b"}},`+
		`"maybe":0,"word":null,"part":{"name":""}}`, record)
}

func TestSchemasToInfluxDB(t *testing.T) {
	kafka, db := harness.SharedKafka(t), harness.SharedInfluxDB(t)
	avro, json, database := kafka.Topic(t, 1), kafka.Topic(t, 1), harness.Unique("db")
	kafka.Produce(t, avro, 2, func(i int) []byte { return [][]byte{{9, 0}, measurementRecord}[i] })
	kafka.Produce(t, json, 1, func(int) []byte {
		return []byte(`{"header":{"type":"disk use","time":2000,"tom":"a b"},"body":{"free":5,"full":false}}`)
	})
	dataflow := harness.Dataflow(t, []string{
		"KAFKA_BROKERS=" + kafka.Address, "AVRO_TOPICS=" + avro, "JSON_TOPICS=" + json, "KAFKA_GROUP=" + database,
		"INFLUXDB_URL=" + db.URL, "INFLUXDB_DATABASE=" + database,
	}, "run", filepath.Join(harness.Repo(t), "pipelines", "avro-to-influxdb.yaml"))
	harness.Eventually(t, "both points", func() bool { return len(db.Query(t, database, "SELECT * FROM /./")) == 2 })
	dataflow.Stop(t)
	for statement, want := range map[string][]harness.Row{
		"SHOW SERIES":            {{"key": "cpu_load,address=b,oid=c,tom=a"}, {"key": `disk_use,tom=a\ b`}},
		"SELECT * FROM cpu_load": {{"time": "1000000000", "address": "b", "oid": "c", "tom": "a", "value": "1.5"}},
		"SELECT * FROM disk_use": {{"time": "2000000000", "tom": "a b", "free": "5", "full": "false"}},
	} {
		if diff := cmp.Diff(want, db.Query(t, database, statement)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", statement, diff)
		}
	}
}
