package types

import (
	"fmt"
	"strings"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine/event"
)

// Names lists the types that a schema can spell with one word.
var Names = []string{"string", "int", "float", "bool", "time", "any"}

var (
	byName = map[string]*Type{"string": String, "int": Int, "float": Float, "bool": Bool, "time": Time, "any": Any}
	// What other languages call them.
	synonyms = map[string]string{
		"str": "string", "text": "string", "integer": "int", "long": "int", "int64": "int", "int32": "int",
		"number": "float", "double": "float", "float64": "float", "boolean": "bool",
		"timestamp": "time", "datetime": "time", "date": "time", "object": "any", "map": "any", "list": "[any]", "array": "[any]",
	}
)

// ParseSchema reads a schema setting: a map of fields.
func ParseSchema(doc *dsl.Document, n *dsl.Node) *Type {
	if n.Kind != dsl.Map {
		doc.Errorf(n, "`schema` takes a map of field names to types, not %s", n.Kind)
		return Any
	}
	return parse(doc, n)
}

func parse(doc *dsl.Document, n *dsl.Node) *Type {
	switch {
	case n.Kind == dsl.Map:
		fields := make([]Field, len(n.Entries))
		for i, entry := range n.Entries {
			fields[i] = Field{entry.Key.Text, parse(doc, entry.Value)}
		}
		return Object(fields...)
	case n.Kind == dsl.List && len(n.Items) == 1:
		return ListOf(parse(doc, n.Items[0]))
	case n.Kind == dsl.List:
		doc.Errorf(n, "a list type names one type of element").Hint("write it like [string]")
		return Any
	}
	name := strings.ToLower(n.Text)
	depth := len(name) - len(strings.TrimLeft(name, "["))
	t := byName[strings.TrimSuffix(name[depth:], strings.Repeat("]", depth))]
	if t == nil || depth > dsl.MaxDepth {
		problem := doc.Errorf(n, "unknown type `%s`", n.Text)
		if synonym := synonyms[name]; synonym != "" {
			problem.Hint("did you mean `%s`?", synonym)
		}
		problem.Suggest(name, Names)
		return Any
	}
	for range depth {
		t = ListOf(t)
	}
	return t
}

// Check tests events against a declared type. It reads the places that the
// validating scan has noted, and so makes no second pass.
type Check struct{ fields []checkedField }

type checkedField struct {
	*event.Field
	want *Type
}

// NewCheck registers the fields of an object type, which lies at a path.
func NewCheck(index *event.Index, at event.Path, t *Type) *Check {
	c := &Check{}
	c.add(index, at, t)
	return c
}

func (c *Check) add(index *event.Index, at event.Path, t *Type) {
	if t.Kind == AnyKind {
		return
	}
	c.fields = append(c.fields, checkedField{index.Field(at), t})
	for _, f := range t.Fields {
		c.add(index, at.Child(f.Name), f.Type)
	}
}

// Test returns an error that names the first field whose value has the wrong type.
func (c *Check) Test(v *event.View) error {
	for _, field := range c.fields {
		raw := v.Raw(field.Field)
		if !field.want.holds(raw) || field.want.Kind == ListKind && !field.want.holdsDeeply(raw) {
			return fmt.Errorf("%s is declared as %s, but is %s", field.Path, field.want.brief(), describe(raw))
		}
	}
	return nil
}

func (t *Type) brief() string {
	if t.Kind == ObjectKind {
		return "an object"
	}
	return t.String()
}

func describe(raw []byte) string {
	const longest = 60
	if value := event.ValueOf(raw, nil); len(raw) > longest || value.Type == event.Object {
		return "a value of type " + value.Type.String()
	}
	return string(event.AppendCompact(nil, raw))
}

// holds looks at a JSON value itself, and holdsDeeply at what is inside it too.
func (t *Type) holds(raw []byte) bool {
	if event.IsNull(raw) {
		return true
	}
	switch first := raw[0]; t.Kind {
	case StringKind:
		return first == '"'
	case IntKind:
		_, ok := event.ParseInt(raw)
		return ok
	case FloatKind:
		return first == '-' || first-'0' <= 9
	case BoolKind:
		return first == 't' || first == 'f'
	case TimeKind:
		return first == '"' && event.ValueOf(raw, nil).AsTime().Type == event.Time
	case ListKind:
		return first == '['
	case ObjectKind:
		return first == '{'
	default:
		return true
	}
}

func (t *Type) holdsDeeply(raw []byte) bool {
	if t == nil || t.Kind == AnyKind {
		return true
	}
	if !t.holds(raw) {
		return false
	}
	for element := range event.Elements(raw) {
		if !t.Elem.holdsDeeply(element) {
			return false
		}
	}
	for member := range event.Members(raw) {
		if !t.Field(event.Borrow(member.Name())).holdsDeeply(member.Value) {
			return false
		}
	}
	return true
}
