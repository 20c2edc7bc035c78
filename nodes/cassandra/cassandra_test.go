package cassandra

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

func TestSettingsAreChecked(t *testing.T) {
	const typed = "schema: {id: int, name: string, loose: any}"
	for _, c := range [][3]string{
		{"format: json", "table: t", ""},
		{typed, "table: t, create: true, primary_key: [id], columns: [id, name]", ""},
		{"format: text", "table: t", "needs objects, or `columns`"},
		{"format: json", "table: a-b", "cannot name a table"},
		{"format: json", "table: t, ttl: 9000d", "at most 20 years"},
		{"format: json", "table: t, password: secret", "no effect without `username`"},
		{"format: json", "table: t, create: true, primary_key: [id]", "the columns are not known"},
		{"format: json", "table: t, columns: id", "takes an object"},
		{typed, "table: t, create: true", "needs a `primary_key`"},
		{typed, "table: t, create: true, primary_key: [id]", "the column `loose` can be anything"},
		{typed, "table: t, primary_key: [nam]", "did you mean `name`"},
		{typed, "table: t, columns: [nam]", "unknown field `nam`"},
		{typed, "table: t, primary_key: [id, name], partition_key: [name]", "must start with"},
		{typed, "consistency: most", "needs `table`"},
	} {
		got := pipetest.New(t, Nodes).Problems("sources: {in: {type: stdin, " + c[0] + "}}\n" +
			"sinks: {out: {type: cassandra, inputs: [in], hosts: [localhost, '::1', 'localhost:1'], keyspace: k, " + c[1] + "}}")
		if !strings.Contains(got, c[2]) || c[2] == "" && got != "" {
			t.Errorf("%s: got %s, want %q", c[1], got, c[2])
		}
	}
}

func TestStatements(t *testing.T) {
	l := &layout{
		Cassandra: &Cassandra{Keyspace: "K", Datacenter: "it's", PrimaryKey: []string{"a", `b"`, "c"}, PartitionKey: []string{"a", `b"`}, TTL: time.Hour},
		declared:  []column{{"a", cqlType(types.ListOf(types.Int), true)}, {`b"`, cqlType(types.Time, true)}, {"c", cqlType(types.MapOf(types.ListOf(types.Float)), false)}},
	}
	for got, want := range map[string]string{
		l.createKeyspace(5):                          `CREATE KEYSPACE IF NOT EXISTS "K" WITH replication = {'class': 'NetworkTopologyStrategy', 'it''s': 3}`,
		l.createTable("t"):                           `CREATE TABLE IF NOT EXISTS "K"."t" ("a" frozen<list<bigint>>, "b""" timestamp, "c" map<text, frozen<list<double>>>, PRIMARY KEY (("a", "b"""), "c"))`,
		l.insert("t", []string{"a"}, []string{`b"`}): `INSERT INTO "K"."t" ("a", "b""") VALUES (?, fromJson(?)) USING TTL 3600`,
	} {
		if got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
}

// Each case gives the bytes of the native protocol, or a part of the error.
func TestValues(t *testing.T) {
	for _, c := range []struct {
		kind       gocql.Type
		json, want string
	}{
		{gocql.TypeInt, "5.0", "00000005"},
		{gocql.TypeInt, "5.5", "a whole number"},
		{gocql.TypeSmallInt, "40000", "does not fit in 16 bits"},
		{gocql.TypeBigInt, `"5"`, "of type string"},
		{gocql.TypeDouble, "5", "4014000000000000"},
		{gocql.TypeDecimal, "-1.28", "0000000280"},
		{gocql.TypeVarchar, "1.50", "312e3530"},
		{gocql.TypeTimestamp, `"1969-12-31T23:59:59.999Z"`, "ffffffffffffffff"},
		{gocql.TypeTimestamp, "1000", "00000000000003e8"},
		{gocql.TypeBlob, `"!"`, "not base64"},
	} {
		got, err := (&cell{"c", []byte(c.json)}).MarshalCQL(gocql.NewNativeType(4, c.kind, ""))
		if err == nil && hex.EncodeToString(got) != c.want || err != nil && (!isRowError(err) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %x, %v; want %s", c.json, got, err, c.want)
		}
	}
}
