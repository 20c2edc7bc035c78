package format

import (
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes/format/registry"
)

// SchemaSettings set up the formats that have schemas.
type SchemaSettings struct {
	// Framing is what comes before each record to name its schema: `none`, one `byte`,
	// or the five bytes of a `confluent` registry. It is `confluent` with a `registry`,
	// and otherwise `none`.
	Framing string `yaml:"framing" enum:"none,byte,confluent"`
	// Schemas gives the .avsc or .proto files: one, a list, or a map from the id that
	// the framing carries to a file.
	Schemas *dsl.Node `yaml:"schemas"`
	// Message names the Protobuf message or Avro record, where the files hold several.
	Message string `yaml:"message"`
	// Registry is the URL of a schema registry, or a map with `url` and any of `username`,
	// `password`, `token`, `tls`, `proxy` and `timeout`. A sink adds `subject`, and
	// may add `version`.
	Registry *dsl.Node `yaml:"registry"`

	forKeys bool
}

// ForKeys says that the format is that of the keys of records, not of their values.
func (s *SchemaSettings) ForKeys() { s.forKeys = true }

var (
	avroFormat       = definition{decoder: schemaDecoder, encoder: schemaEncoder, binary: true}
	protobufFormat   = avroFormat
	framedJSONFormat = avroFormat
)

// framed reports whether records name their schema.
func (s *SchemaSettings) framed() bool { return s.framing() != noFraming }

func (s *SchemaSettings) framing() framing {
	switch {
	case s.Framing != "":
		return framing(s.Framing)
	case s.Registry != nil:
		return confluentFraming
	default:
		return noFraming
	}
}

func (s *SchemaSettings) check(c *spec.Context, format string) {
	switch format {
	case "avro", "protobuf":
		if s.Schemas == nil && s.Registry == nil {
			c.Errorf(nil, "the `%s` format needs `schemas` or a `registry`", format)
		}
	case "json":
		c.NoEffect("on the `json` format", &s.Schemas, &s.Message)
		if s.framing() == byteFraming {
			c.Errorf(&s.Framing, "`framing: byte` is only for `avro` and `protobuf`")
		}
	default:
		c.NoEffect("on the `"+format+"` format", &s.Framing, &s.Schemas, &s.Message, &s.Registry)
		return
	}
	if s.Registry == nil {
		return
	}
	c.NoEffect("beside a `registry`", &s.Schemas)
	if s.framing() != confluentFraming {
		c.Errorf(&s.Framing, "a `registry` needs `framing: confluent`").Hint("remove `framing`")
	}
}

// registrySettings reads `registry`, where a lone URL stands for a map with only that.
func (s *SchemaSettings) registrySettings(c *spec.Context) *registry.Settings {
	settings, n := &registry.Settings{}, s.Registry
	if n.IsScalar() {
		n = mapWith("url", n)
	}
	c.Doc.Decode(n, s.Registry, "`registry`", settings)
	return settings
}

// mapWith makes a map of one setting, to decode a value once its shape is known.
func mapWith(name string, value *dsl.Node) *dsl.Node {
	key := &dsl.Node{Kind: dsl.String, Text: name, Position: value.Position}
	return &dsl.Node{Kind: dsl.Map, Entries: []dsl.Entry{{Key: key, Value: value}}, Position: value.Position}
}
