package transform

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// Parse reads JSON, logfmt or the named groups of a regex out of a string. It is
// both a step of `map` and a transform of its own.
type Parse struct {
	// Field is the path of the string. By default it is `$event`, the whole body.
	Field dsl.Field `yaml:"field"`
	// Format is how the string is spelt. Giving a `regex` chooses `regex`.
	Format string `yaml:"format" enum:"json,logfmt,regex"`
	// Regex is an RE2 pattern. Each named group, (?P<name>…), becomes a field.
	Regex string `yaml:"regex"`
	// Into is the path that takes the result. By default the result's fields are
	// merged into the body, or replace a body that is text.
	Into dsl.Field `yaml:"into"`
	// Schema gives the result's fields their types. It converts groups and logfmt
	// values, which are otherwise strings, and checks JSON.
	Schema *dsl.Node `yaml:"schema"`
	// OnError says what becomes of an event whose field is missing or does not
	// parse: `reject` rejects it, and `keep` passes it on unchanged.
	OnError string `yaml:"on_error" enum:"reject,keep"`
}

// SetDefaults implements dsl.Defaulter.
func (p *Parse) SetDefaults() { p.Format, p.OnError = "json", "reject" }

// Compile implements the node.
func (p *Parse) Compile(c *spec.Context) spec.Transform {
	scope := c.Scope
	step := compiledStep{edit: p.compile(c, &scope)}
	return mapping(scope.Port, step)
}

// parser turns text into valid JSON of a known type.
type parser struct {
	result *types.Type
	// names lists the result's fields, if there can be no others.
	names []string
	parse func(text []byte, arena *event.Arena) ([]byte, error)
}

func (p *Parse) parser(c *spec.Context) parser {
	schema := types.Any
	if p.Schema != nil {
		schema = types.ParseSchema(c.Doc, p.Schema)
	}
	switch hasRegex := c.IsSet(&p.Regex); {
	case hasRegex && p.Format != "regex" && c.IsSet(&p.Format):
		c.NoEffect("with `format: "+p.Format+"`", &p.Regex)
	case hasRegex:
		return p.regexParser(c, schema)
	case p.Format == "regex":
		c.Errorf(&p.Format, "`format: regex` needs a `regex`")
	}
	if p.Format == "logfmt" {
		return parser{result: schema, parse: func(text []byte, arena *event.Arena) ([]byte, error) {
			return format.ParseLogfmt(text, schema, arena)
		}}
	}
	return parser{result: schema, parse: func(text []byte, _ *event.Arena) ([]byte, error) {
		raw := event.ValidUTF8(event.TrimJSON(text))
		if err := event.Validate(raw); err != nil {
			return nil, err
		}
		if wrong := schema.Mismatch(raw); wrong != nil {
			return nil, wrong.Below(p.Into.Path)
		}
		return raw, nil
	}}
}

func (p *Parse) compile(c *spec.Context, s *exprs.Scope) edit {
	before, parser := s.Port, p.parser(c)
	source, t := s.Read(p.Field)
	// JSON that has been parsed already can still be given a schema.
	if reparsed := p.Schema != nil && p.Format == "json" && parser.names == nil; !t.Is(types.StringKind) && !reparsed && c.IsKnown(p) {
		c.Doc.Errorf(cmp.Or(p.Field.Node, c.Doc.KeyOf(p), c.Key), "`parse` reads a string, but `%s` is %s", source.Path, t.Article()).
			Hint("name the string with `field`")
	}
	store := p.destination(c, s, parser.result)
	s.Port = s.Port.WithSecrets(p.secrets(before.Secrets, parser.names)...)

	parse := func(v *event.View) error {
		value := v.Get(source)
		if value.IsNil() {
			return errors.New("it is missing")
		}
		raw, err := parser.parse(value.Text(v.Arena), v.Arena)
		if err != nil {
			return err
		}
		return store(v, raw)
	}
	if p.OnError == "keep" {
		s.Port = before.Join(s.Port)
	}
	return func(v *event.View) error {
		if err := parse(v); err != nil && p.OnError != "keep" {
			return fmt.Errorf("cannot parse %s: %w", source.Path, err)
		}
		return nil
	}
}

// destination compiles where the result goes. If that fails, the event is unchanged.
func (p *Parse) destination(c *spec.Context, s *exprs.Scope, result *types.Type) func(v *event.View, raw []byte) error {
	// A body that was all text has been used up, and gives way to an object.
	consumes := p.Field.Path.IsBody() && !p.Into.Path.Meta
	if consumes && s.Port.Body.Is(types.TextKind, types.BytesKind, types.StringKind) {
		s.Port.Body = s.Port.Body.Merged(types.Object())
		if p.Into.Node == nil && p.Schema != nil {
			s.Port.Body = types.Object()
		}
	}
	if p.Into.Node != nil {
		target := s.Write(p.Into, result)
		s.Port = s.Port.With(target.Path, result)
		return func(v *event.View, raw []byte) error {
			if consumes && !event.IsObject(v.Structured()) {
				v.SetBody(event.JSON, emptyObject)
			}
			return v.SetRaw(target, raw)
		}
	}
	if !s.Port.Body.Is(types.ObjectKind) && !consumes {
		c.Errorf(&p.Field, "the event is %s, so there is nothing to merge the result into", s.Port.Body.Article()).Hint("give the result a place with `into`")
	}
	s.Port.Body = s.Port.Body.Merged(result)
	return func(v *event.View, raw []byte) error {
		if consumes && event.IsObject(raw) && !event.IsObject(v.Structured()) {
			v.SetBody(event.JSON, raw)
			return nil
		}
		return mergeInto(v, raw)
	}
}

var emptyObject = []byte("{}")

// secrets goes both ways: what is parsed out of a secret is one, and so is the
// string that a secret is parsed out of.
func (p *Parse) secrets(known event.Mask, names []string) (paths []event.Path) {
	from, to := p.Field.Path, p.Into.Path
	if names == nil {
		return append(known.Moved(from, to), known.Moved(to, from)...)
	}
	for _, name := range names {
		paths = append(paths, known.Moved(from.Child(name), to.Child(name))...)
		paths = append(paths, known.Moved(to.Child(name), from.Child(name))...)
	}
	return paths
}
