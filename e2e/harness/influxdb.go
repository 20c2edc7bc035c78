package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// InfluxDB is a 1.x server.
type InfluxDB struct {
	URL string
	// Process is nil for a server from the environment.
	Process *Process

	config string
}

// SharedInfluxDB is the server at the URL in $DATAFLOW_E2E_INFLUXDB, or else one
// that all tests share. Use Unique names on it, and do not stop it.
var SharedInfluxDB = Shared(func(t testing.TB) *InfluxDB {
	if address := os.Getenv("DATAFLOW_E2E_INFLUXDB"); address != "" {
		return &InfluxDB{URL: address}
	}
	return StartInfluxDB(t)
})

// Releases differ in which of the two reporting settings they read.
const influxConfig = `reporting-disabled = true
reporting-enabled = false
bind-address = %[2]q
[meta]
dir = '%[1]s/meta'
[data]
dir = '%[1]s/data'
wal-dir = '%[1]s/wal'
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = %[3]q
log-enabled = false
%[4]s
`

// StartInfluxDB starts a server of a test's own, with further lines for the
// [http] section of its configuration.
func StartInfluxDB(t testing.TB, httpSettings ...string) *InfluxDB {
	t.Helper()
	dir, address := t.TempDir(), FreeAddress(t)
	config := fmt.Sprintf(influxConfig, dir, FreeAddress(t), address, strings.Join(httpSettings, "\n"))
	db := &InfluxDB{URL: "http://" + address, config: WriteFile(t, dir, "influxdb.conf", config)}
	db.Start(t)
	return db
}

// Start starts a server again after Process.Kill, with its data.
func (db *InfluxDB) Start(t testing.TB) {
	t.Helper()
	db.Process = Start(t, exec.Command("influxd", "run", "-config", db.config))
	db.Process.AwaitPort(t, strings.TrimPrefix(db.URL, "http://"))
}

// Row is a row of a query's result, by column, with no nulls. Numbers keep their
// digits, and times are Unix nanoseconds.
type Row map[string]string

// Query runs one InfluxQL statement. A database that does not exist has no rows.
func (db *InfluxDB) Query(t testing.TB, database, statement string) (rows []Row) {
	t.Helper()
	reply, err := http.PostForm(db.URL+"/query", url.Values{"db": {database}, "q": {statement}, "epoch": {"ns"}})
	Must(t, err)
	defer reply.Body.Close()
	var body struct {
		Error   string
		Results [1]struct {
			Error  string
			Series []struct {
				Columns []string
				Values  [][]any
			}
		}
	}
	decoder := json.NewDecoder(reply.Body)
	decoder.UseNumber()
	Must(t, decoder.Decode(&body))
	if problem := body.Error + body.Results[0].Error; problem != "" && !strings.HasPrefix(problem, "database not found") {
		t.Fatalf("%s: %s", statement, problem)
	}
	for _, series := range body.Results[0].Series {
		for _, values := range series.Values {
			row := Row{}
			for i, value := range values {
				if value != nil {
					row[series.Columns[i]] = fmt.Sprint(value)
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}
