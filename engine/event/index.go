package event

// Index is the set of body paths that a program reads or edits. The scanner
// notes where each of them lies while it validates. An Index is filled at
// compile time, and must not change once a View of it exists.
type Index struct {
	root  Field
	slots int
}

// Field is a path that has been registered with an Index.
type Field struct {
	Path Path

	slot     int
	name     string
	member   []byte // `"name":`, ready to be spliced in
	parent   *Field
	children []*Field
	byName   map[string]*Field
	sieve    uint64 // one bit for each child's name, to pass over other keys quickly
}

// Above this many children, a map finds one faster than a loop.
const maxLinearChildren = 8

// NewIndex returns an index that holds only $event.
func NewIndex() *Index { return &Index{slots: 1} }

// Field registers a path, once however often it is called.
func (x *Index) Field(path Path) *Field {
	if path.Meta {
		return &Field{Path: path}
	}
	field := &x.root
	for depth, key := range path.Keys {
		child := field.byName[key]
		if child == nil {
			child = &Field{
				Path: BodyPath(path.Keys[:depth+1]...), slot: x.slots, name: key, parent: field,
				member: AppendKey(nil, key),
			}
			x.slots++
			if field.byName == nil {
				field.byName = map[string]*Field{}
			}
			field.byName[key] = child
			field.children = append(field.children, child)
			field.sieve |= sieveBit(BytesOf(key))
		}
		field = child
	}
	return field
}

func sieveBit(name []byte) uint64 {
	if len(name) == 0 {
		return 1
	}
	return 1 << ((uint(name[0]) + 7*uint(len(name))) & 63)
}

func (f *Field) child(name []byte) *Field {
	if len(f.children) > maxLinearChildren {
		return f.byName[string(name)]
	}
	for _, child := range f.children {
		if child.name == string(name) {
			return child
		}
	}
	return nil
}
