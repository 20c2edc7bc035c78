package format

import (
	"fmt"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Input holds the format settings of a source that reads bytes.
type Input struct {
	Settings
	Declared
	// MaxEventBytes is the size of the largest record. A larger one is rejected.
	MaxEventBytes dsl.Size `yaml:"max_event_bytes" min:"1"`
}

const (
	// DefaultMaxEventBytes is the default limit on the size of a record.
	DefaultMaxEventBytes = 16 << 20
	largestEventBytes    = 1 << 30
)

// SetDefaults implements dsl.Defaulter.
func (in *Input) SetDefaults() { in.MaxEventBytes = DefaultMaxEventBytes }

// Decoder compiles the source's decoder.
func (in *Input) Decoder(c *spec.Context) spec.Transform {
	if in.MaxEventBytes > largestEventBytes {
		c.Errorf(&in.MaxEventBytes, "`max_event_bytes` can be at most %s", dsl.Size(largestEventBytes))
	}
	in.declared = in.Schema
	decoder := in.Apply(c, in.definition(c).decoder(c, &in.Settings))
	newDecoder, limit := decoder.NewProcessor, in.MaxEventBytes
	decoder.NewProcessor = func(env *engine.Env) engine.Processor {
		decode := newDecoder(env)
		return engine.ProcessorFunc(func(v *event.View, out engine.Output) error {
			if len(v.Body) > int(limit) {
				return fmt.Errorf("the record has %d bytes, over the limit of %s (max_event_bytes)", len(v.Body), limit)
			}
			return decode.Process(v, out)
		})
	}
	return decoder
}

// LineDecoder is Decoder for a source that reads one record from each line.
func (in *Input) LineDecoder(c *spec.Context) spec.Transform {
	in.RequireLines(c)
	return in.Decoder(c)
}

// Declared holds what the user says about any source's events.
type Declared struct {
	// Schema gives the fields their types: string, int, float, bool, time, any, [T]
	// or a map of fields. Expressions may then name only these. Other fields still
	// pass through, and a value of the wrong type rejects its event.
	Schema *dsl.Node `yaml:"schema"`
	// Secrets lists the paths to mask in taps and rejected records, wherever the
	// pipeline moves them.
	Secrets []dsl.Field `yaml:"secrets"`
}

// Apply adds the schema and secrets to a source's decoder.
func (d *Declared) Apply(c *spec.Context, decoder spec.Transform) spec.Transform {
	var schema *types.Type
	if d.Schema != nil {
		schema = types.ParseSchema(c.Doc, d.Schema)
	}
	for i := range decoder.Ports {
		port := &decoder.Ports[i]
		for _, secret := range d.Secrets {
			port.Port = port.WithSecrets(secret.Path)
		}
		switch {
		case schema == nil:
		case !port.Body.Is(types.ObjectKind):
			c.NoEffect("on "+port.Body.String()+", which has no fields", &d.Schema)
		case port.Body.Kind == types.AnyKind || len(port.Body.Fields) == 0:
			port.Body = schema
		default:
			port.Body = port.Body.Merged(schema)
		}
	}
	if schema != nil {
		check, newDecoder := types.NewCheck(c.Index, event.Path{}, schema), decoder.NewProcessor
		decoder.NewProcessor = func(env *engine.Env) engine.Processor { return &checked{decoder: newDecoder(env), check: check} }
	}
	return decoder
}

// checked stands between a decoder and its output, and tests each event's types.
type checked struct {
	engine.Output
	decoder engine.Processor
	check   *types.Check
	record  []byte
}

func (c *checked) Process(v *event.View, out engine.Output) error {
	c.Output, c.record = out, v.Body
	err := c.decoder.Process(v, c)
	c.record = nil
	return err
}

func (c *checked) Emit(port int, v *event.View) {
	err := c.check.Test(v)
	if err == nil {
		c.Output.Emit(port, v)
		return
	}
	// The rejection holds the bytes that were read, so that it can be replayed.
	record := v.Event
	record.Kind, record.Body, record.Wire = event.Bytes, c.record, nil
	if v.Wire != nil {
		record.Body = v.Wire.Bytes
	}
	c.Reject(&record, err)
}
