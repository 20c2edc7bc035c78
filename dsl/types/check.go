package types

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/engine/event"
)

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
		if !field.want.holds(raw) {
			return fmt.Errorf("%s is declared as %s, but is %s", field.Path, field.want.brief(), describe(raw))
		}
		if field.want.Kind == ListKind {
			if wrong := field.want.Mismatch(raw); wrong != nil {
				return wrong.Below(field.Path)
			}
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

// describe quotes no value with an escape, in which masking would not know a secret.
func describe(raw []byte) string {
	const longest = 60
	if value := event.ValueOf(raw, nil); len(raw) > longest || value.Type == event.Object || bytes.IndexByte(raw, '\\') >= 0 {
		return "a value of type " + value.Type.String()
	}
	return string(event.AppendCompact(nil, raw))
}

// holds looks at a JSON value itself, and not at what is inside it.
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

// Mismatch is a value that does not have its declared type.
type Mismatch struct {
	steps []string // from the value outwards: `.name` or `[0]`
	want  *Type
	got   event.Type
}

// Mismatch finds the first part of a valid JSON value that is not as declared.
func (t *Type) Mismatch(raw []byte) *Mismatch {
	if t == nil || t.Kind == AnyKind {
		return nil
	}
	if !t.holds(raw) {
		return &Mismatch{want: t, got: event.ValueOf(raw, nil).Type}
	}
	i := 0
	for element := range event.Elements(raw) {
		if m := t.Elem.Mismatch(element); m != nil {
			m.steps = append(m.steps, fmt.Sprintf("[%d]", i))
			return m
		}
		i++
	}
	for member := range event.Members(raw) {
		if m := t.Field(event.Borrow(member.Name())).Mismatch(member.Value); m != nil {
			m.steps = append(m.steps, "."+string(member.Name()))
			return m
		}
	}
	return nil
}

// Below words the mismatch, for a value that lies at a path.
func (m *Mismatch) Below(path event.Path) error {
	place := path.String()
	for _, step := range slices.Backward(m.steps) {
		place += step
	}
	return fmt.Errorf("%s is declared as %s, but is a value of type %s", strings.TrimPrefix(place, "$event."), m.want.brief(), m.got)
}
