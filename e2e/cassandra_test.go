//go:build e2e

package e2e

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/google/go-cmp/cmp"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/cassandra"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

// measurementRecord is cpu load 1.5, one second after 1970, as schema 1.
var measurementRecord, _ = hex.DecodeString("01" + "10637075206c6f6164" + "026102620263" + "d00f" + "000000000000f83f")

// The server starts slowly, so one test takes it through its whole life.
func TestCassandra(t *testing.T) {
	db := harness.SharedCassandra(t)
	c := cassandraSuite{db, db.Session(t), harness.Unique("space")}
	t.Run("the shipped pipeline", c.shippedPipeline)
	t.Run("create", c.create)
	t.Run("every type", c.everyType)
	t.Run("a missing table", c.missingTable)
	c.session.Close()

	if db.Process == nil {
		c.Cassandra = harness.StartCassandra(t)
	}
	authority := tlstest.NewAuthority(t)
	c.restartUnderLoad(t, authority.Issue(t))
	t.Run("passwords and TLS", func(t *testing.T) { c.security(t, authority) })
}

type cassandraSuite struct {
	*harness.Cassandra
	session  *gocql.Session
	keyspace string
}

func (c cassandraSuite) pipeline(source, sink string) string {
	return fmt.Sprintf("sources: {in: {%s}}\nsinks: {out: {type: cassandra, inputs: [in], hosts: ['%s'], keyspace: %s, %s}}", source, c.Address, c.keyspace, sink)
}

// cql runs a statement, in which @ stands for the keyspace, and sorts the rows.
func (c cassandraSuite) cql(t *testing.T, statement string) []string {
	t.Helper()
	return slices.Sorted(slices.Values(harness.CQL(t, c.session, strings.ReplaceAll(statement, "@", c.keyspace))))
}

func (c cassandraSuite) expect(t *testing.T, statement string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, c.cql(t, statement)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", statement, diff)
	}
}

func expectRejections(t *testing.T, rig *pipetest.Rig, want ...string) {
	t.Helper()
	var got []string
	for _, record := range rig.Rejected() {
		got = append(got, record.Error)
	}
	missing := func(part string) bool { return !strings.Contains(strings.Join(got, "\n"), part) }
	if len(got) != len(want) || slices.ContainsFunc(want, missing) {
		t.Errorf("rejected %q, want %q", got, want)
	}
}

func (c cassandraSuite) shippedPipeline(t *testing.T) {
	kafka, group := harness.SharedKafka(t), harness.Unique("group")
	topic := kafka.Topic(t, 1)
	kafka.Produce(t, topic, 2, func(i int) []byte { return [][]byte{{9, 0}, measurementRecord}[i] })
	env := []string{"KAFKA_BROKERS=" + kafka.Address, "AVRO_TOPICS=" + topic, "KAFKA_GROUP=" + group, "CASSANDRA_HOSTS=" + c.Address, "CASSANDRA_KEYSPACE=" + c.keyspace}
	dataflow := harness.Dataflow(t, env, "run", filepath.Join(harness.Repo(t), "pipelines", "avro-to-cassandra.yaml"))
	lag := kafka.Lag(t, group, topic)
	harness.Eventually(t, "the lag to clear", func() bool { return lag() == 0 })
	dataflow.Stop(t)
	c.expect(t, "SELECT JSON * FROM @.snmpfloat", `{"time": "1970-01-01 00:00:01.000Z", "type": "cpu_load", "tom": "a", "address": "b", "oid": "c", "value": 1.5}`)
}

func (c cassandraSuite) create(t *testing.T) {
	const sink = `table: "{{ kind }}", create: true, primary_key: [id], ttl: 1h, compression: lz4`
	lines := []string{
		`{"kind":"Made","id":"a","a\"); DROP":"'); --","tags":["x"],"http":{"status": 200}}`,
		`{"kind":"no good","id":"b"}`, `{"kind":"Made"}`, `{"kind":"Made","id":""}`, `{"kind":"Made","id":"c","extra":1}`,
	}
	for n := range 500 {
		lines = append(lines, fmt.Sprintf(`{"kind":"Made","id":"last","n":%d}`, n))
	}
	rig := pipetest.New(t, cassandra.Nodes)
	rig.Run(c.pipeline(`type: stdin, schema: {kind: string, id: string, n: int, 'a"); DROP': string, tags: [string], http: {status: int}}`, sink), lines...)
	expectRejections(t, rig, "cannot name a table", "is in the primary key", "Key may not be empty", `no column "extra"`)
	c.expect(t, `SELECT JSON id, n, tags, http FROM @."Made"`,
		`{"id": "a", "n": null, "tags": ["x"], "http": "{\"status\":200}"}`, `{"id": "last", "n": 499, "tags": null, "http": null}`)
	c.expect(t, `SELECT "a""); DROP" FROM @."Made" WHERE id = 'a'`, "'); --")
	if ttl := c.cql(t, `SELECT toJson(ttl(n)) FROM @."Made" WHERE id = 'last'`); len(ttl) != 1 || len(ttl[0]) != 4 || ttl[0] > "3600" {
		t.Errorf("the TTL is %v", ttl)
	}

	rig.Run(c.pipeline("type: stdin, schema: {kind: string, id: string, added: bool}", sink), `{"kind":"Made","id":"last","added":true}`)
	c.expect(t, `SELECT JSON n, added FROM @."Made" WHERE id = 'last'`, `{"n": 499, "added": true}`)
}

func (c cassandraSuite) everyType(t *testing.T) {
	c.cql(t, "CREATE TYPE @.place (city text, zip int)")
	columns := [][4]string{
		{"tiny", "tinyint", "-5", "-5"}, {"big", "bigint", "9007199254740993", "9007199254740993"},
		{"huge", "varint", "-123456789012345678901234567890", "-123456789012345678901234567890"},
		{"price", "decimal", "12.50", "12.50"}, {"f", "float", "0.1", "0.1"}, {"d", "double", "5", "5.0"}, {"b", "boolean", "true", "true"},
		{"s", "text", `""`, `""`}, {"data", "blob", `"/wA="`, `"0xff00"`}, {"ip", "inet", `"10.0.0.1"`, `"10.0.0.1"`},
		{"u", "uuid", `"00010203-0405-4607-8809-0a0b0c0d0e0f"`, `"00010203-0405-4607-8809-0a0b0c0d0e0f"`},
		{"at", "timestamp", `"2024-01-02T04:04:05.678+01:00"`, `"2024-01-02 03:04:05.678Z"`}, {"day", "date", `"1969-12-31"`, `"1969-12-31"`},
		{"hour", "time", `"01:02:03.5"`, `"01:02:03.500000000"`}, {"took", "duration", `"90s"`, `"1m30s"`},
		{"names", "set<text>", `["b","a"]`, `["a", "b"]`}, {"counts", "map<int, text>", `{"2":"x"}`, `{"2": "x"}`},
		{"pair", "tuple<int, text>", `[1,"a"]`, `[1, "a"]`}, {"home", "frozen<place>", `{"city":"X"}`, `{"city": "X", "zip": null}`},
		{"near", "vector<float, 2>", "[1,2.5]", "[1.0, 2.5]"},
	}
	var declared, names, given, stored []string
	for _, column := range columns {
		declared, names = append(declared, column[0]+" "+column[1]), append(names, column[0])
		given, stored = append(given, fmt.Sprintf("%q:%s", column[0], column[2])), append(stored, fmt.Sprintf("%q: %s", column[0], column[3]))
	}
	c.cql(t, "CREATE TABLE @.typed (rowId int PRIMARY KEY, "+strings.Join(declared, ", ")+")")
	rig := pipetest.New(t, cassandra.Nodes)
	rig.Run(c.pipeline("type: stdin", "table: typed"),
		`{"rowId":2,"tiny":300}`, `{"rowId":1,`+strings.Join(given, ",")+`}`, `{"rowId":"3"}`, `{"rowId":4,"ip":"nowhere"}`, `{"rowId":5,"pair":["x","y"]}`)
	expectRejections(t, rig, `column "tiny": the number does not fit`, `column "rowid"`, `column "ip"`, "the server refused the row")
	c.expect(t, "SELECT JSON "+strings.Join(names, ", ")+" FROM @.typed", "{"+strings.Join(stored, ", ")+"}")
}

func (c cassandraSuite) missingTable(t *testing.T) {
	rig := pipetest.New(t, cassandra.Nodes)
	rig.Start(c.pipeline("type: stdin", `table: "{{ table ?? 'later' }}", columns: [id]`))
	rig.Send(`{"id":1,"table":"chosen"}`)
	harness.Eventually(t, "the rejection", func() bool { return len(rig.Rejected()) == 1 })
	rig.Send(`{"id":2}`)
	harness.Eventually(t, "the hold", func() bool { return strings.Contains(rig.Stderr.String(), "later does not exist") })
	c.cql(t, "CREATE TABLE @.later (id int PRIMARY KEY)")
	rig.Finish()
	expectRejections(t, rig, "chosen does not exist")
	c.expect(t, "SELECT JSON * FROM @.later", `{"id": 2}`)
}

// restartUnderLoad brings the server back demanding a password, and offering TLS.
func (c cassandraSuite) restartUnderLoad(t *testing.T, pair tlstest.Pair) {
	const count = 4000
	kafka, group, dir := harness.SharedKafka(t), harness.Unique("group"), t.TempDir()
	topic := kafka.Topic(t, 2)
	produceHalf := func(first int) {
		kafka.Produce(t, topic, count/2, func(i int) []byte { return fmt.Appendf(nil, `{"id":%d}`, first+i) })
	}
	produceHalf(0)
	dataflow := harness.Run(t, dir, c.pipeline(
		fmt.Sprintf("type: kafka, brokers: ['%s'], topics: [%s], group: %s, schema: {id: int}", kafka.Address, topic, group),
		"table: loaded, create: true, primary_key: [id], username: cassandra, password: cassandra"))
	c.session = c.Session(t)
	harness.Eventually(t, "the first row", func() bool { return len(c.cql(t, "SELECT JSON id FROM @.loaded LIMIT 1")) > 0 })
	c.Process.Kill()
	c.session.Close()
	produceHalf(count / 2)
	dataflow.AwaitLog(t, "holding the flow")

	keystore, err := pkcs12.Modern.Encode(pair.Key, pair.Certificate, nil, "keystore")
	harness.Must(t, err)
	c.Start(t, "authenticator: PasswordAuthenticator", fmt.Sprintf(
		"client_encryption_options: {enabled: true, optional: true, store_type: PKCS12, keystore: '%s', keystore_password: keystore}",
		harness.WriteFile(t, dir, "keystore.p12", string(keystore))))
	lag := kafka.Lag(t, group, topic)
	harness.Eventually(t, "the lag to clear", func() bool { return lag() == 0 })
	dataflow.Stop(t)
	c.session = c.Session(t, func(config *gocql.ClusterConfig) {
		config.Authenticator = gocql.PasswordAuthenticator{Username: "cassandra", Password: "cassandra"}
	})
	if rows := c.cql(t, "SELECT JSON id FROM @.loaded"); len(rows) != count {
		t.Errorf("%d of %d rows arrived", len(rows), count)
	}
	if rejected, _ := os.ReadFile(filepath.Join(dir, "data", "pipeline", "rejected.ndjson")); len(rejected) > 0 {
		t.Errorf("rejected: %.500s", rejected)
	}
}

func (c cassandraSuite) security(t *testing.T, authority *tlstest.Authority) {
	const login = "username: cassandra, password: cassandra, "
	for settings, want := range map[string]string{
		login + "table: loaded, tls: {ca: '" + authority.File + "'}":  "",
		login + "table: loaded, datacenter: datacenter1":              "",
		login + "table: loaded, datacenter: elsewhere":                "`datacenter`",
		login + "table: loaded, tls: {enabled: true}":                 "`tls.ca`",
		login + "table: absent":                                       "absent does not exist",
		"table: loaded, username: cassandra, password: not-the-right": "`username` and `password`",
		"table: loaded": "`username` and `password`",
	} {
		path := harness.WriteFile(t, t.TempDir(), "probe.yaml", c.pipeline("type: stdin", settings))
		validate := harness.Dataflow(t, nil, "validate", "--connect", path)
		status, said := validate.Wait(t), validate.Out.String()+validate.Log.String()
		if (status == 0) != (want == "") || !strings.Contains(said, want) || strings.Contains(said, "not-the-right") {
			t.Errorf("%s: status %d, %s; want %q", settings, status, said, want)
		}
	}
}
