package types

import "slices"

// asObject returns a copy of t to edit. An unknown value is taken to be an
// object of unknown fields, and anything else to be replaced by an empty one.
func (t *Type) asObject() *Type {
	switch {
	case t != nil && t.Kind == ObjectKind:
		return new(*t)
	case t != nil && t.Kind == AnyKind:
		return MapOf(Any)
	default:
		return Object()
	}
}

// With returns the type once the field at keys has been set.
func (t *Type) With(keys []string, value *Type) *Type {
	if len(keys) == 0 {
		return value
	}
	object, name := t.asObject(), keys[0]
	field, i := Field{name, value}, object.index(name)
	if len(keys) > 1 {
		field.Type = object.Field(name).With(keys[1:], value)
	}
	if i >= 0 {
		object.Fields = slices.Clone(object.Fields)
		object.Fields[i] = field
	} else {
		object.Fields = slices.Clip(object.Fields)
		object.add(field)
	}
	object.Removed = without(object.Removed, name)
	return object
}

// A step copies the lists of a type. With these bounds on their growth, a long
// pipeline compiles in linear time.
const (
	maxFields  = 1000
	maxRemoved = 200
)

// add lists a new field, or opens an object that has too many to any name.
func (t *Type) add(field Field) {
	if len(t.Fields) < maxFields {
		t.Fields = append(t.Fields, field)
	} else {
		t.Elem = Any
	}
}

func without(names []string, name string) []string {
	if i := slices.Index(names, name); i >= 0 {
		return slices.Concat(names[:i], names[i+1:])
	}
	return names
}

// Without returns the type once the field at keys has been removed.
func (t *Type) Without(keys []string) *Type {
	switch {
	case len(keys) == 0:
		return Object()
	case !t.Is(ObjectKind), len(keys) > 1 && t.Field(keys[0]) == nil:
		return t
	case len(keys) > 1:
		return t.With(keys[:1], t.Field(keys[0]).Without(keys[1:]))
	}
	object := t.asObject()
	if i := object.index(keys[0]); i >= 0 {
		object.Fields = slices.Concat(object.Fields[:i], object.Fields[i+1:])
	}
	latest := object.Removed[max(len(object.Removed)-maxRemoved, 0):]
	object.Removed = append(slices.Clip(without(latest, keys[0])), keys[0])
	return object
}

// Lacking returns an object type with the fields that only earlier has marked as removed.
func (t *Type) Lacking(earlier *Type) *Type {
	object := t.asObject()
	for _, f := range earlier.Fields {
		if t.Field(f.Name) == nil {
			object.Removed = append(slices.Clip(object.Removed), f.Name)
		}
	}
	return object
}

// Merged returns the type once the fields of overlay have overwritten those of t.
func (t *Type) Merged(overlay *Type) *Type {
	base, over := t.asObject(), overlay.asObject()
	merged := &Type{Kind: ObjectKind, Elem: unifyOptional(base.Elem, over.Elem)}
	for _, f := range base.Fields {
		if over.index(f.Name) < 0 {
			merged.Fields = append(merged.Fields, Field{f.Name, unifyOptional(f.Type, over.Field(f.Name))})
		}
	}
	merged.Fields = append(merged.Fields, over.Fields...)
	for _, name := range base.Removed {
		if over.Field(name) == nil {
			merged.Removed = append(merged.Removed, name)
		}
	}
	return merged
}

// Unify returns the type of a value that has either type. Fields are pooled, and
// what conflicts becomes any.
func Unify(a, b *Type) *Type {
	switch {
	case a == b || b.Kind == NilKind:
		return a
	case a.Kind == NilKind:
		return b
	case a.Kind == ObjectKind && b.Kind == ObjectKind:
		return unifyObjects(a, b)
	case a.Kind == ListKind && b.Kind == ListKind:
		return ListOf(Unify(a.Elem, b.Elem))
	case a.Kind == b.Kind:
		return a
	case a.Kind == IntKind && b.Kind == FloatKind, a.Kind == FloatKind && b.Kind == IntKind:
		return Float
	default:
		return Any
	}
}

func unifyOptional(a, b *Type) *Type {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	default:
		return Unify(a, b)
	}
}

func unifyObjects(a, b *Type) *Type {
	unified := &Type{Kind: ObjectKind, Elem: unifyOptional(a.Elem, b.Elem)}
	// Two types are most often one and the same, a step apart.
	same := 0
	for same < min(len(a.Fields), len(b.Fields)) && a.Fields[same] == b.Fields[same] {
		same++
	}
	unified.Fields = slices.Clip(a.Fields[:same])
	if unified.Removed = removedFromBoth(a, b); same == len(a.Fields) && a.Elem == nil {
		unified.Fields = b.Fields
		return unified
	}
	onlyInB := make(map[string]*Type, len(b.Fields)-same)
	for _, f := range b.Fields[same:] {
		onlyInB[f.Name] = f.Type
	}
	for _, f := range a.Fields[same:] {
		other, shared := onlyInB[f.Name]
		if !shared {
			other = b.unlisted(f.Name)
		}
		delete(onlyInB, f.Name)
		unified.Fields = append(unified.Fields, Field{f.Name, unifyOptional(f.Type, other)})
	}
	for _, f := range b.Fields[same:] {
		if onlyInB[f.Name] != nil {
			unified.add(Field{f.Name, unifyOptional(f.Type, a.unlisted(f.Name))})
		}
	}
	return unified
}

func removedFromBoth(a, b *Type) (removed []string) {
	if slices.Equal(a.Removed, b.Removed) {
		return a.Removed
	}
	votes := map[string]int{}
	for _, name := range slices.Concat(a.Removed, b.Removed) {
		votes[name]++
	}
	for name, n := range votes {
		if n == 2 || a.Field(name) == nil && b.Field(name) == nil {
			removed = append(removed, name)
		}
	}
	slices.Sort(removed)
	return removed
}

// maxParts is the most fields and elements that a type is followed through. Steps
// that copy an event into itself could otherwise double it again and again.
const maxParts = 20_000

// partsLeft counts a type's parts off a budget, and stops once that is negative.
func (t *Type) partsLeft(budget int) int {
	if budget--; t.Elem != nil && budget >= 0 {
		budget = t.Elem.partsLeft(budget)
	}
	for i := 0; i < len(t.Fields) && budget >= 0; i++ {
		budget = t.Fields[i].Type.partsLeft(budget)
	}
	return budget
}
