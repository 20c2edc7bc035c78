// Package types describes, at compile time, the events on a port.
package types

import (
	"slices"
	"strings"

	"github.com/dataflow/dataflow/engine/event"
)

// Kind is the sort of a Type.
type Kind uint8

// The kinds. Text and Bytes are only for a whole body, and Nil only for an
// expression that is always nil.
const (
	AnyKind Kind = iota
	StringKind
	IntKind
	FloatKind
	BoolKind
	TimeKind
	ListKind
	ObjectKind
	TextKind
	BytesKind
	NilKind
)

func (k Kind) String() string {
	return [...]string{"any", "string", "int", "float", "bool", "time", "list", "object", "text", "bytes", "nil"}[k]
}

// Type is immutable. A value of any type may also be absent or null.
type Type struct {
	Kind Kind
	// Elem is the type of a list's elements. For an object it is the type of the
	// fields that are not listed, or nil if an expression may not name them.
	Elem   *Type
	Fields []Field
	// Removed lists the fields that an object is known not to have.
	Removed []string
}

// Field is a field of an object.
type Field struct {
	Name string
	Type *Type
}

// The types that have no parts.
var (
	Any    = &Type{Kind: AnyKind}
	String = &Type{Kind: StringKind}
	Int    = &Type{Kind: IntKind}
	Float  = &Type{Kind: FloatKind}
	Bool   = &Type{Kind: BoolKind}
	Time   = &Type{Kind: TimeKind}
	Text   = &Type{Kind: TextKind}
	Bytes  = &Type{Kind: BytesKind}
	Nil    = &Type{Kind: NilKind}
)

// Spelt is Any for values from a format that tells integers from floats, so that
// 5 is an int and 5.0 a float. In JSON from elsewhere, 5 may be either.
var Spelt = &Type{Kind: AnyKind}

// ListOf is a list.
func ListOf(elem *Type) *Type { return &Type{Kind: ListKind, Elem: elem} }

// Object is an object whose fields are all that an expression may name.
func Object(fields ...Field) *Type { return &Type{Kind: ObjectKind, Fields: fields} }

// MapOf is an object with any names, whose values have one type.
func MapOf(elem *Type) *Type { return &Type{Kind: ObjectKind, Elem: elem} }

// Is reports whether a value of the type can be of one of the kinds. An int is
// also a float.
func (t *Type) Is(kinds ...Kind) bool {
	return t.Kind == AnyKind || t.Kind == NilKind || slices.Contains(kinds, t.Kind) ||
		t.Kind == IntKind && slices.Contains(kinds, FloatKind)
}

// Field returns the type of a member, or nil if an expression may not name it.
func (t *Type) Field(name string) *Type {
	if t.Kind == AnyKind || t.Kind == NilKind {
		return t
	}
	if i := t.index(name); i >= 0 {
		return t.Fields[i].Type
	}
	return t.unlisted(name)
}

// unlisted is Field for a name that is not among Fields.
func (t *Type) unlisted(name string) *Type {
	if t.Kind != ObjectKind || slices.Contains(t.Removed, name) {
		return nil
	}
	return t.Elem
}

func (t *Type) index(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name })
}

// Names lists an object's known fields.
func (t *Type) Names() []string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

// AsValue is the type that a body has as $event: text and bytes read as strings.
func (t *Type) AsValue() *Type {
	if t.Kind == TextKind || t.Kind == BytesKind {
		return String
	}
	return t
}

// String spells the type as a schema would. `...` stands for further fields.
func (t *Type) String() string {
	switch t.Kind {
	case ListKind:
		return "[" + t.Elem.String() + "]"
	case ObjectKind:
		parts := make([]string, 0, len(t.Fields)+1)
		for _, f := range t.Fields {
			parts = append(parts, f.Name+": "+f.Type.String())
		}
		if t.Elem == Any {
			parts = append(parts, "...")
		} else if t.Elem != nil {
			parts = append(parts, "...: "+t.Elem.String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return t.Kind.String()
	}
}

// Article names the type's kind as a sentence would: "an int", "a list", "text".
func (t *Type) Article() string {
	switch name := t.Kind.String(); t.Kind {
	case IntKind, ObjectKind:
		return "an " + name
	case TextKind, BytesKind, NilKind, AnyKind:
		return name
	default:
		return "a " + name
	}
}

// OfValue is the type of a value, as far as can be told without looking inside it.
func OfValue(value event.Value) *Type { return byValue[value.Type] }

var byValue = [...]*Type{
	event.Nil: Nil, event.Bool: Bool, event.Int: Int, event.Float: Float, event.String: String, event.Time: Time,
	event.List: ListOf(Any), event.Object: MapOf(Any),
}
