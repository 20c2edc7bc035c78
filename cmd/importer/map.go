package importer

import (
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/dataflow/dataflow/dsl"
)

// Map is a map that keeps its order. The zero Map is empty, and ready to use.
type Map struct {
	// Inline writes the map on one line, where its entries have no room for notes.
	Inline  bool
	entries []*Entry
}

// Entry is a key of a Map, with its value.
type Entry struct {
	key, note, property string
	value               Value
	// optional leaves the entry out while its value is an empty Map.
	optional bool
}

// Inline returns a map of one entry, on one line.
func Inline(key string, value Value) *Map {
	m := &Map{Inline: true}
	m.Set(key, value)
	return m
}

// Set gives a key its value, in place of any earlier one. A nil value is left out.
func (m *Map) Set(key string, value Value) *Entry {
	entry := m.entry(key)
	if entry == nil {
		if entry = (&Entry{key: key}); value != nil {
			m.entries = append(m.entries, entry)
		}
	}
	entry.value, entry.optional = value, false
	return entry
}

// Child returns the map under a key. If it has to be made, it is left out unless
// something is set in it.
func (m *Map) Child(key string) *Map {
	if entry := m.entry(key); entry != nil {
		if child, ok := entry.value.(*Map); ok {
			return child
		}
	}
	child := &Map{}
	m.Set(key, child).optional = true
	return child
}

// Empty reports whether the map has nothing to write.
func (m *Map) Empty() bool { return !slices.ContainsFunc(m.entries, (*Entry).shown) }

func (m *Map) entry(key string) *Entry {
	if i := slices.IndexFunc(m.entries, func(e *Entry) bool { return e.key == key }); i >= 0 {
		return m.entries[i]
	}
	return nil
}

// Note puts a comment above the entry.
func (e *Entry) Note(text string) *Entry {
	e.note = text
	return e
}

// From names the property to blame if the entry does not compile.
func (e *Entry) From(property string) *Entry {
	e.property = property
	return e
}

func (e *Entry) shown() bool { return e.value != nil && (!e.optional || !e.value.(*Map).Empty()) }

func (m *Map) node() *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	if m.Inline {
		n.Style = yaml.FlowStyle
	}
	for _, entry := range m.entries {
		if !entry.shown() {
			continue
		}
		key := Raw(entry.key).node()
		if !m.Inline {
			key.HeadComment = strings.TrimSuffix(comment(entry.note, ""), "\n")
		}
		n.Content = append(n.Content, key, entry.value.node())
	}
	return n
}

// comment wraps a paragraph into comment lines. Those after the first are indented.
func comment(text, indent string) string {
	const width = 88
	var out strings.Builder
	line := "#"
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		if line != "#" && len(line)+len(word) >= width {
			out.WriteString(line + "\n")
			line = "#" + indent
		}
		line += " " + strings.ToValidUTF8(word, "\ufffd")
	}
	if line == "#" {
		return ""
	}
	return out.String() + line + "\n"
}

// blame returns the property behind a place in the file. parsed is what became of value.
func blame(value Value, parsed *dsl.Node, at dsl.Position) (property string) {
	reached := func(n *dsl.Node) bool { return n.Line < at.Line || n.Line == at.Line && n.Column <= at.Column }
	switch value := value.(type) {
	case List:
		for i, item := range slices.Backward(parsed.Items) {
			if reached(item) {
				return blame(value[i], item, at)
			}
		}
	case *Map:
		for _, written := range slices.Backward(parsed.Entries) {
			if entry := value.entry(written.Key.Text); entry != nil && reached(written.Key) {
				if property = blame(entry.value, written.Value, at); property == "" {
					return entry.property
				}
				return property
			}
		}
	}
	return ""
}
