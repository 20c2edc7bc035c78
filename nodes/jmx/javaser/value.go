// Package javaser reads and writes Java's object serialization format, as RMI
// uses it. What it reads is a plain tree of data: no class is ever looked up,
// loaded or fetched.
package javaser

import (
	"encoding/binary"
	"math"
)

// Kind is the sort of a Value.
type Kind uint8

// The kinds. Int is any of byte, short, int and long.
const (
	Null Kind = iota
	Bool
	Int
	Char
	Float
	Double
	String
	Enum
	Array
	Object
	// ClassLiteral is a java.lang.Class.
	ClassLiteral
	// Block is primitive data that a class wrote by its own code.
	Block

	descriptor // a class descriptor, which can be referred to but is no value
	customData // what one class of an object wrote after its fields
)

// Class describes a class as the stream did.
type Class struct {
	Name  string
	Super *Class

	fields    []Field
	inherited int // the number of fields in its superclasses
	ancestors int
	flags     byte
	complete  bool
}

// Field is a serialized field of a class.
type Field struct {
	Name string
	code byte
}

// Value is one node of the tree, which may share nodes and hold cycles. Java's
// null is nil, and every method takes it: a chain of look-ups needs one check.
type Value struct {
	kind   Kind
	class  *Class
	bits   int64
	text   string   // of a string, enum or block, or the bytes of a primitive array
	items  []*Value // fields, the superclass's first, or elements
	custom []*Value
}

// Kind returns the sort of the value.
func (v *Value) Kind() Kind {
	if v == nil {
		return Null
	}
	return v.kind
}

// Class returns the class of an object, array or enum, or that a literal names.
func (v *Value) Class() *Class {
	if v == nil {
		return nil
	}
	return v.class
}

// ClassName is the name of Class, or empty if there is none.
func (v *Value) ClassName() string {
	if v.Class() == nil {
		return ""
	}
	return v.class.Name
}

// Is reports whether the value is of the named class or of a subclass.
func (v *Value) Is(class string) bool {
	for c := v.Class(); c != nil; c = c.Super {
		if c.Name == class {
			return true
		}
	}
	return false
}

// Int returns an Int or Char, or a Bool as 0 or 1.
func (v *Value) Int() int64 {
	if v == nil {
		return 0
	}
	return v.bits
}

// Float returns a Float or Double.
func (v *Value) Float() float64 {
	if v.Kind() == Float {
		return float64(math.Float32frombits(uint32(v.bits)))
	}
	return math.Float64frombits(uint64(v.Int()))
}

// Text returns a String, an Enum's name, or the bytes of a Block or primitive Array.
func (v *Value) Text() string {
	if v == nil {
		return ""
	}
	return v.text
}

// Field returns an object's field. A subclass's hides one of the same name.
func (v *Value) Field(name string) *Value {
	if v.Kind() != Object {
		return nil
	}
	for c := v.class; c != nil; c = c.Super {
		for i, field := range c.fields {
			if field.Name == name {
				return v.items[c.inherited+i]
			}
		}
	}
	return nil
}

// FieldNames lists the fields of a class and of its superclasses, those first.
func (c *Class) FieldNames() []string {
	if c == nil {
		return nil
	}
	names := c.Super.FieldNames()
	for _, field := range c.fields {
		names = append(names, field.Name)
	}
	return names
}

// Written returns the blocks and objects that the named class, one of an
// object's ancestry, wrote after its fields.
func (v *Value) Written(class string) []*Value {
	if v == nil {
		return nil
	}
	for _, data := range v.custom {
		if data.class.Name == class {
			return data.items
		}
	}
	return nil
}

// Elements returns the elements of an array of objects.
func (v *Value) Elements() []*Value {
	if v.Kind() != Array {
		return nil
	}
	return v.items
}

// Len returns the length of any array.
func (v *Value) Len() int {
	if v.Kind() == Array && v.text != "" {
		return len(v.text) / primitiveSize(v.class.Name[1])
	}
	return len(v.Elements())
}

// Index returns an element of any array.
func (v *Value) Index(i int) *Value {
	if v.text == "" {
		return v.items[i]
	}
	code := v.class.Name[1]
	size := primitiveSize(code)
	return primitive(code, []byte(v.text[i*size:(i+1)*size]))
}

// primitiveSize is the width of a field type, or 0 if it is not primitive.
func primitiveSize(code byte) int {
	switch code {
	case 'Z', 'B':
		return 1
	case 'C', 'S':
		return 2
	case 'I', 'F':
		return 4
	case 'J', 'D':
		return 8
	}
	return 0
}

func primitive(code byte, raw []byte) *Value {
	bits := int64(int8(raw[0]))
	for _, b := range raw[1:] {
		bits = bits<<8 | int64(b)
	}
	switch code {
	case 'Z':
		return &Value{kind: Bool, bits: min(bits&0xFF, 1)}
	case 'C':
		return &Value{kind: Char, bits: int64(binary.BigEndian.Uint16(raw))}
	case 'F':
		return &Value{kind: Float, bits: bits}
	case 'D':
		return &Value{kind: Double, bits: bits}
	}
	return &Value{kind: Int, bits: bits}
}
