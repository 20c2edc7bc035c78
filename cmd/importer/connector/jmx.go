package connector

import (
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/importer"
)

func translateJMX(t *translation) {
	get := t.connector.get
	t.About("Imported from the JMX source connector %s. Run one copy: each would write every poll.", trim(get("name").written))
	t.pollJVM(t.Source("jvm", "jmx"))
	t.tolerance()

	topic := get("topic")
	if strings.Contains(topic.value, ",") {
		topic.refuse("give one topic")
	}
	c := &chain{t: t, nodes: []string{"jvm"}, key: keySide(structured), value: valueSide(stringMap), timestamp: "$meta.time"}
	key := assign("jmx.url", importer.Template("regex_replace($meta.url, '^[^/]*//[^/]*(/.*)$', '$1')"))
	key.Set("bean", importer.Template("$meta.bean"))
	key.Set("timestamp", importer.Template(formatTime(c.timestamp, "unix_ms")))
	c.step("set", assign(c.key.at(), key)).Note("The connector's key.")
	if !get("transforms").blank() {
		c.topic = topic.expression()
		c.transforms()
	}
	c.encode(c.key, t.converter("key", "Json"))
	format := c.encode(c.value, t.converter("value", "Json"))

	sink, producer := t.Sink("kafka", "kafka", c.last()), t.client("producer")
	producer.connect(sink)
	if c.topic == routedTopic {
		topic.set(sink, "topic", importer.Template(routedTopic))
	} else {
		topic.set(sink, "topic", topic.literal())
	}
	if format != "json" {
		sink.Set("format", importer.Fixed(format))
	}
	if c.setsHeaders {
		t.checkHeaderConverter()
		sink.Set("headers", importer.Template("$meta.headers"))
	}
	producer.produce(sink)
}

func (t *translation) pollJVM(source *importer.Map) {
	get := t.connector.get
	address, user := get("jmx.url"), get("jmx.username")
	address.set(source, "url", address.url("JMX_URL"))
	if !user.blank() {
		user.set(source, "username", user.fixed())
		get("jmx.password").set(source, "password", get("jmx.password").password("JMX_PASSWORD"))
	}
	source.Set("interval", importer.Duration(10*time.Second)).Note("The connector polled without a pause.")
	source.Set("values", importer.Fixed("string")).Note("As the connector wrote them. `typed` gives numbers, lists and objects.")
	attempts, backoff := get("connection.attempts"), get("connection.backoff.ms")
	if attempts.given {
		attempts.set(source.Child("reconnect"), "attempts", importer.Int(attempts.int(1)))
	}
	if backoff.int(0) < 0 {
		backoff.refuse("it must be at least 0")
	}
	backoff.set(source.Child("reconnect"), "backoff", backoff.duration(time.Millisecond))
}

// encode adds the step that spells a JMX record's key or value as its converter
// does, and returns the format of the result.
func (c *chain) encode(s *side, with converter) (format string) {
	defer with.settings.ignoreRest("no effect on what this converter writes here.")
	whole := s.read()
	switch {
	case with.registered || with.format == "bytes":
		with.class.refuse("dataflow writes a JMX connector's records only as JsonConverter or StringConverter does")
	case with.format == "json" && !with.wrapped && s.extracted && s.isKey():
		c.step("set", assign(s.at(), importer.Template("toJSON("+whole+")")))
	case with.format == "json" && !with.wrapped, with.format == "text" && s.extracted:
	case s.changed:
		with.class.refuse("after a transform, dataflow can write this only as JsonConverter with schemas.enable=false does")
	case with.wrapped:
		wrapper := assign("schema", jmxSchema(s))
		wrapper.Set("payload", importer.Template(whole))
		c.step("set", assign(s.at(), wrapper)).Note("JsonConverter with schemas.enable=true.")
	case s.isKey():
		const text = "Struct{jmx.url={{ $meta.key['jmx.url'] }},bean={{ $meta.key.bean }},timestamp={{ $meta.key.timestamp }}}"
		c.step("set", assign(s.at(), importer.Raw(text))).Note("StringConverter.")
	default:
		const text = "'{' + join(map(sort(keys($event)), # + '=' + ($event[#] ?? 'null')), ', ') + '}'"
		c.step("set", assign(s.at(), importer.Template(text))).Note("StringConverter.")
	}
	return with.format
}

// jmxSchema is the connector's schema of a key or a value, as JsonConverter writes it.
func jmxSchema(s *side) *importer.Map {
	of := func(kind string, optional bool) *importer.Map {
		m := importer.Inline("type", importer.Fixed(kind))
		m.Set("optional", importer.Bool(optional))
		return m
	}
	schema := &importer.Map{}
	if s.isKey() {
		field := func(name, kind string) importer.Value {
			m := of(kind, false)
			m.Set("field", importer.Fixed(name))
			return m
		}
		schema.Set("type", importer.Fixed("struct"))
		schema.Set("fields", importer.List{field("jmx.url", "string"), field("bean", "string"), field("timestamp", "int64")})
	} else {
		schema.Set("type", importer.Fixed("map"))
		schema.Set("keys", of("string", false))
		schema.Set("values", of("string", true))
	}
	schema.Set("optional", importer.Bool(false))
	return schema
}
