package format

import (
	"errors"
	"fmt"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// KeyedInput is Input for a source whose records have keys.
type KeyedInput struct {
	Input
	// KeyFormat decodes each record's key into `$meta.key`, which is otherwise a
	// string. It is the name of a format, or a map with `format` and its settings.
	// `avro` and `protobuf` use the source's `registry` unless they are given schemas.
	KeyFormat *dsl.Node `yaml:"key_format"`
}

// Decoder compiles the source's decoder.
func (in *KeyedInput) Decoder(c *spec.Context) spec.Transform {
	values := in.Input.Decoder(c)
	if in.KeyFormat == nil {
		return values
	}
	settings, n := &Settings{}, in.KeyFormat
	if n.IsScalar() {
		n = mapWith("format", n)
	}
	c.Doc.Decode(n, in.KeyFormat, "`key_format`", settings)
	if (settings.Format == "avro" || settings.Format == "protobuf") && settings.Schemas == nil && settings.Registry == nil {
		settings.Registry = in.Registry
	}
	settings.ForKeys()
	keys, path := settings.definition(c).decoder(c, settings), event.MetaPath("key")
	for i := range values.Ports {
		values.Ports[i].Port = values.Ports[i].With(path, keys.Ports[0].Body.AsValue())
	}
	body, target := c.Index.Field(event.Path{}), c.Index.Field(path)
	return spec.Transform{Ports: values.Ports, NewProcessor: func(env *engine.Env) engine.Processor {
		return &keyed{values: values.NewProcessor(env), key: keyDecoder{decoder: keys.NewProcessor(env), body: body}, target: target}
	}}
}

// keyed decodes a record's key, and puts it on each event that its value gives.
type keyed struct {
	engine.Output
	values engine.Processor
	key    keyDecoder
	target *event.Field
}

func (k *keyed) Process(v *event.View, out engine.Output) error {
	if v.Key == nil {
		return k.values.Process(v, out)
	}
	if err := k.key.decode(v); err != nil {
		return fmt.Errorf("the key does not fit `key_format`: %w", err)
	}
	k.Output = out
	return k.values.Process(v, k)
}

func (k *keyed) Emit(port int, v *event.View) {
	if k.key.value.IsNil() {
		v.Key = nil
	} else if err := v.Set(k.target, k.key.value); err != nil {
		k.Reject(&v.Event, err)
		return
	}
	k.Output.Emit(port, v)
}

// keyDecoder gives a key to a decoder as if it were a record, and is its Output.
type keyDecoder struct {
	decoder engine.Processor
	body    *event.Field
	view    *event.View
	value   event.Value
	err     error
}

func (d *keyDecoder) decode(record *event.View) error {
	if d.view == nil {
		d.view = record.Sibling()
	}
	d.view.Load(&event.Event{Body: record.Key, Headers: record.Headers})
	d.value, d.err = event.Value{}, nil
	if err := d.decoder.Process(d.view, d); err != nil && !errors.Is(err, engine.ErrFiltered) {
		return err
	}
	return d.err
}

func (d *keyDecoder) Emit(_ int, v *event.View) { d.value = v.Get(d.body) }

func (d *keyDecoder) Reject(_ *event.Event, err error) { d.err = err }
