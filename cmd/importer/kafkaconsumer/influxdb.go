package kafkaconsumer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/engine/event"
)

func (c *conversion) toInfluxDB() {
	c.About("Points go to each database's default retention policy, where the tool wrote to the one named `default`.")
	if topics := c.topics("avro"); len(topics) > 0 {
		c.addAvroPoints(topics)
	}
	if topics := c.topics("json"); len(topics) > 0 {
		c.addJSONPoints(topics)
	}
	if topics := c.topics("telegraf"); len(topics) > 0 {
		c.addTelegrafPoints(topics)
	}
	if c.sources == 0 {
		c.Refuse("kafka_avro_topic1", "it is missing, as are kafka_json_topic1 and kafka_telegraf_topic1")
	}
}

func (c *conversion) addAvroPoints(topics []topic) {
	schemas := c.addAvroSource(topics)
	const isSplit = "measurement startsWith '_'"
	steps := headerSteps()
	if slices.ContainsFunc(schemas, func(s schema) bool { return has(s.body, "object_counter") }) {
		steps.Set("header.object_id", "body.object_counter", isSplit+" and body.object_counter > 0")
	}
	for _, s := range schemas {
		when := fmt.Sprint("$meta.schema_id == ", s.id)
		for _, f := range s.body {
			if len(f.kinds) > 1 && f.kinds[len(f.kinds)-1] == "string" {
				steps.Set(importer.Path(inBody(f.name)), "string("+importer.Field(inBody(f.name))+")", when).
					Note("A union that ends in a string is stored as text.")
			}
		}
		if len(s.body) > 1 || s.body[0].name != "value" {
			s.addValueStep(&steps, when+" and not ("+isSplit+")")
		}
	}
	c.addRecords("avro", topics, steps, isSplit, "trimPrefix(measurement, '_') + '_' + member.key")
}

// addValueStep gives a point the field `value`. The tool wrote each of a body's fields
// to it in turn, so the last survived. The others are no longer lost.
func (s schema) addValueStep(steps *importer.Steps, when string) {
	if len(s.body) == 1 {
		steps.Add("rename", importer.Inline(importer.Path(inBody(s.body[0].name)), importer.Raw("body.value")), when)
		return
	}
	var candidates []string
	for i, f := range s.body {
		if i > 0 && slices.ContainsFunc(f.kinds, isBeyondTheTool) {
			break
		}
		if !f.nullable {
			candidates = nil
		}
		candidates = slices.Insert(candidates, 0, importer.Field(inBody(f.name)))
	}
	set := importer.Inline("body.value", importer.Template(strings.Join(candidates, " ?? ")))
	if has(s.body, "value") && candidates[0] != "body.value" {
		set.Set("body.body_value", importer.Template("body.value"))
	}
	steps.Add("set", set, when).Note("Of " + s.name + ", the tool kept only the last field, as `value`. Now the others are stored too.")
}

// isBeyondTheTool reports whether the tool gave up on a message at a field of an Avro type.
func isBeyondTheTool(kind string) bool {
	return !slices.Contains([]string{"int", "long", "float", "double", "string"}, kind)
}

func (c *conversion) addJSONPoints(topics []topic) {
	c.addSource("json", topics)
	steps := headerSteps()
	steps.Set("body", "toPairs(body) | map([#[0], type(#[1]) == 'string' ? replace(#[1], ' ', '_') : #[1]]) | fromPairs()", "toJSON(body) contains ' '").
		Note("Spaces in strings become _.")
	c.addRecords("json", topics, steps, "measurement == 'multipoint'", "member.key")
}

// headerSteps take the measurement and the time out of a header, which leaves the tags.
func headerSteps() (steps importer.Steps) {
	const at = "parse_time(header.time, 'unix_ms')"
	steps.Add("reject", importer.Text("a measurement needs header.type, and header.time in milliseconds"), "header.type == nil or "+at+" == nil")
	steps.Set("measurement", "replace(header.type, ' ', '_')", "")
	steps.Set("$meta.time", at, "")
	steps.Add("remove", importer.ListOf[importer.Raw]("header.type", "header.time"), "")
	return steps
}

// addRecords stores records of a header and a body. A record is one point, or if
// isSplit holds, one for each member of its body under the name that measurement gives.
func (c *conversion) addRecords(source string, topics []topic, steps importer.Steps, isSplit, measurement string) {
	records, kinds, members, present, points := source+"_records", source+"_kinds", source+"_members", source+"_present", source+"_points"
	c.Map(records, steps, source)
	c.Transform(kinds, "route", records).Child("routes").Set("many", importer.Raw(isSplit)).Note("These make a point of each field.")
	split := c.Transform(members, "split", kinds+".many")
	split.Set("field", importer.Raw("body"))
	split.Set("into", importer.Raw("member"))
	c.Transform(present, "filter", members).Set("when", importer.Raw("member.value != nil"))
	var point importer.Steps
	point.Set("measurement", measurement, "")
	point.Add("set", importer.Inline("body", importer.Inline("value", importer.Template("member.value"))), "")
	c.Map(points, point, present)

	sink := c.addInfluxDB(source, topics, kinds+".rest", points)
	sink.Set("measurement", importer.Template("measurement"))
	sink.Set("tags", importer.Template("header"))
	sink.Set("fields", importer.Template("body"))
}

func (c *conversion) addTelegrafPoints(topics []topic) {
	c.addSource("telegraf", topics).Set("format", importer.Fixed("influx"))
	names := &importer.Map{}
	names.Set("measurement", importer.Template("replace(measurement, ' ', '_')"))
	names.Set("tags", importer.Template("toPairs(tags) | map([replace(#[0], ' ', '_'), replace(#[1], ' ', '_')]) | fromPairs()"))
	names.Set("fields", importer.Template("toPairs(fields) | map([replace(#[0], ' ', '_'), #[1]]) | fromPairs()"))
	var steps importer.Steps
	steps.Add("rename", importer.Inline("tags.host", importer.Raw("tags.tom")), "")
	steps.Add("set", names, "toJSON($event) contains ' '").Note("Spaces in names and tags become _.")
	steps.Set("$meta.time", "now()", "").Note("The tool dropped Telegraf's own timestamps. Delete this step to keep them.")
	c.Map("telegraf_points", steps, "telegraf")
	c.addInfluxDB("telegraf", topics, "telegraf_points")
}

func (c *conversion) addInfluxDB(source string, topics []topic, inputs ...string) *importer.Map {
	sink := c.Sink(source+"_influxdb", "influxdb", inputs...)
	sink.Set("url", c.URL(c.require("influx_db_url"), "INFLUX_URL", "influx_db_url")).From("influx_db_url")
	user, password := c.get("influx_username"), c.get("influx_password")
	if user != "" {
		sink.Set("username", importer.Fixed(user)).From("influx_username")
		if password != "" {
			sink.Set("password", c.Secret("INFLUX_PASSWORD", "the value of influx_password"))
		}
	}
	sink.Set("database", c.database(topics)).From(topics[0].databaseKey)
	sink.Set("create", importer.Bool(true))
	sink.Set("integers", importer.Fixed("float")).Note("The database holds every number as a float.")
	return sink
}

// database chooses by topic, unless they all have the same.
func (c *conversion) database(topics []topic) importer.Value {
	last, choices := c.require(topics[len(topics)-1].databaseKey), ""
	for _, t := range topics {
		if name := c.require(t.databaseKey); name != last {
			choices += "$meta.topic == " + importer.Quote(t.name) + " ? " + importer.Quote(name) + " : "
		}
	}
	if choices == "" {
		return importer.Text(last)
	}
	return importer.Template(choices + importer.Quote(last))
}

func inBody(name string) event.Path { return event.Path{Keys: []string{"body", name}} }
