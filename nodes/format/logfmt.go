package format

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

var logfmtFormat = definition{decoder: logfmtDecoder, encoder: logfmtEncoder}

func logfmtDecoder(c *spec.Context, s *Settings) spec.Transform {
	schema := types.Any
	if s.declared != nil {
		schema = types.ParseSchema(c.Doc, s.declared)
	}
	return spec.Transform{
		Ports: spec.MainPort(types.PortOf(types.MapOf(types.Any))),
		NewProcessor: spec.Stateless(func(v *event.View, out engine.Output) error {
			if len(event.TrimJSON(v.Body)) == 0 {
				return engine.ErrFiltered
			}
			body, err := ParseLogfmt(v.Body, schema, v.Arena)
			if err != nil {
				return err
			}
			v.SetBody(event.JSON, body)
			out.Emit(0, v)
			return nil
		}),
	}
}

// ParseLogfmt turns key=value pairs into a JSON object. Values are strings unless
// the schema says otherwise, and a key on its own is true.
func ParseLogfmt(line []byte, schema *types.Type, arena *event.Arena) ([]byte, error) {
	s := logfmtScanner{line: line, arena: arena}
	object, pairs := append(arena.Alloc(len(line)+len(line)/2+16), '{'), 0
	for s.skipSpace() {
		key, ok := s.word(&endsKey)
		if !ok || len(key) == 0 || !s.atSpace() && line[s.at] != '=' {
			return nil, s.expected("a key")
		}
		object = event.AppendKey(event.AppendComma(object), event.Borrow(key))
		if s.atSpace() {
			object = append(object, "true"...)
			continue
		}
		s.at++
		value, ok := s.word(&endsValue)
		if !ok {
			return nil, s.expected("a closing quote")
		} else if !s.atSpace() {
			return nil, s.expected("a space after the closing quote")
		}
		declared := schema.Field(event.Borrow(key))
		if object, ok = declared.AppendConverted(object, value); !ok {
			return nil, declared.Unconvertible(event.Borrow(key))
		}
		pairs++
	}
	// Otherwise any sentence would pass, as a row of flags.
	if pairs == 0 {
		return nil, errors.New("invalid logfmt: there is no key=value pair")
	}
	return append(object, '}'), nil
}

// byteSet holds the white space and control characters, and some others.
type byteSet [256]bool

func newByteSet(others string) (set byteSet) {
	for c := range set {
		set[c] = c <= ' ' || bytes.IndexByte([]byte(others), byte(c)) >= 0
	}
	return set
}

var (
	endsKey = newByteSet(`="`)
	// People leave URLs and the like unquoted, so `=` does not end a value.
	endsValue  = newByteSet("")
	needsQuote = newByteSet(`="\`)
)

type logfmtScanner struct {
	line  []byte
	at    int
	arena *event.Arena
}

func (s *logfmtScanner) atSpace() bool { return s.at == len(s.line) || s.line[s.at] <= ' ' }

// skipSpace reports whether anything is left.
func (s *logfmtScanner) skipSpace() bool {
	for s.at < len(s.line) && s.line[s.at] <= ' ' {
		s.at++
	}
	return s.at < len(s.line)
}

func (s *logfmtScanner) expected(what string) error {
	return fmt.Errorf("invalid logfmt at byte %d: expected %s", s.at+1, what)
}

// word reads a quoted string, or else up to one of the bytes that end it.
func (s *logfmtScanner) word(ends *byteSet) (text []byte, closed bool) {
	rest := s.line[s.at:]
	if len(rest) > 0 && rest[0] == '"' {
		return s.quoted(rest)
	}
	n := 0
	for n < len(rest) && !ends[rest[n]] {
		n++
	}
	s.at += n
	return rest[:n], true
}

func (s *logfmtScanner) quoted(rest []byte) (text []byte, closed bool) {
	escaped := false
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			escaped = true
			i++
		case '"':
			if s.at += i + 1; escaped {
				return appendUnescaped(s.arena.Alloc(i), rest[:i+1]), true
			}
			return rest[1:i], true
		}
	}
	s.at = len(s.line)
	return nil, false
}

// appendUnescaped reads the escapes of JSON or of Go, since writers use both. A
// backslash that starts neither stays.
func appendUnescaped(dst, quoted []byte) []byte {
	if event.Validate(quoted) == nil {
		return event.AppendUnquoted(dst, quoted)
	}
	for rest := event.Borrow(quoted[1 : len(quoted)-1]); rest != ""; {
		switch r, multibyte, tail, err := strconv.UnquoteChar(rest, '"'); {
		case err != nil:
			dst, rest = append(dst, rest[0]), rest[1:]
		case multibyte:
			dst, rest = utf8.AppendRune(dst, r), tail
		default:
			dst, rest = append(dst, byte(r)), tail
		}
	}
	return dst
}
