package infer

import (
	"go.yaml.in/yaml/v4"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// Past these, an object's keys are data and not fields, and it becomes `any`.
const (
	maxFields = 2000
	maxDepth  = 32
)

// shape is what has been seen at one path.
type shape struct {
	kinds    map[types.Kind]bool
	names    []string
	fields   map[string]*shape
	elements *shape
	tooWide  bool
}

// add takes in a JSON value. Where all values were text, it looks at what they spell.
func (s *shape) add(raw []byte, depth int, fromText bool) {
	value := event.ValueOf(raw, nil)
	if fromText && value.Type == event.String {
		if len(value.Bytes()) == 0 {
			return
		}
		if spelt := value.Bytes(); spelt[0] != 'n' && spelt[0] != '"' && event.Validate(spelt) == nil {
			value, fromText = event.ValueOf(event.TrimJSON(spelt), nil), false
		}
	}
	if value.IsNil() || depth > maxDepth {
		return
	}
	if s.kinds == nil {
		s.kinds, s.fields, s.elements = map[types.Kind]bool{}, map[string]*shape{}, new(shape)
	}
	s.kinds[types.OfValue(value.AsTime()).Kind] = true
	switch value.Type {
	case event.List:
		for element := range event.Elements(value.Bytes()) {
			s.elements.add(element, depth+1, fromText)
		}
	case event.Object:
		for member := range event.Members(value.Bytes()) {
			if field := s.field(member.Name()); field != nil {
				field.add(member.Value, depth+1, fromText)
			}
		}
	}
}

func (s *shape) field(name []byte) *shape {
	field := s.fields[string(name)]
	if field == nil {
		if s.tooWide = len(s.names) == maxFields; !s.tooWide {
			field = new(shape)
			s.names, s.fields[string(name)] = append(s.names, string(name)), field
		}
	}
	return field
}

func (s *shape) kind() types.Kind {
	switch {
	case len(s.kinds) == 2 && s.kinds[types.IntKind] && s.kinds[types.FloatKind]:
		return types.FloatKind
	case len(s.kinds) == 2 && s.kinds[types.TimeKind] && s.kinds[types.StringKind]:
		return types.StringKind
	case len(s.kinds) == 1:
		for kind := range s.kinds {
			return kind
		}
	}
	return types.AnyKind
}

func (s *shape) node() *yaml.Node {
	switch kind := s.kind(); {
	case kind == types.ListKind:
		return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{s.elements.node()}}
	case kind != types.ObjectKind:
		return word(kind.String())
	case s.tooWide || len(s.names) == 0:
		return word("any")
	}
	object := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range s.names {
		object.Content = append(object.Content, word(name), s.fields[name].node())
	}
	return object
}

func word(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// An odd key is quoted, so that it reads back as itself.
	if event.BodyPath(text).String() != text {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
