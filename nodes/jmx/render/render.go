// Package render turns Java values into JSON: as typed data, or as the text that
// their toString would give.
package render

import (
	"errors"
	"fmt"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

// The open types, with which MXBeans describe their values.
const (
	openTypes     = "javax.management.openmbean."
	compositeData = openTypes + "CompositeDataSupport"
	tabularData   = openTypes + "TabularDataSupport"
)

// ErrTooLarge means that a value does not fit the room that it was given.
var ErrTooLarge = errors.New("the value is too large")

// Func appends a value as JSON, and fails rather than make dst longer than limit.
type Func func(dst []byte, v *javaser.Value, limit int) ([]byte, error)

// Typed is the Func that gives numbers, booleans, strings, lists and objects.
func Typed(dst []byte, v *javaser.Value, limit int) ([]byte, error) {
	p := printer{out: dst, limit: limit}
	p.typed(v)
	return p.result()
}

// String is the Func that gives a string, or null for null.
func String(dst []byte, v *javaser.Value, limit int) ([]byte, error) {
	if v == nil {
		return Typed(dst, v, limit)
	}
	p := printer{out: dst, limit: limit}
	p.quoted(v)
	return p.result()
}

// printer walks a value. Its limits end the walk of one that has a cycle, or
// whose shared parts multiply.
type printer struct {
	out   []byte
	limit int
	depth int
	err   error
}

func (p *printer) result() ([]byte, error) {
	p.ok()
	return p.out, p.err
}

// ok reports whether to go on.
func (p *printer) ok() bool {
	switch {
	case p.err != nil:
	case len(p.out) > p.limit:
		p.err = ErrTooLarge
	case p.depth > javaser.MaxDepth:
		p.err = fmt.Errorf("the value contains itself, or is nested deeper than the limit of %d", javaser.MaxDepth)
	}
	return p.err == nil
}

func (p *printer) enter() bool {
	p.depth++
	return p.ok()
}

func (p *printer) leave() { p.depth-- }

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.out = append(p.out, part...)
	}
}

// join writes n items between brackets.
func (p *printer) join(open, separator, end string, n int, item func(i int)) {
	p.write(open)
	for i := 0; i < n && p.ok(); i++ {
		if i > 0 {
			p.write(separator)
		}
		item(i)
	}
	p.write(end)
}

// quoted writes a value's text as a JSON string.
func (p *printer) quoted(v *javaser.Value) {
	start := len(p.out)
	if p.text(v); p.ok() {
		p.out = event.AppendString(p.out[:start], []byte(string(p.out[start:])))
	}
}

// simplify replaces a box, such as Long, by its content.
func simplify(v *javaser.Value) *javaser.Value {
	if v.Kind() != javaser.Object {
		return v
	}
	switch v.ClassName() {
	case "java.lang.Long", "java.lang.Double", "java.lang.Integer", "java.lang.Boolean", "java.lang.Float",
		"java.lang.Short", "java.lang.Byte", "java.lang.Character",
		"java.util.concurrent.atomic.AtomicLong", "java.util.concurrent.atomic.AtomicInteger",
		"java.util.concurrent.atomic.LongAdder$SerializationProxy", "java.util.concurrent.atomic.DoubleAdder$SerializationProxy":
		return v.Field("value")
	case "java.net.URI":
		return v.Field("string")
	case "java.io.File":
		return v.Field("path")
	}
	return v
}

// mapPairs returns the keys and values, in turn, of a field that holds a map.
func (p *printer) mapPairs(v *javaser.Value, field string) []*javaser.Value {
	pairs, ok := v.Field(field).Map()
	if !ok {
		p.malformed(v)
		return nil
	}
	return pairs
}

func (p *printer) malformed(v *javaser.Value) {
	if p.err == nil {
		p.err = fmt.Errorf("a value of class `%s` is not laid out as the JDK lays it out", v.ClassName())
	}
}
