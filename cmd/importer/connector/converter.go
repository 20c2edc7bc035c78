package connector

import (
	"net/url"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

// shape is what Connect's transforms would find in a key or a value.
type shape int

const (
	// plain is text, bytes or a number, which have no fields.
	plain shape = iota
	// schemaless is JSON.
	schemaless
	// structured has a schema.
	structured
	// stringMap is the JMX connector's value: a map with a schema, whose entries are not fields.
	stringMap
)

// converter is the format of keys or of values.
type converter struct {
	class    property
	settings scope
	// format is a pipeline's name for it.
	format string
	// wrapped is JSON inside {"schema", "payload"}.
	wrapped bool
	// registered has its schemas in a registry.
	registered bool
}

// converter finds the `key` or `value` converter. As in Connect, its settings come
// only from the file that names its class. If none does, it is a byDefault.
func (t *translation) converter(part, byDefault string) converter {
	name := part + ".converter"
	c := converter{class: t.connector.get(name), settings: scope{t.connector, name + "."}}
	if inherited := t.worker.get(name); c.class.blank() && !inherited.blank() {
		c.settings.ignoreRest("Connect ignored this too, since the connector does not name its " + name + ".")
		c.class, c.settings = inherited, scope{t.worker, name + "."}
	}
	class := strings.TrimSuffix(simpleName(c.class.text()), "Converter")
	if c.class.blank() {
		class = byDefault
		t.About("No file names a %s, so it is taken to be %sConverter.", name, class)
	}
	switch class {
	case "String":
		c.format = "text"
		for _, setting := range []string{"converter.encoding", "deserializer.encoding", "serializer.encoding"} {
			c.settings.get(setting).oneOf("UTF-8", "UTF8")
		}
	case "ByteArray":
		c.format = "bytes"
	case "Json":
		c.format, c.wrapped = "json", c.settings.get("schemas.enable").bool(!c.class.blank())
	case "Avro", "Protobuf", "JsonSchema":
		c.format, c.registered = strings.ToLower(strings.TrimSuffix(class, "Schema")), true
	}
	if c.format == "" || c.registered && strings.Contains(c.class.value, ".") && !strings.HasPrefix(c.class.text(), "io.confluent.") {
		c.class.refuse("dataflow does not have `%s`. It has Kafka's String, Json and ByteArray converters, "+
			"and Confluent's Avro, Protobuf and JsonSchema ones", c.class.written)
	}
	return c
}

func (c converter) shape() shape {
	switch {
	case c.wrapped || c.registered:
		return structured
	case c.format == "json":
		return schemaless
	}
	return plain
}

// read writes a source's format settings.
func (c converter) read(m *importer.Map) {
	format := c.class.set(m, "format", importer.Fixed(c.format))
	if c.registered {
		c.registry(m.Child("registry"))
		format.Note("Times leave as RFC 3339, and a union or oneof as its plain value. The converter spelt both otherwise.")
	}
	for _, name := range []string{"scrub.invalid.names", "int.for.enums", "use.latest.version"} {
		if setting := c.settings.get(name); setting.bool(false) {
			setting.refuse("events would change: dataflow gives each record as its own schema spells it")
		}
	}
	if content := c.settings.get("schema.content"); !content.blank() {
		content.refuse("dataflow cannot apply a Connect schema: set schemas.enable=false to send records as they are")
	}
	c.settings.ignoreRest("no effect on what this converter reads here.")
}

func (c converter) registry(m *importer.Map) {
	const variable = "REGISTRY"
	get := func(name string) property { return c.settings.get(name).or(c.settings.get("schema.registry." + name)) }
	urls := c.settings.get("schema.registry.url").required()
	if len(urls.items()) > 1 {
		urls.ignore("all but the first URL. Put a load balancer in front of several registries.")
	}
	first, _, _ := strings.Cut(urls.value, ",")
	address, user := urls.part(first), get("basic.auth.user.info")
	if source := get("basic.auth.credentials.source").oneOf("URL", "USER_INFO"); source == "URL" {
		user = user.part("")
	}
	if parsed, err := url.Parse(trim(first)); err == nil && parsed.User != nil {
		password, _ := parsed.User.Password()
		user = user.or(urls.part(parsed.User.Username() + ":" + password))
		parsed.User = nil
		address = urls.part(parsed.String())
	}
	address.set(m, "url", address.fixed())

	// A reference holds colons too.
	colon := strings.Index(referencePattern.ReplaceAllStringFunc(user.value, func(r string) string { return strings.Repeat("x", len(r)) }), ":")
	switch t := user.t; {
	case user.blank():
	case colon >= 0:
		user.set(m, "username", user.part(user.value[:colon]).fixed())
		user.set(m, "password", user.part(user.value[colon+1:]).password(variable+"_PASSWORD"))
	case user.deferred():
		m.Set("username", t.Secret(variable+"_USERNAME", "what comes before the colon in "+user.name))
		m.Set("password", t.Secret(variable+"_PASSWORD", "what comes after the colon in "+user.name))
	default:
		user.refuse("write it as user:password")
	}
	get("bearer.auth.credentials.source").oneOf("STATIC_TOKEN")
	token := get("bearer.auth.token")
	token.set(m, "token", token.password(variable+"_TOKEN"))
	writeTLS(m.Child("tls"), c.settings.below("schema.registry").get, variable)
}

// checkHeaderConverter refuses one whose headers are not their own text.
func (t *translation) checkHeaderConverter() {
	class := t.connector.get("header.converter").or(t.worker.get("header.converter"))
	switch strings.TrimSuffix(simpleName(class.text()), "Converter") {
	case "", "Simple", "SimpleHeader", "String":
	default:
		class.refuse("dataflow takes headers as text, as StringConverter does, and not as `%s`", class.written)
	}
}
