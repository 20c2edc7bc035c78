package javaser

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The limits on one stream.
const (
	MaxDepth       = 100
	MaxValues      = 1_000_000
	MaxStreamBytes = 64 << 20
	// MaxItemBytes bounds one string, block or primitive array.
	MaxItemBytes = 16 << 20

	maxAncestors = 64
	maxFields    = 4096
)

// FormatError means that a stream is malformed, passes a limit, or holds a class
// that cannot be read without its code.
type FormatError string

func (e FormatError) Error() string { return string(e) }

// AbortError means that the writer gave up part of the way through a value.
type AbortError struct{ Thrown *Value }

func (e *AbortError) Error() string {
	return fmt.Sprintf("the JVM could not serialize the value: %s: %s", e.Thrown.ClassName(), e.Thrown.Field("detailMessage").Text())
}

// Reader reads streams that follow each other on a connection. A stream does not
// state its length, so the Reader never asks for a byte beyond the value in hand.
// After an error, the place in the input is lost.
type Reader struct {
	in      *bufio.Reader
	handles []*Value
	// What the stream has used of its limits.
	depth, values, bytes int
	// err is the first failure. From then on, reads give zeros and loops end.
	err error
}

// NewReader reads from in. Between streams, the caller may read from it too.
func NewReader(in *bufio.Reader) *Reader { return &Reader{in: in} }

// Begin reads the header of the next stream, and forgets the one before.
func (r *Reader) Begin() error {
	*r = Reader{in: r.in}
	if header := r.take(len(magic)); string(header) != magic {
		r.fail("% X does not begin a Java serialization stream", header)
	}
	return r.err
}

// Read returns the stream's next object or block.
func (r *Reader) Read() (*Value, error) {
	tag := r.byte()
	for tag == tagReset {
		r.handles, tag = nil, r.byte()
	}
	if v := r.content(tag); r.err == nil {
		return v, nil
	}
	return nil, r.err
}

func (r *Reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = FormatError(fmt.Sprintf(format, args...))
	}
}

// take returns n bytes that last until the next read, or nil after a failure.
func (r *Reader) take(n int) (data []byte) {
	if r.bytes += n; r.bytes > MaxStreamBytes {
		r.fail("the reply is larger than the limit of %d MiB", MaxStreamBytes>>20)
	}
	// Memory grows as bytes arrive, never by what the stream declares.
	for r.err == nil && len(data) < n {
		var part []byte
		part, r.err = r.in.Peek(min(n-len(data), r.in.Size()))
		_, _ = r.in.Discard(len(part))
		if len(part) == n {
			return part
		}
		data = append(data, part...)
	}
	if errors.Is(r.err, io.EOF) {
		r.err = io.ErrUnexpectedEOF
	}
	if r.err != nil {
		return nil
	}
	return data
}

// number reads an unsigned big-endian number of some bytes.
func (r *Reader) number(size int) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *Reader) byte() byte { return byte(r.number(1)) }

// item reads a string, block or primitive array. A negative length is a huge one.
func (r *Reader) item(length uint64) []byte {
	if length > MaxItemBytes {
		r.fail("a string or array of %d bytes is larger than the limit of %d MiB", length, MaxItemBytes>>20)
		return nil
	}
	return r.take(int(length))
}

func (r *Reader) utf(lengthSize int) string { return decodeModifiedUTF8(r.item(r.number(lengthSize))) }

// count charges the stream for one more value, and reports whether to go on.
func (r *Reader) count() bool {
	if r.values++; r.values > MaxValues {
		r.fail("the reply has more than the limit of %d values", MaxValues)
	}
	return r.err == nil
}

// remember gives a value the next handle, which happens before its contents are read.
func (r *Reader) remember(v *Value) *Value {
	r.handles = append(r.handles, v)
	return v
}

// content reads a block or a value.
func (r *Reader) content(tag byte) *Value {
	if tag != tagBlock && tag != tagLongBlock {
		return r.value(tag)
	}
	lengthSize := 1
	if tag == tagLongBlock {
		lengthSize = 4
	}
	r.count()
	return &Value{kind: Block, text: string(r.item(r.number(lengthSize)))}
}

// contents reads blocks and values up to the end tag.
func (r *Reader) contents() (items []*Value) {
	for tag := r.byte(); tag != tagEnd && r.err == nil; tag = r.byte() {
		items = append(items, r.content(tag))
	}
	return items
}

func (r *Reader) value(tag byte) *Value {
	v := r.node(tag)
	if v.Kind() == descriptor {
		return &Value{kind: ClassLiteral, class: v.class}
	}
	return v
}

// node reads a value or a class descriptor. All recursion passes through it.
func (r *Reader) node(tag byte) *Value {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > MaxDepth {
		r.fail("the reply is nested deeper than the limit of %d", MaxDepth)
	}
	if !r.count() {
		return nil
	}
	switch tag {
	case tagNull:
	case tagReference:
		if handle := r.number(4) - firstHandle; handle < uint64(len(r.handles)) {
			return r.handles[handle]
		}
		r.fail("a reference points to no earlier value")
	case tagString:
		return r.remember(&Value{kind: String, text: r.utf(2)})
	case tagLongString:
		return r.remember(&Value{kind: String, text: r.utf(8)})
	case tagDescriptor, tagProxyDescriptor:
		return r.descriptor(tag)
	case tagObject:
		return r.instance(Object, r.object)
	case tagArray:
		return r.instance(Array, r.array)
	case tagEnum:
		return r.instance(Enum, func(v *Value) { v.text = r.string() })
	case tagClass:
		return r.instance(ClassLiteral, func(*Value) {})
	case tagAbort:
		r.abort()
	default:
		r.fail("byte 0x%02X begins no value; a class may have written data that only its own code can read", tag)
	}
	return nil
}

func (r *Reader) abort() {
	r.handles = nil
	if thrown := r.value(r.byte()); r.err == nil {
		r.err = &AbortError{thrown}
	}
}

func (r *Reader) string() string {
	v := r.node(r.byte())
	if v.Kind() != String {
		r.fail("a name is not a string")
	}
	return v.Text()
}

// class reads a descriptor or null. One that is still being read is refused, so
// no chain of superclasses can loop.
func (r *Reader) class() *Class {
	v := r.node(r.byte())
	if v != nil && (v.kind != descriptor || !v.class.complete) {
		r.fail("a class was expected, and something else came")
		return nil
	}
	return v.Class()
}

func (r *Reader) descriptor(tag byte) *Value {
	c := &Class{}
	v := r.remember(&Value{kind: descriptor, class: c})
	if tag == tagProxyDescriptor {
		c.Name, c.flags = "$Proxy", flagSerializable
		for interfaces := r.number(4); interfaces > 0 && r.count(); interfaces-- {
			r.utf(2)
		}
	} else {
		c.Name = r.utf(2)
		r.take(8) // serialVersionUID
		c.flags = r.byte()
		for fields := r.number(2); fields > 0 && r.count(); fields-- {
			c.fields = append(c.fields, r.field())
		}
	}
	r.contents() // the codebase, which is never used
	if c.Super = r.class(); c.Super != nil {
		c.ancestors, c.inherited = c.Super.ancestors+1, c.Super.inherited+len(c.Super.fields)
	}
	if c.ancestors > maxAncestors || c.inherited+len(c.fields) > maxFields {
		r.fail("class %s has more than the limit of %d superclasses or %d fields", c.Name, maxAncestors, maxFields)
	}
	c.complete = r.err == nil
	return v
}

func (r *Reader) field() Field {
	f := Field{code: r.byte(), Name: r.utf(2)}
	if f.code == 'L' || f.code == '[' {
		r.string() // the declared type
	} else if primitiveSize(f.code) == 0 {
		r.fail("field %s has the unknown type 0x%02X", f.Name, f.code)
	}
	return f
}

// instance reads a class, and then has fill read a value of it.
func (r *Reader) instance(kind Kind, fill func(*Value)) *Value {
	class := r.class()
	if class == nil {
		r.fail("a value has no class")
		return nil
	}
	v := r.remember(&Value{kind: kind, class: class})
	fill(v)
	if r.err != nil {
		return nil
	}
	return v
}

func (r *Reader) array(v *Value) {
	name, length := v.class.Name, r.number(4)
	if len(name) < 2 || name[0] != '[' {
		r.fail("an array is of class %s", name)
	} else if size := primitiveSize(name[1]); size > 0 {
		v.text = string(r.item(length * uint64(size)))
		return
	}
	for ; length > 0 && r.err == nil; length-- {
		v.items = append(v.items, r.value(r.byte()))
	}
}

func (r *Reader) object(v *Value) {
	switch c := v.class; {
	case c.flags&flagExternalizable == 0:
		r.classData(v, c)
	case c.inherited+len(c.fields) > 0:
		r.fail("the Externalizable class %s declares fields", c.Name)
	case c.flags&flagFramed != 0:
		v.custom = []*Value{{kind: customData, class: c, items: r.contents()}}
	default:
		v.custom = []*Value{{kind: customData, class: c, items: []*Value{r.unframed(c)}}}
	}
}

func (r *Reader) classData(v *Value, c *Class) {
	if c.Super != nil {
		r.classData(v, c.Super)
	}
	for _, f := range c.fields {
		if size := primitiveSize(f.code); size == 0 {
			v.items = append(v.items, r.value(r.byte()))
		} else if raw := r.take(size); r.count() {
			v.items = append(v.items, primitive(f.code, raw))
		}
	}
	if c.flags&flagWritesMore != 0 && r.count() {
		v.custom = append(v.custom, &Value{kind: customData, class: c, items: r.contents()})
	}
}

// JavaTime is the class that stands in for every java.time value. It writes one
// block: a type byte and, for these two types, int64 seconds and int32 nanoseconds.
const (
	JavaTime     = "java.time.Ser"
	TimeDuration = 1
	TimeInstant  = 2
)

// unframed reads Externalizable data as RMI sends it, with nothing to mark its
// end. Only a known layout can be read, or even skipped.
func (r *Reader) unframed(c *Class) *Value {
	if c.Name == JavaTime {
		if which := r.byte(); which == TimeDuration || which == TimeInstant {
			return &Value{kind: Block, text: string(slices.Concat([]byte{which}, r.take(12)))}
		}
	}
	r.fail("%s is Externalizable, so only its own code can read it", c.Name)
	return nil
}
