package transform

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Split makes one event for each element of a list, or for each {key, value} of an
// object. Each has the rest of the event and its metadata. An empty list or object
// makes none, and counts as filtered; any other value rejects the event.
type Split struct {
	// Field is the path of the list or object, which is taken out of the event. By
	// default it is `$event`, the whole body.
	Field dsl.Field `yaml:"field"`
	// Into is the path that takes each element. By default it is `field` itself, and
	// `$event` makes the element the whole body.
	Into dsl.Field `yaml:"into"`
	// MaxBytes is the most memory that the events made from one event may take. An
	// event that would make more is rejected whole.
	MaxBytes dsl.Size `yaml:"max_bytes" min:"1"`
}

// SetDefaults implements dsl.Defaulter.
func (s *Split) SetDefaults() { s.MaxBytes = 64 << 20 }

// Compile implements the node.
func (s *Split) Compile(c *spec.Context) spec.Transform {
	source, t := c.Read(s.Field)
	if !t.Is(types.ListKind, types.ObjectKind) {
		c.Errorf(&s.Field, "`split` takes a list or an object, but `%s` is %s", source.Path, t.Article()).
			Hint("if it holds JSON, `parse` it first")
	}
	into := dsl.Field{Path: s.Field.Path, Node: cmp.Or(s.Field.Node, c.Key)}
	if s.Into.Node != nil {
		into = s.Into
	}
	// These refuse some values, which could leave an event half split.
	if slices.ContainsFunc([]event.Path{event.MetaPath("time"), event.MetaPath("sample_rate")}, into.Path.Contains) {
		c.Doc.Errorf(into.Node, "`split` cannot put an element in `%s`", into.Path).Hint("split `into` a field, and move it with a `map`")
	}
	scope, element := c.Scope, elementType(t)
	scope.Port = scope.Port.Without(source.Path)
	target := scope.Write(into, element)

	secrets := c.Port.Secrets.Moved(source.Path, target.Path)
	if len(secrets) > 0 && t.Kind != types.ListKind {
		secrets = append(secrets, target.Path.Child("value"))
	}
	return spec.Transform{
		Ports: spec.MainPort(scope.Port.With(target.Path, element).WithSecrets(secrets...)),
		NewProcessor: func(*engine.Env) engine.Processor {
			return &splitter{source: source, target: target, limit: s.MaxBytes}
		},
	}
}

func elementType(t *types.Type) *types.Type {
	switch t.Kind {
	case types.ListKind:
		return t.Elem
	case types.ObjectKind:
		// Undeclared fields pass through a schema, so only a map's values have a type.
		value := cmp.Or(t.Elem, types.Any)
		for _, field := range t.Fields {
			value = types.Unify(value, field.Type)
		}
		return types.Object(types.Field{Name: "key", Type: types.String}, types.Field{Name: "value", Type: value})
	default:
		return types.Any
	}
}

type splitter struct {
	source, target *event.Field
	limit          dsl.Size
	rest, part     *event.View
	elements       [][]byte
}

const eventOverhead = int(unsafe.Sizeof(event.Event{}))

func (s *splitter) Process(in *event.View, out engine.Output) error {
	if s.rest == nil {
		s.rest, s.part = in.Sibling(), in.Sibling()
	}
	whole := in.Raw(s.source)
	if !event.IsList(whole) && !event.IsObject(whole) {
		return fmt.Errorf("cannot split %s: it is %s, not a list or an object", s.source.Path, event.ValueOf(whole, nil).Type)
	}
	if err := s.takeOut(in); err != nil {
		return err
	}
	defer func() { clear(s.elements) }()
	most := (int(s.limit) - len(whole)) / (s.rest.Stored() + eventOverhead)
	if !s.gather(whole, most, in.Arena) {
		return fmt.Errorf("splitting %s would make more than %s of events (max_bytes)", s.source.Path, s.limit)
	}
	if len(s.elements) == 0 {
		return engine.ErrFiltered
	}
	for _, element := range s.elements {
		s.part.CopyFrom(s.rest)
		if err := s.part.SetRaw(s.target, element); err != nil {
			return err
		}
		out.Emit(0, s.part)
	}
	return nil
}

var null = []byte("null")

// takeOut leaves in rest what all the parts share.
func (s *splitter) takeOut(in *event.View) error {
	s.rest.CopyFrom(in)
	if !s.source.Path.Equal(s.target.Path) {
		s.rest.Remove(s.source)
	}
	return s.rest.SetRaw(s.target, null)
}

// gather reports false as soon as there are more elements than most.
func (s *splitter) gather(whole []byte, most int, arena *event.Arena) bool {
	s.elements = s.elements[:0]
	for element := range event.Elements(whole) {
		if s.elements = append(s.elements, element); len(s.elements) > most {
			return false
		}
	}
	for member := range event.Members(whole) {
		pair := append(arena.Alloc(len(member.Key)+len(member.Value)+len(`{"key":,"value":}`)), `{"key":`...)
		pair = append(append(append(pair, member.Key...), `,"value":`...), member.Value...)
		if s.elements = append(s.elements, append(pair, '}')); len(s.elements) > most {
			return false
		}
	}
	return true
}
