package format

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"uuid"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/registry"
)

// finder gives the types of the schema that a frame names.
type finder func(*engine.Env, *frame) (records, error)

func schemaDecoder(c *spec.Context, s *Settings) spec.Transform {
	reader := schemaReader{format: s.Format, framing: s.framing(), header: valueSchemaHeader}
	if s.forKeys {
		reader.header = keySchemaHeader
	}
	var local records
	switch {
	case s.Registry != nil:
		reader.find = s.registryFinder(c)
	case s.Format == "json":
		reader.find = func(*engine.Env, *frame) (records, error) { return records{{}}, nil }
	default:
		local = s.localRecords(c)
		reader.find = localFinder(local, s.hasIDs())
	}
	// Without its files a node's ports are unknown, and so no use of one is wrong.
	if local != nil || s.Schemas == nil || s.forKeys {
		reader.ports = schemaPorts(local)
	}
	return spec.Transform{Ports: reader.ports, NewProcessor: func(env *engine.Env) engine.Processor {
		own := reader
		own.env, own.prefixed, own.bare = env, map[string]*binding{}, map[string]*binding{}
		return &own
	}}
}

func localFinder(all records, byID bool) finder {
	return func(_ *engine.Env, f *frame) (records, error) {
		found := all.where(func(r *record) bool { return !byID || f.guid == nil && r.id == f.id })
		if len(found) == 0 {
			return nil, errors.New("it is not in `schemas`")
		}
		return found, nil
	}
}

func (s *Settings) registryFinder(c *spec.Context) finder {
	settings := s.registrySettings(c)
	c.NoEffect("on a source, whose records name their own schemas", &settings.Subject, &settings.Version, &s.Message)
	client, cache := settings.Compile(c), &registry.Cache[records]{}
	return func(env *engine.Env, f *frame) (records, error) {
		return cache.Get(f.String(), env.Now(), func() (_ records, err error) {
			var schema *registry.Schema
			if f.guid != nil {
				schema, err = client.ByGUID(uuid.UUID(f.guid).String())
			} else {
				schema, err = client.ByID(f.id)
			}
			if err != nil {
				return nil, err
			}
			return registeredRecords(schema, s.Format)
		})
	}
}

// schemaPorts gives the main port, and one for each name. Versions of a schema share theirs.
func schemaPorts(all records) []spec.Port {
	meta := types.Meta.With([]string{"schema"}, types.String).With([]string{"schema_id"}, types.Int)
	ports := spec.MainPort(types.Port{Body: types.Any, Meta: meta})
	for i, r := range all {
		body := r.Type()
		if body.Kind != types.ObjectKind {
			body = types.Any
		}
		if i == 0 {
			ports[0].Body = body
		}
		ports[0].Body = types.Unify(ports[0].Body, body)
		if known := portNamed(ports, r.name); known > 0 {
			ports[known].Body = types.Unify(ports[known].Body, body)
		} else if r.name != engine.RejectedPort {
			ports = append(ports, spec.Port{Name: r.name, Body: body, Meta: meta, Subset: true, Optional: true})
		}
	}
	return ports
}

func portNamed(ports []spec.Port, name string) int {
	return max(slices.IndexFunc(ports, func(p spec.Port) bool { return p.Name == name }), 0)
}

// schemaReader decodes records on one worker.
type schemaReader struct {
	format  string
	framing framing
	header  string
	find    finder
	ports   []spec.Port

	env *engine.Env
	// Bindings go by the bytes of the frame, which is in the record or in its header.
	prefixed, bare map[string]*binding
	frame          frame
	wire           event.Wire
	body           []byte
}

// binding is all that follows from a frame, worked out once.
type binding struct {
	name   string
	decode func(dst, data []byte) ([]byte, error) // nil for JSON
	format event.WireFormat
	meta   []byte
	port   int
}

const (
	maxBindings   = 4096
	keptBodyBytes = 1 << 20
)

func (r *schemaReader) Process(v *event.View, out engine.Output) error {
	b, payload, err := r.unframe(v)
	if err != nil {
		return err
	}
	if v.Extra == nil {
		v.Extra = b.meta
	} else {
		v.Extra = event.AppendMerge(v.Arena.Alloc(len(v.Extra)+len(b.meta)), v.Extra, b.meta)
	}
	if b.decode == nil {
		v.Body = payload
		return DecodeJSON(v, out)
	}
	body, err := b.decode(r.body[:0], payload)
	if cap(body) <= keptBodyBytes {
		r.body = body
	}
	if err != nil {
		return fmt.Errorf("not a valid %s %s: %w", r.format, b.name, err)
	}
	r.wire = event.Wire{Format: &b.format, Bytes: v.Body}
	v.SetWire(&r.wire, body)
	out.Emit(b.port, v)
	r.wire.Bytes = nil
	return nil
}

func (r *schemaReader) unframe(v *event.View) (_ *binding, payload []byte, _ error) {
	if v.Body == nil {
		return nil, nil, engine.ErrFiltered // a tombstone
	}
	source, bindings, prefixed := v.Body, r.prefixed, true
	if r.framing == confluentFraming {
		if header := lastHeader(&v.Event, r.header); header != nil {
			source, bindings, prefixed = header, r.bare, false
		}
	}
	if len(v.Body) == 0 && prefixed && r.framing != noFraming {
		return nil, nil, engine.ErrFiltered
	}
	if err := r.frame.parse(source, r.framing, r.format == "protobuf"); err != nil {
		if !prefixed {
			err = fmt.Errorf("the header %s does not name a schema", r.header)
		}
		return nil, nil, err
	}
	key, skip := source[:r.frame.size], 0
	if prefixed {
		skip = len(key)
	}
	b := bindings[string(key)]
	if b == nil {
		var err error
		if b, err = r.bind(skip); err != nil {
			return nil, nil, err
		}
		if len(bindings) >= maxBindings {
			clear(bindings)
		}
		bindings[string(key)] = b
	}
	return b, v.Body[skip:], nil
}

func (r *schemaReader) bind(skip int) (*binding, error) {
	found, err := r.find(r.env, &r.frame)
	var chosen *record
	if err == nil {
		chosen, err = found.at(r.frame.indexes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", &r.frame, err)
	}
	b := &binding{name: chosen.name, port: portNamed(r.ports, chosen.name), meta: []byte{'{'}}
	if chosen.codec != nil {
		b.decode, b.format.Name = chosen.NewDecoder(), wireName(chosen)+strconv.Itoa(skip)
	}
	if b.name != "" {
		b.meta = event.AppendString(event.AppendKey(b.meta, "schema"), []byte(b.name))
	}
	if r.framing != noFraming && r.frame.guid == nil {
		b.meta = strconv.AppendInt(event.AppendKey(event.AppendComma(b.meta), "schema_id"), int64(r.frame.id), 10)
	}
	b.meta = slices.Clip(append(b.meta, '}'))
	return b, nil
}

// wireName starts the name of a record's wire format. The size of its frame ends it.
func wireName(r *record) string { return r.Fingerprint() + " after " }
