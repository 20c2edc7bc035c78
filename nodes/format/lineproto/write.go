package lineproto

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/dataflow/dataflow/engine/event"
)

// Integers says how integer fields are written.
type Integers string

// The choices of Integers.
const (
	Keep   Integers = "keep"
	Signed Integers = "signed"
	Float  Integers = "float"
)

func (i Integers) suffix(unsigned bool) string {
	switch {
	case i == Float:
		return ""
	case i == Keep && unsigned:
		return "u"
	default:
		return "i"
	}
}

// Point is the parts of a line, apart from its time.
type Point struct {
	Measurement []byte
	// Tags and Fields are JSON objects.
	Tags, Fields []byte
	// Unsigned is a JSON list of the fields whose integers have no sign.
	Unsigned []byte
}

// Writer writes points. It is for one goroutine.
type Writer struct {
	Integers Integers
	// IsInteger reports whether a field is an integer when it is spelt as one.
	IsInteger func(name []byte) bool

	arena event.Arena
	tags  []tag
}

type tag struct{ key, value []byte }

// Append appends a point with no timestamp. No text in it can start another
// tag, field or line.
func (w *Writer) Append(dst []byte, p *Point) ([]byte, error) {
	w.arena.Reset()
	measurement := w.escaped(p.Measurement, endsMeasurement)
	switch {
	case len(measurement) == 0:
		return nil, errors.New("the measurement is missing or empty")
	case measurement[0] == '#':
		return nil, errors.New("the measurement starts with #, so InfluxDB would skip the point as a comment")
	case !event.IsNull(p.Tags) && !event.IsObject(p.Tags):
		return nil, fmt.Errorf("the tags must be an object, not a value of type %s", event.ValueOf(p.Tags, nil).Type)
	case !event.IsObject(p.Fields):
		return nil, fmt.Errorf("the fields must be an object, not a value of type %s", event.ValueOf(p.Fields, nil).Type)
	}
	return w.appendFields(w.appendTags(append(dst, measurement...), p.Tags), p)
}

// isStorable reports whether InfluxDB has tags and fields with a key.
func isStorable(key []byte) bool { return len(key) > 0 && string(key) != "time" }

func (w *Writer) appendTags(dst, object []byte) []byte {
	w.tags = w.tags[:0]
	for member := range event.Members(object) {
		if key := w.escaped(member.Name(), endsKey); isStorable(key) {
			w.tags = append(w.tags, tag{key, w.escaped(event.ValueOf(member.Value, &w.arena).Text(&w.arena), endsKey)})
		}
	}
	slices.SortStableFunc(w.tags, func(a, b tag) int { return bytes.Compare(a.key, b.key) })
	for i, t := range w.tags {
		if repeated := i+1 < len(w.tags) && bytes.Equal(t.key, w.tags[i+1].key); !repeated && len(t.value) > 0 {
			dst = append(append(append(append(dst, ','), t.key...), '='), t.value...)
		}
	}
	return dst
}

func (w *Writer) appendFields(dst []byte, p *Point) ([]byte, error) {
	var unsigned map[string]bool
	for name := range event.Elements(p.Unsigned) {
		if unsigned == nil {
			unsigned = map[string]bool{}
		}
		unsigned[event.Borrow(event.ValueOf(name, &w.arena).Bytes())] = true
	}
	separator := byte(' ')
	for member := range event.Members(p.Fields) {
		name, raw := member.Name(), member.Value
		key := w.escaped(name, endsKey)
		if !isStorable(key) || event.IsNull(raw) {
			continue
		}
		dst, separator = append(append(append(dst, separator), key...), '='), ','
		switch raw[0] {
		case '"', '{', '[':
			dst = appendQuoted(dst, event.ValueOf(raw, &w.arena).Text(&w.arena))
		case 't', 'f':
			dst = append(dst, raw...)
		default:
			start := len(dst)
			if dst = append(dst, raw...); digitsEnd(raw, skipMinus(raw, 0)) == len(raw) && w.IsInteger(name) {
				dst = append(dst, w.Integers.suffix(unsigned[string(name)])...)
			}
			if _, valid := numberEnd(dst, start); !valid {
				return nil, fmt.Errorf("field %q is %.40s, which its 64-bit type cannot hold", name, raw)
			}
		}
	}
	if separator == ' ' {
		return nil, errors.New("the point has no field with a value")
	}
	return dst, nil
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// controls holds the letters that stand, after a backslash, for what a name cannot hold.
var controls = [256]byte{0: '0', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

// escaped spells a name or a tag's value, and mends what line protocol cannot say.
func (w *Writer) escaped(text []byte, class uint8) []byte {
	if !slices.ContainsFunc(text, func(c byte) bool { return classes[c]&class != 0 || c == '\\' || c < ' ' }) {
		return text
	}
	// A backslash at the end would escape the separator.
	text = bytes.TrimRight(text, `\`)
	spelt, unpaired := w.arena.Alloc(len(text)+16), false
	for _, c := range text {
		switch {
		case controls[c] != 0:
			spelt = append(spelt, '\\', controls[c])
		case classes[c]&class != 0 && unpaired:
			// Some of InfluxDB's parsers pair backslashes up, and would take `\\,` for a separator.
			spelt = append(spelt, '\\', '\\', c)
		case classes[c]&class != 0:
			spelt = append(spelt, '\\', c)
		default:
			spelt = append(spelt, c)
		}
		unpaired = c == '\\' && !unpaired
	}
	return spelt
}
