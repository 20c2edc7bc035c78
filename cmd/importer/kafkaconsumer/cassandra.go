package kafkaconsumer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/engine/event"
)

func (c *conversion) toCassandra() {
	topics := c.topics("avro")
	if len(topics) == 0 {
		c.Refuse("kafka_avro_topic1", "it is missing, and only Avro topics go to Cassandra")
		return
	}
	c.About("A table that exists keeps its key and types. A new one has more than the tool's (time, type) in its key, " +
		"so that two targets that report in one millisecond do not overwrite each other.")
	schemas := c.addAvroSource(topics)
	for i, s := range schemas {
		// The tool made a table for each name, and a port goes by name too.
		if j := slices.IndexFunc(schemas[:i], func(other schema) bool { return strings.EqualFold(other.name, s.name) }); j < 0 {
			c.addTable(s)
		} else if other := schemas[j]; other.name != s.name || !slices.EqualFunc(slices.Concat(s.header, s.body), slices.Concat(other.header, other.body), sameName) {
			c.Refuse(s.file, "it would share the table %s with %s, whose fields are not the same", strings.ToLower(s.name), other.file)
		}
	}
}

func sameName(a, b field) bool { return a.name == b.name }

// addTable writes names in lower case, since the tool did not quote them.
func (c *conversion) addTable(s schema) {
	table := strings.ToLower(s.name)
	sink := c.Sink(table+"_table", "cassandra", "avro."+s.name)
	sink.Set("hosts", importer.ListOf[importer.Fixed](c.require("cassandra_url"))).From("cassandra_url")
	sink.Set("keyspace", importer.Fixed(strings.ToLower(c.require("cassandra_keyspace")))).From("cassandra_keyspace")
	sink.Set("table", importer.Text(table)).From(s.file)

	columns, key := &importer.Map{}, []string{"time", "type"}
	columns.Set("time", importer.Template("parse_time(header.time, 'unix_ms')"))
	columns.Set("type", importer.Template("trimPrefix(replace(header.type, ' ', '_'), '_')"))
	taken, typed := slices.Clone(key), true
	add := func(part string, f field) {
		column := strings.ToLower(f.name)
		if slices.Contains(taken, column) {
			c.Refuse(s.file, "two of its fields would share the column %s", column)
		}
		taken, typed = append(taken, column), typed && len(f.kinds) == 1
		columns.Set(column, importer.Template(importer.Field(event.Path{Keys: []string{part, f.name}})))
		if part == "header" && !f.nullable {
			key = append(key, column)
		}
	}
	for _, f := range s.header {
		if f.name != "time" && f.name != "type" {
			add("header", f)
		}
	}
	for _, f := range s.body {
		add("body", f)
	}
	sink.Set("columns", columns).From(s.file)

	if !typed {
		sink.Set("create", importer.Bool(false)).Note("A union of several types has no one column type, so the table must exist.")
		return
	}
	sink.Set("create", importer.Bool(true)).From(s.file)
	sink.Set("primary_key", importer.ListOf[importer.Fixed](key...)).From(s.file)
	if text := c.get("cassandra_replication_factor"); text != "" {
		factor, err := strconv.Atoi(strings.Trim(text, "'"))
		if err != nil {
			c.Refuse("cassandra_replication_factor", "%q is not a number", text)
		}
		sink.Set("replication_factor", importer.Int(factor)).From("cassandra_replication_factor")
	}
}
