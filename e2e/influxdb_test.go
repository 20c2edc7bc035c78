//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/harness"
)

// influxRun is the binary, writing its standard input to InfluxDB.
type influxRun struct {
	*harness.Process
	dir string
}

func influxPipeline(source, url, settings string) string {
	return fmt.Sprintf("sources: {in: {type: stdin, %s}}\nsinks: {out: {type: influxdb, inputs: [in], url: %q, %s}}", source, url, settings)
}

func startInfluxRun(t *testing.T, pipeline string, input io.Reader) influxRun {
	dir := t.TempDir()
	cmd := exec.Command(harness.Binary(t), "run", harness.WriteFile(t, dir, "p.yaml", pipeline), "--data-dir", dir)
	cmd.Stdin = input
	return influxRun{harness.Start(t, cmd), dir}
}

// finish waits for the run to end, and checks that its rejections each hold a text.
func (r influxRun) finish(t *testing.T, rejections ...string) {
	t.Helper()
	if status := r.Wait(t); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	stored, _ := os.ReadFile(filepath.Join(r.dir, "p", "rejected.ndjson"))
	missing := strings.Count(string(stored), "\n") != len(rejections)
	for _, text := range rejections {
		missing = missing || !strings.Contains(string(stored), text)
	}
	if missing {
		t.Errorf("want the rejections %q, got:\n%s", rejections, stored)
	}
}

func influxLines(lines ...string) io.Reader { return strings.NewReader(strings.Join(lines, "\n")) }

func expectInfluxRows(t *testing.T, db *harness.InfluxDB, database, statement string, want ...harness.Row) {
	t.Helper()
	if got := db.Query(t, database, statement); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("%s gave\n%q, want\n%q", statement, got, want)
	}
}

func TestInfluxDBHostileTextStaysData(t *testing.T) {
	db, database := harness.SharedInfluxDB(t), harness.Unique(`a "b"; c`)
	pipeline := influxPipeline("", db.URL, fmt.Sprintf(`database: %q, create: true, measurement: "{{ m ?? 'm' }}", tags: {t: "{{ t }}", z: z}, fields: {s: "{{ s }}", v: "{{ v }}"}`, database))
	startInfluxRun(t, pipeline, influxLines(
		`{"t":"a,b=c d","v":5}`, `{"t":"a\nstray v=1","v":5.5}`, `{"t":"C:\\dir\\","v":1}`, `{"t":"","v":2}`, `{"v":3}`,
		`{"t":"a\\ b\\,c","s":"x\nstray v=1\n\"\\","v":4}`, `{"m":"#m","v":6}`,
	)).finish(t, "starts with #")
	expectInfluxRows(t, db, database, "SHOW MEASUREMENTS", harness.Row{"name": "m"})
	var got []string
	for _, row := range db.Query(t, database, "SELECT * FROM m") {
		got = append(got, strings.Join([]string{row["t"], row["z"], row["s"], row["v"]}, "|"))
	}
	want := []string{"a,b=c d|z||5", `a\nstray v=1|z||5.5`, `C:\dir|z||1`, "|z||2", "|z||3", `a\\ b\\,c|z|` + "x\nstray v=1\n\"\\|4"}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInfluxDBPartialWrite(t *testing.T) {
	db, database, now := harness.SharedInfluxDB(t), harness.Unique("db"), time.Now().Unix()
	db.Query(t, "", "CREATE DATABASE "+database+" WITH DURATION 30d")
	pipeline := influxPipeline("format: influx, precision: s", db.URL, "database: "+database)
	startInfluxRun(t, pipeline, influxLines(fmt.Sprint("m,id=first v=1i ", now))).finish(t)

	lines := []string{"m,id=old v=1i 1000", fmt.Sprint("m,id=float v=1.5 ", now), fmt.Sprint("m,id=twice,id=again v=1i ", now)}
	for i := range 500 {
		lines = append(lines, fmt.Sprintf("m,id=%d v=1i %d", i, now))
	}
	// Two types of a new field in one request make the server store none of it.
	lines = append(lines, fmt.Sprint("m,id=a new=1i ", now), fmt.Sprint(`m,id=b new="x" `, now))
	startInfluxRun(t, pipeline, influxLines(lines...)).finish(t, "beyond retention policy", `\"id\":\"float\"`, "duplicate tags", `\"new\":`)
	expectInfluxRows(t, db, database, "SELECT count(v), count(new) FROM m", harness.Row{"time": "0", "count": "501", "count_1": "1"})
}

func TestInfluxDBMissingTargetsHold(t *testing.T) {
	db, database := harness.SharedInfluxDB(t), harness.Unique("db")
	pipeline := influxPipeline("format: influx", db.URL, "retention_policy: year, database: "+database)
	probe := func() int {
		return harness.Dataflow(t, nil, "validate", "--connect", harness.WriteFile(t, t.TempDir(), "p.yaml", pipeline)).Wait(t)
	}
	if probe() != 1 {
		t.Error("the probe accepts a missing database")
	}
	first := startInfluxRun(t, pipeline, influxLines("m v=1 1"))
	first.AwaitLog(t, "database not found")
	db.Query(t, "", "CREATE DATABASE "+database)
	second := startInfluxRun(t, pipeline, influxLines("m v=2 2"))
	second.AwaitLog(t, "retention policy not found: year")
	db.Query(t, "", "CREATE RETENTION POLICY year ON "+database+" DURATION INF REPLICATION 1")
	first.finish(t)
	second.finish(t)
	expectInfluxRows(t, db, database, "SELECT v FROM year.m", harness.Row{"time": "1", "v": "1"}, harness.Row{"time": "2", "v": "2"})
	if probe() != 0 {
		t.Error("the probe fails")
	}
}

func TestInfluxDBDatabaseByEvent(t *testing.T) {
	db, database := harness.SharedInfluxDB(t), harness.Unique("db")
	pipeline := influxPipeline("format: influx", db.URL, `database: "{{ tags.db }}", create: true, compression: gzip, integers: float`)
	startInfluxRun(t, pipeline, influxLines("m,db="+database+" v=5i 1", "m,db=../x v=1 2", "m v=1 3", "m,db="+database+" v=5.5 4")).
		finish(t, "invalid name", "has 0 bytes")
	expectInfluxRows(t, db, database, "SELECT v FROM m", harness.Row{"time": "1", "v": "5"}, harness.Row{"time": "4", "v": "5.5"})
}

// The shipped pipeline, with points that have no timestamp and share one series,
// a body limit that forces splits, and the database killed on the way.
func TestInfluxDBRestartUnderLoadLosesNothing(t *testing.T) {
	const records = 20_000
	kafka, db, group := harness.SharedKafka(t), harness.StartInfluxDB(t, "max-body-size = 30000"), harness.Unique("group")
	topic := kafka.Topic(t, 1)
	run := func() *harness.Process {
		env := []string{"KAFKA_BROKERS=" + kafka.Address, "KAFKA_TOPIC=" + topic, "KAFKA_GROUP=" + group, "INFLUXDB_URL=" + db.URL}
		return harness.Dataflow(t, env, "run", filepath.Join(harness.Repo(t), "pipelines", "telegraf-to-influxdb.yaml"))
	}
	produce := func() {
		kafka.Produce(t, topic, records, func(i int) []byte { return fmt.Appendf(nil, "m,host=a v=%di\nm,host=a v=-%[1]di\n", i) })
	}
	lag := kafka.Lag(t, group, topic)
	dataflow := run()
	produce()
	harness.Eventually(t, "the first points", func() bool { return len(db.Query(t, "telegraf", "SELECT v FROM m LIMIT 1")) > 0 })
	db.Process.Kill()
	produce()
	dataflow.AwaitLog(t, "holding the flow")
	db.Start(t)
	harness.Eventually(t, "the lag to clear", func() bool { return lag() == 0 })
	dataflow.Stop(t)
	const statement = "SELECT count(v), sum(v) FROM m"
	want := harness.Row{"time": "0", "count": fmt.Sprint(4 * records), "sum": "0"}
	expectInfluxRows(t, db, "telegraf", statement, want)

	// Reading the whole topic again writes the same points.
	group = harness.Unique("group")
	lag, dataflow = kafka.Lag(t, group, topic), run()
	harness.Eventually(t, "the second reading", func() bool { return lag() == 0 })
	dataflow.Stop(t)
	expectInfluxRows(t, db, "telegraf", statement, want)
}

func TestInfluxDBKeepsEventsOfOneMillisecond(t *testing.T) {
	kafka, db, database := harness.SharedKafka(t), harness.SharedInfluxDB(t), harness.Unique("db")
	topic, at := kafka.Topic(t, 2), time.Now().Truncate(time.Second)
	records := []*kgo.Record{{Topic: topic, Timestamp: at, Value: []byte(`{"host":"a c","all":[1]}`)}}
	for i := range 100 {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte{byte(i)}, Timestamp: at, Value: []byte(`{"host":"a b","all":[1,1,1]}`)})
	}
	harness.Must(t, kafka.Client(t).ProduceSync(t.Context(), records...).FirstErr())
	dataflow := harness.Run(t, t.TempDir(), fmt.Sprintf(`
sources: {in: {type: kafka, brokers: [%q], topics: [%s], group: %[2]s}}
transforms: {each: {type: split, inputs: [in], field: all, into: v}}
sinks: {out: {type: influxdb, inputs: [each], url: %q, database: %s, create: true, measurement: m, tags: {host: "{{ host }}"}, fields: {v: "{{ v }}"}}}`,
		kafka.Address, topic, db.URL, database))
	lag := kafka.Lag(t, topic, topic)
	harness.Eventually(t, "the lag to clear", func() bool { return lag() == 0 })
	dataflow.Stop(t)
	exact := fmt.Sprint(at.UnixNano())
	expectInfluxRows(t, db, database, fmt.Sprint("SELECT count(v) FROM m WHERE time < ", at.Add(time.Millisecond).UnixNano()), harness.Row{"time": "0", "count": "301"})
	expectInfluxRows(t, db, database, "SELECT v FROM m WHERE time = "+exact, harness.Row{"time": exact, "v": "1"}, harness.Row{"time": exact, "v": "1"})
}
