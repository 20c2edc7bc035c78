package format

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/registry"
)

func schemaEncoder(c *spec.Context, s *Settings) NewEncoder {
	var load func(*engine.Env) (records, error)
	switch {
	case s.Registry != nil:
		load = s.subjectLoader(c)
	case s.Format == "json":
		c.Errorf(&s.Framing, "writing framed JSON needs a `registry` with a `subject`, for the schema's id")
	default:
		local := s.localRecords(c)
		if local != nil && s.framed() && !s.hasIDs() {
			c.Errorf(&s.Schemas, "a sink must know the id to write").Hint("write `schemas` like {1: file.proto}")
		}
		checkFits(c, local)
		load = func(*engine.Env) (records, error) { return local, nil }
	}
	return func(env *engine.Env) Encoder {
		return (&schemaWriter{env: env, load: load, framing: s.framing(), format: s.Format}).encode
	}
}

// checkFits reports the input's fields that no schema has a place for.
func checkFits(c *spec.Context, all records) {
	if len(all) == 0 {
		return
	}
	written := schemaPorts(all)[0].Body
	if written.Kind != types.ObjectKind {
		return
	}
	c.Needs("objects", types.ObjectKind)
	for _, name := range c.Port.Body.Names() {
		if written.Field(name) == nil {
			c.Warnf(nil, "the `schemas` have no field `%s`, so an event that has it is rejected", name).Suggest(name, written.Names())
		}
	}
}

// subjectLoader holds the flow on any fault, since it is never an event's.
func (s *Settings) subjectLoader(c *spec.Context) func(*engine.Env) (records, error) {
	settings := s.registrySettings(c)
	if !c.IsSet(&settings.Subject) {
		c.Errorf(&s.Registry, "a sink's `registry` needs a `subject`").Hint("write it like {url: …, subject: orders-value}")
	}
	client, cache := settings.Compile(c), &registry.Cache[records]{}
	fetch := func() (records, error) {
		schema, err := client.BySubject(settings.Subject, settings.Version)
		if err != nil {
			return nil, err
		}
		all, err := registeredRecords(schema, s.Format)
		if err != nil || s.Message == "" {
			return all, err
		}
		if all = all.where(func(r *record) bool { return r.isNamed(s.Message) }); len(all) == 0 {
			return nil, fmt.Errorf("it has no `message` named %s", s.Message)
		}
		return all, nil
	}
	return func(env *engine.Env) (records, error) {
		all, err := cache.Get(settings.Subject, env.Now(), fetch)
		if err != nil {
			return nil, &engine.UnavailableError{Err: fmt.Errorf("subject %q: %w", settings.Subject, err)}
		}
		return all, nil
	}
}

// schemaWriter encodes events on one goroutine.
type schemaWriter struct {
	env     *engine.Env
	load    func(*engine.Env) (records, error)
	framing framing
	format  string

	targets []target
	// usual is for events whose $meta.schema names no target. It is nil if unclear.
	usual *target
}

// target is a type of record that can be written.
type target struct {
	record
	prefix []byte
	wire   string
	encode func(dst, json []byte, arena *event.Arena) ([]byte, error)
}

func (w *schemaWriter) prepare() error {
	all, err := w.load(w.env)
	if err != nil {
		return err
	}
	w.targets = make([]target, len(all))
	outermost := all.outermost()
	for i, r := range all {
		t := &w.targets[i]
		if *t = (target{record: r, prefix: w.framing.prefix(r.id, r.indexes)}); r.codec != nil {
			t.wire, t.encode = wireName(&r), r.NewEncoder()
		}
		if len(outermost) == 1 && outermost[0].codec == r.codec {
			w.usual = t
		}
	}
	return nil
}

func (w *schemaWriter) encode(dst []byte, v *event.View) ([]byte, error) {
	if v.Kind == event.Bytes && v.Body == nil {
		return dst, nil // a tombstone stays one
	}
	if w.targets == nil {
		if err := w.prepare(); err != nil {
			return dst, err
		}
	}
	t, err := w.choose(v)
	if err != nil {
		return dst, err
	}
	if dst = append(dst, t.prefix...); t.codec == nil {
		return v.AppendJSONLine(dst), nil
	}
	if datum, ok := t.unchanged(v); ok {
		return append(dst, datum...), nil
	}
	body := v.Structured()
	if body == nil {
		body = v.AppendJSON(v.Arena.Alloc(2*len(v.Body) + 8))
	}
	if dst, err = t.encode(dst, body, v.Arena); err != nil {
		return dst, fmt.Errorf("cannot write it as the %s %s: %w", w.format, t.name, err)
	}
	return dst, nil
}

// unchanged returns the event's own bytes, less their frame, if they are of this type.
func (t *target) unchanged(v *event.View) ([]byte, bool) {
	if v.Wire == nil {
		return nil, false
	}
	size, ok := strings.CutPrefix(v.Wire.Format.Name, t.wire)
	if !ok {
		return nil, false
	}
	skip, err := strconv.Atoi(size)
	return v.Wire.Bytes[skip:], err == nil
}

var schemaKey = []string{"schema"}

// choose goes by $meta.schema. Of several versions with that name it takes the one
// that an unchanged event was read with, or else the last.
func (w *schemaWriter) choose(v *event.View) (*target, error) {
	if len(w.targets) == 1 {
		return &w.targets[0], nil
	}
	name := event.Borrow(v.Meta(schemaKey, v.Arena).Bytes())
	var named *target
	for i := range w.targets {
		if t := &w.targets[i]; t.isNamed(name) {
			if _, same := t.unchanged(v); same {
				return t, nil
			}
			named = t
		}
	}
	switch {
	case named != nil:
		return named, nil
	case w.usual != nil:
		return w.usual, nil
	case name == "":
		return nil, errors.New("the sink has several schemas, and nothing has set $meta.schema to choose one")
	default:
		return nil, fmt.Errorf("$meta.schema is %q, which is not one of the sink's schemas", name)
	}
}
