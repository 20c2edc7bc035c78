//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/cmd/importer/connector"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

// The importer's own tests hold its pipelines to this file.
func TestRecordedTransformsAreKafkas(t *testing.T) {
	const path = "../cmd/importer/connector/testdata/records.txt"
	recorded, err := os.ReadFile(path)
	harness.Must(t, err)
	if diff := cmp.Diff(string(recorded), harness.RunJava(t, harness.ConnectClasspath(t), "testdata/connect/Records.java", path)); diff != "" {
		t.Errorf("Kafka says otherwise:\n%s", diff)
	}
}

func TestPropertiesAndJAASAreReadAsInJava(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	pieces := []string{
		"a", "b", "é", " ", "\t", "\f", "=", ":", "#", "!", `\`, `\\`, "\n", "\n", "\r\n", "\r", "\\\n", "\\\r\n",
		`\t`, `\n`, `\u0041`, `x\ud83d\ude00`, `\ `, `\=`, "${a}",
	}
	var files []string
	for range 2000 {
		var file strings.Builder
		for range random.IntN(14) {
			file.WriteString(pieces[random.IntN(len(pieces))])
		}
		// Java's releases differ on a file that ends in the middle of a continued line.
		files = append(files, file.String()+"\n\n")
	}
	for _, password := range []string{`"a b;c=d"`, `'a"b'`, `"a\"b\\c\n\q\101"`, "plain-$_word", `"//x" /* y */`, `"x" // y` + "\n", `"${x}"`, `"open`, `"x" y`, ""} {
		files = append(files, "jaas="+strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(`a.Module REQUIRED username = "u" password=`+password+" ;"))
	}
	input, err := json.Marshal(files)
	harness.Must(t, err)
	var java []map[string]string
	output := harness.RunJava(t, harness.ConnectClasspath(t), "testdata/connect/Parsers.java", harness.WriteFile(t, t.TempDir(), "files.json", string(input)))
	harness.Must(t, json.Unmarshal([]byte(output), &java))
	for i, file := range files {
		ours, _ := importer.ReadProperties([]byte(file)) // nil for an error, as Java's is
		if line, ok := ours["jaas"]; ok {
			if ours["password"], ok = jaasPassword(line); !ok {
				ours = nil
			}
		}
		delete(java[i], "") // no setting has that name
		if diff := cmp.Diff(java[i], ours); diff != "" {
			t.Errorf("%q:\n%s", file, diff)
		}
	}
}

func jaasPassword(line string) (string, bool) {
	result, err := connector.WorkerConnection(map[string]string{"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.jaas.config": line})
	if err != nil {
		return "", false
	}
	return result.Environment.LookupEnv("KAFKA_PASSWORD")
}

// splunkConnector is a connector with a Unique name, and further names and values in turn.
func splunkConnector(topic, url string, more ...string) map[string]string {
	config := map[string]string{
		"name": harness.Unique("splunk"), "connector.class": "com.splunk.kafka.connect.SplunkSinkConnector",
		"topics": topic, "splunk.hec.uri": url, "splunk.hec.token": hectest.Token,
	}
	for i := 0; i < len(more); i += 2 {
		config[more[i]] = more[i+1]
	}
	return config
}

// runConnector imports a connector as a user does, and runs what is printed.
func runConnector(t testing.TB, kafka *harness.Kafka, config map[string]string) *harness.Process {
	dir := t.TempDir()
	request, err := json.Marshal(config)
	harness.Must(t, err)
	worker := "bootstrap.servers=" + kafka.Address + "\nkey.converter=StringConverter\nvalue.converter=StringConverter\n"
	return runImport(t, []string{"HEC_TOKEN=" + hectest.Token}, "connect",
		harness.WriteFile(t, dir, "connector.json", string(request)), harness.WriteFile(t, dir, "worker.properties", worker))
}

// handOver stops a real connector while its topic is being written, and starts the
// import of a Splunk connector with its name. before gives the records that the real one has delivered.
func handOver(t *testing.T, worker *harness.Connect, theirs map[string]string, before func() []string) {
	kafka, topic, hec := harness.SharedKafka(t), theirs["topics"], hectest.Start(t, hectest.Options{})
	lag, total := kafka.Lag(t, "connect-"+theirs["name"], topic), 0
	produce := func(count int) {
		kafka.Produce(t, topic, count, func(i int) []byte { return strconv.AppendInt(nil, int64(total+i), 10) })
		total += count
	}
	produce(1000)
	worker.Create(t, theirs)
	harness.Eventually(t, "the connector to commit", func() bool { return lag() == 0 })
	produce(100_000)
	worker.Delete(t, theirs["name"])
	produce(1000)

	ours := runConnector(t, kafka, splunkConnector(topic, hec.URL, "name", theirs["name"]))
	harness.Eventually(t, "the import to finish the topic", func() bool { return lag() == 0 && hec.Count() > 0 })
	ours.Stop(t)

	delivered, earlier := map[string]bool{}, before()
	for _, text := range earlier {
		delivered[text] = true
	}
	for _, e := range hec.Events() {
		if n, _ := strconv.Atoi(e.Text()); n < 1000 {
			t.Fatalf("record %s was committed by the connector, and sent again", e.Text())
		}
		delivered[e.Text()] = true
	}
	for i := range total {
		if !delivered[strconv.Itoa(i)] {
			t.Fatalf("record %d of %d is lost", i, total)
		}
	}
	t.Logf("of %d records, the connector sent %d and its import %d", total, len(earlier), hec.Count())
}

func TestAnImportResumesWhereAConnectorStopped(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sink.txt")
	handOver(t, harness.SharedConnect(t), map[string]string{
		"name": harness.Unique("handover"), "connector.class": "FileStreamSink", "topics": harness.SharedKafka(t).Topic(t, 3), "file": file,
	}, func() []string {
		content, err := os.ReadFile(file)
		harness.Must(t, err)
		return strings.Fields(string(content))
	})
}

func TestDeadLettersAreConnects(t *testing.T) {
	kafka, hec := harness.SharedKafka(t), hectest.Start(t, hectest.Options{})
	topic, theirs, ours := kafka.Topic(t, 1), kafka.Topic(t, 1), kafka.Topic(t, 1)
	harness.Must(t, kafka.Client(t).ProduceSync(context.Background(),
		&kgo.Record{Topic: topic, Value: []byte(`{"n":"1"}`)},
		&kgo.Record{Topic: topic, Value: []byte("{\xff\x00\n"), Key: []byte("\xfe\x01"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}},
		&kgo.Record{Topic: topic, Value: []byte(`{"n": "one"}`), Key: []byte("k")},
		&kgo.Record{Topic: topic, Value: []byte(`{`)},
	).FirstErr())
	config := splunkConnector(topic, hec.URL, "value.converter", "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable", "false",
		"transforms", "n", "transforms.n.type", "org.apache.kafka.connect.transforms.Cast$Value", "transforms.n.spec", "n:int32",
		"errors.tolerance", "all", "errors.deadletterqueue.topic.name", ours, "errors.deadletterqueue.context.headers.enable", "true")
	runConnector(t, kafka, config)

	config["name"], config["connector.class"], config["errors.deadletterqueue.topic.name"] = harness.Unique("file"), "FileStreamSink", theirs
	config["file"] = filepath.Join(t.TempDir(), "sink.txt")
	harness.SharedConnect(t).Create(t, config)
	defer harness.SharedConnect(t).Delete(t, config["name"])

	letters := func(topic string) map[string]string {
		found := map[string]string{}
		for _, record := range kafka.Consume(t, topic, 3) {
			headers := map[string]string{}
			for _, header := range record.Headers {
				headers[strings.TrimPrefix(header.Key, "__connect.errors.")] = string(header.Value)
			}
			found[headers["offset"]] = fmt.Sprintf("%q %t %q %s/%s %q %t", record.Key, record.Key == nil, record.Value,
				headers["topic"], headers["partition"], headers["trace"], headers["exception.message"] != "")
		}
		return found
	}
	if diff := cmp.Diff(letters(theirs), letters(ours)); diff != "" {
		t.Error(diff)
	}
}
