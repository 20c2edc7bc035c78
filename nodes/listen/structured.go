package listen

import (
	"bytes"
	"slices"

	"github.com/dataflow/dataflow/engine/event"
)

// structuredData turns RFC 5424's `[id name="value" …]` elements into JSON.
type structuredData struct{ params []param }

type param struct{ name, value []byte }

// cut returns an object of the elements at the start of text, by their ids, and
// what follows them. If they are malformed it returns nil and the whole text.
func (s *structuredData) cut(text []byte, arena *event.Arena) (object, rest []byte) {
	if len(text) == 0 || text[0] != '[' {
		return nil, text
	}
	object, rest = append(arena.Alloc(len(text)+64), '{'), text
	for len(rest) > 0 && rest[0] == '[' {
		end := nameEnd(rest)
		if end <= 1 {
			return nil, text
		}
		object = event.AppendKey(event.AppendComma(object), event.Borrow(rest[1:end]))
		var ok bool
		if rest, ok = s.cutParams(rest[end:], arena); !ok {
			return nil, text
		}
		object = s.appendParams(object)
	}
	return append(object, '}'), bytes.TrimPrefix(rest, []byte(" "))
}

func nameEnd(text []byte) int {
	return slices.IndexFunc(text, func(c byte) bool { return c == ' ' || c == '=' || c == ']' || c == '"' })
}

// cutParams reads up to the end of an element.
func (s *structuredData) cutParams(text []byte, arena *event.Arena) (rest []byte, ok bool) {
	s.params = s.params[:0]
	for text = skipSpaces(text); len(text) > 0 && text[0] != ']'; text = skipSpaces(text) {
		end := nameEnd(text)
		if end < 1 || !bytes.HasPrefix(text[end:], []byte(`="`)) {
			return nil, false
		}
		p := param{name: text[:end]}
		p.value, text = cutValue(text[end+2:], arena)
		s.params = append(s.params, p)
	}
	return bytes.CutPrefix(text, []byte("]"))
}

// cutValue reads up to the closing quote. Nothing follows a value that has none.
func cutValue(text []byte, arena *event.Arena) (value, rest []byte) {
	start := 0
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"' && start == 0:
			return text[:i], text[i+1:]
		case text[i] == '"':
			return append(value, text[start:i]...), text[i+1:]
		case text[i] == '\\' && i+1 < len(text) && (text[i+1] == '"' || text[i+1] == '\\' || text[i+1] == ']'):
			if start == 0 {
				value = arena.Alloc(i + 64)
			}
			value = append(value, text[start:i]...)
			i++
			start = i
		}
	}
	return nil, nil
}

// appendParams writes the parameters in order of name, with a list for a name that repeats.
func (s *structuredData) appendParams(dst []byte) []byte {
	slices.SortStableFunc(s.params, func(a, b param) int { return bytes.Compare(a.name, b.name) })
	dst = append(dst, '{')
	for rest := s.params; len(rest) > 0; {
		n := 1
		for n < len(rest) && bytes.Equal(rest[n].name, rest[0].name) {
			n++
		}
		if dst = event.AppendKey(event.AppendComma(dst), event.Borrow(rest[0].name)); n == 1 {
			dst = event.AppendString(dst, rest[0].value)
		} else {
			dst = append(dst, '[')
			for _, p := range rest[:n] {
				dst = event.AppendString(event.AppendComma(dst), p.value)
			}
			dst = append(dst, ']')
		}
		rest = rest[n:]
	}
	clear(s.params)
	return append(dst, '}')
}
