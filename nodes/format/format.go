// Package format decodes records into events and encodes events into records.
package format

import (
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Settings choose a format and set it up.
type Settings struct {
	// Format is how events are spelt as bytes.
	Format string `yaml:"format" enum:"json,text,bytes,logfmt,influx,avro,protobuf"`
	InfluxSettings
	SchemaSettings

	// declared is the source's schema, for a format whose values are all text.
	declared *dsl.Node
}

// SetDefaults implements dsl.Defaulter.
func (s *Settings) SetDefaults() { s.Format = "json" }

// definition is one format.
type definition struct {
	// decoder compiles a processor that is given each record as Bytes, in a view
	// that is its own to change.
	decoder func(*spec.Context, *Settings) spec.Transform
	encoder func(*spec.Context, *Settings) NewEncoder
	// binary formats can hold any byte, so line breaks cannot separate their records.
	binary bool
}

func (s *Settings) definition(c *spec.Context) definition {
	s.InfluxSettings.check(c, s.Format)
	s.SchemaSettings.check(c, s.Format)
	if s.Format == "json" && s.framed() {
		return framedJSONFormat
	}
	return map[string]definition{
		"json": jsonFormat, "text": textFormat, "bytes": bytesFormat, "logfmt": logfmtFormat,
		"influx": influxFormat, "avro": avroFormat, "protobuf": protobufFormat,
	}[s.Format]
}

// RequireLines reports a format that cannot be written one record to a line.
func (s *Settings) RequireLines(c *spec.Context) {
	if s.definition(c).binary {
		c.Errorf(&s.Format, "`%s` records can hold line breaks, so `%s`, which separates records by them, cannot carry it", s.Format, c.Type)
	}
}

// Encoder appends one event as a record, with no separator. It is for one
// goroutine. An error rejects the event.
type Encoder func(dst []byte, v *event.View) ([]byte, error)

// NewEncoder makes an Encoder.
type NewEncoder func(*engine.Env) Encoder

// Output holds the format settings of a sink.
type Output struct{ Settings }

// Encoder compiles the format for the node's input.
func (o *Output) Encoder(c *spec.Context) NewEncoder { return o.definition(c).encoder(c, &o.Settings) }

// LineEncoder compiles the encoder of a sink that writes one record to a line.
func (o *Output) LineEncoder(c *spec.Context) func(*engine.Env) engine.Encoder {
	o.RequireLines(c)
	newEncoder := o.Encoder(c)
	return func(env *engine.Env) engine.Encoder {
		encode := newEncoder(env)
		return engine.EncoderFunc(func(v *event.View, item *engine.Item) error {
			record, err := encode(item.Body, v)
			if err == nil {
				item.Body = append(record, '\n')
			}
			return err
		})
	}
}
