//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/cassandra"
)

// This runs before TestCassandra, which leaves the server demanding a password.
// Making a table is slow, so all destinations share one, each with its own partition.
func TestCassandraContract(t *testing.T) {
	db := harness.SharedCassandra(t)
	c := cassandraSuite{db, db.Session(t), harness.Unique("contract")}
	c.cql(t, "CREATE KEYSPACE @ WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	c.cql(t, "CREATE TABLE @.to_"+contract.Place+" (run text, id bigint, text text, PRIMARY KEY (run, id))")
	contract.Sink{Type: "cassandra", Nodes: cassandra.Nodes, Serve: func(t *testing.T, _ *pipetest.Rig) contract.Destination {
		link, run := contract.NewLink(t, c.Address), harness.Unique("run")
		settings := fmt.Sprintf(`hosts: '%s', keyspace: %s, table: "to_{{ place }}", columns: {run: %s, id: "{{ id }}", text: "{{ text }}"}`, link.Address, c.keyspace, run)
		return contract.Behind(link, settings, func() (records []contract.Record) {
			for _, text := range c.cql(t, fmt.Sprintf("SELECT JSON id, text FROM @.to_%s WHERE run = '%s'", contract.Place, run)) {
				var row struct {
					ID   json.Number
					Text string
				}
				harness.Must(t, json.Unmarshal([]byte(text), &row))
				records = append(records, contract.Record{ID: string(row.ID), Texts: []string{row.Text}, Places: []string{contract.Place}})
			}
			return records
		})
	}}.Run(t)
}
