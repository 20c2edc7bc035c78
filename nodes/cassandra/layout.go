package cassandra

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
)

// layout is what the pipeline file says about the tables. It writes all the CQL.
type layout struct {
	*Cassandra
	// declared holds the columns that are known before any event.
	declared []column
	// exhaustive means that a row can have no others, and oneTable that all rows share a table.
	exhaustive, oneTable bool
}

type column struct{ name, cqlType string }

func (s *Cassandra) compileLayout(c *spec.Context, row *types.Type, oneTable bool) *layout {
	l := &layout{Cassandra: s, exhaustive: s.Columns.Node != nil && !s.Columns.IsScalar(), oneTable: oneTable}
	for _, field := range row.Fields {
		l.declared = append(l.declared, column{field.Name, cqlType(field.Type, slices.Contains(s.PrimaryKey, field.Name))})
	}
	for i, name := range s.PrimaryKey {
		switch {
		case row.Field(name) == nil || s.Create && len(row.Fields) > 0 && !slices.Contains(row.Names(), name):
			c.Errorf(&s.PrimaryKey[i], "`%s` is not one of the columns", name).Suggest(name, row.Names())
		case slices.Index(s.PrimaryKey, name) < i:
			c.Errorf(&s.PrimaryKey[i], "`%s` is in `primary_key` twice", name)
		}
	}
	if n := len(s.PartitionKey); n > len(s.PrimaryKey) || !slices.Equal(s.PartitionKey, s.PrimaryKey[:n]) {
		c.Errorf(&s.PartitionKey, "`primary_key` must start with the columns of `partition_key`")
	}
	if s.Create {
		l.checkCreate(c)
	} else {
		c.NoEffect("without `create`", &s.ReplicationFactor)
	}
	return l
}

func (l *layout) checkCreate(c *spec.Context) {
	if len(l.PrimaryKey) == 0 {
		c.Errorf(&l.Create, "`create` needs a `primary_key`")
	}
	// After a node that did not compile, nothing is known of the input.
	if c.Port.Meta == types.Unknown.Meta {
		return
	}
	const hint = "give the source a `schema`, read one schema's port, or convert the value with int, float or string"
	if len(l.declared) == 0 {
		c.Errorf(&l.Create, "`create` needs declared types, but the columns are not known").Hint(hint)
	}
	for _, column := range l.declared {
		if column.cqlType == "" {
			c.Errorf(&l.Create, "`create` needs declared types, but the column `%s` can be anything", column.name).Hint(hint)
		}
	}
}

var scalarTypes = map[types.Kind]string{
	types.StringKind: "text", types.IntKind: "bigint", types.FloatKind: "double", types.BoolKind: "boolean", types.TimeKind: "timestamp",
}

// cqlType is empty if the type is not known. What has no CQL type is JSON in text.
func cqlType(t *types.Type, frozen bool) string {
	var pattern string
	switch {
	case t.Kind == types.ListKind:
		pattern = "list<%s>"
	case t.Kind == types.ObjectKind && len(t.Fields) == 0 && t.Elem != nil:
		pattern = "map<text, %s>"
	case t.Kind == types.ObjectKind:
		return "text"
	default:
		return scalarTypes[t.Kind]
	}
	elem := cqlType(t.Elem, true)
	if elem == "" {
		return "text"
	}
	if frozen {
		pattern = "frozen<" + pattern + ">"
	}
	return fmt.Sprintf(pattern, elem)
}

// quote spells names so that they stay names, whatever they hold.
func quote(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ", ")
}

func (l *layout) qualified(table string) string { return quote(l.Keyspace) + "." + quote(table) }

func (l *layout) createKeyspace(nodes int) string {
	factor := l.ReplicationFactor
	if factor == 0 {
		factor = min(max(nodes, 1), 3)
	}
	replication := "'SimpleStrategy', 'replication_factor'"
	if l.Datacenter != "" {
		replication = "'NetworkTopologyStrategy', '" + strings.ReplaceAll(l.Datacenter, "'", "''") + "'"
	}
	return fmt.Sprintf("CREATE KEYSPACE IF NOT EXISTS %s WITH replication = {'class': %s: %d}", quote(l.Keyspace), replication, factor)
}

func (l *layout) createTable(table string) string {
	var columns strings.Builder
	for _, column := range l.declared {
		fmt.Fprintf(&columns, "%s %s, ", quote(column.name), column.cqlType)
	}
	partition := max(len(l.PartitionKey), 1)
	key := "(" + quote(l.PrimaryKey[:partition]...) + ")"
	if clustering := l.PrimaryKey[partition:]; len(clustering) > 0 {
		key += ", " + quote(clustering...)
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%sPRIMARY KEY (%s))", l.qualified(table), &columns, key)
}

func (l *layout) addColumn(table string, c column) string {
	return fmt.Sprintf("ALTER TABLE %s ADD %s %s", l.qualified(table), quote(c.name), c.cqlType)
}

func (l *layout) insert(table string, plain, fromJSON []string) string {
	markers := strings.Repeat(", ?", len(plain)) + strings.Repeat(", fromJson(?)", len(fromJSON))
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", l.qualified(table), quote(slices.Concat(plain, fromJSON)...), strings.TrimPrefix(markers, ", "))
	if l.TTL > 0 {
		statement += fmt.Sprint(" USING TTL ", int64(l.TTL/time.Second))
	}
	return statement
}
