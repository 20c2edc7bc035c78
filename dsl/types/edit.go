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
	field := Field{name, object.Field(name).With(keys[1:], value)}
	if i := object.index(name); i >= 0 {
		object.Fields = slices.Clone(object.Fields)
		object.Fields[i] = field
	} else {
		object.Fields = append(slices.Clip(object.Fields), field)
	}
	object.Removed = without(object.Removed, name)
	return object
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
	object.Removed = append(slices.Clip(without(object.Removed, keys[0])), keys[0])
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
	onlyInB := make(map[string]*Type, len(b.Fields))
	for _, f := range b.Fields {
		onlyInB[f.Name] = f.Type
	}
	for _, f := range a.Fields {
		other, shared := onlyInB[f.Name]
		if !shared {
			other = b.Field(f.Name)
		}
		delete(onlyInB, f.Name)
		unified.Fields = append(unified.Fields, Field{f.Name, unifyOptional(f.Type, other)})
	}
	for _, f := range b.Fields {
		if onlyInB[f.Name] != nil {
			unified.Fields = append(unified.Fields, Field{f.Name, unifyOptional(f.Type, a.Field(f.Name))})
		}
	}
	for _, name := range slices.Concat(a.Removed, b.Removed) {
		if a.Field(name) == nil && b.Field(name) == nil && !slices.Contains(unified.Removed, name) {
			unified.Removed = append(unified.Removed, name)
		}
	}
	return unified
}
