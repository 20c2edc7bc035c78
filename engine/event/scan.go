package event

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strings"
)

// MaxDepth is how deeply a JSON body may nest.
const MaxDepth = 1000

// invalid is what the scanning functions return in place of an offset.
const invalid = -1

// span is where a member lies in the body. A zero end means that it is absent.
type span struct{ key, start, end int32 }

// scanner validates JSON and, in the same pass, notes where indexed fields lie.
// Each method takes the offset of a value's first byte and returns the offset
// after its last.
type scanner struct {
	spans      []span
	duplicates bool // an indexed key occurred twice in one object
}

// Validate returns an error that says why and where, unless b is one JSON value.
func Validate(b []byte) error {
	var s scanner
	if end := s.value(b, skipSpace(b, 0), nil, 0); end == invalid || skipSpace(b, end) != len(b) {
		return syntaxError(b)
	}
	return nil
}

// syntaxError leaves the wording of the rare failure to the standard library.
func syntaxError(b []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(b, new(json.RawMessage))); ok && !strings.HasSuffix(syntax.Error(), "max depth") {
		return fmt.Errorf("invalid JSON at byte %d: %w", syntax.Offset, syntax)
	}
	return fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)
}

func (s *scanner) value(b []byte, i int, field *Field, depth int) int {
	if uint(i) >= uint(len(b)) {
		return invalid
	}
	switch b[i] {
	case '"':
		end, _ := scanString(b, i)
		return end
	case '{':
		return s.object(b, i, field, depth+1)
	case '[':
		return s.list(b, i, depth+1)
	case 't':
		return scanWord(b, i, "true")
	case 'f':
		return scanWord(b, i, "false")
	case 'n':
		return scanWord(b, i, "null")
	default:
		return scanNumber(b, i)
	}
}

func (s *scanner) object(b []byte, i int, field *Field, depth int) int {
	if depth > MaxDepth {
		return invalid
	}
	var sieve uint64
	if field != nil {
		sieve = field.sieve
	}
	if i = skipSpace(b, i+1); at(b, i) == '}' {
		return i + 1
	}
	for {
		if at(b, i) != '"' {
			return invalid
		}
		var escaped bool
		key := i
		// Keys are short and repeat, so the CPU predicts this loop, where it would wait for scanString's words.
		for i++; uint(i) < uint(len(b)) && plainByte[b[i]]; {
			i++
		}
		if at(b, i) == '"' {
			i++
		} else if i, escaped = scanString(b, key); i == invalid {
			return invalid
		}
		var child *Field
		if sieve != 0 {
			name := b[key+1 : i-1]
			if escaped {
				name = AppendUnquoted(nil, b[key:i])
			}
			if sieve&sieveBit(name) != 0 {
				child = field.child(name)
			}
		}
		if at(b, i) != ':' {
			if i = skipSpace(b, i); at(b, i) != ':' {
				return invalid
			}
		}
		start := skipSpace(b, i+1)
		if child != nil && s.spans[child.slot].end != 0 {
			s.duplicates = true
			s.forget(child)
		}
		if at(b, start) == '"' {
			i, _ = scanString(b, start)
		} else {
			i = s.value(b, start, child, depth)
		}
		if i == invalid {
			return invalid
		}
		if child != nil {
			s.spans[child.slot] = span{int32(key), int32(start), int32(i)}
			// Valid JSON need not be read past the only key that is wanted, unless that may come again.
			if depth == trusted+1 && len(field.children) == 1 && !mayHoldKey(b[i:], child.name) {
				return len(b)
			}
		}
		if at(b, i) != ',' {
			if i = skipSpace(b, i); at(b, i) == '}' {
				return i + 1
			} else if at(b, i) != ',' {
				return invalid
			}
		}
		i = skipSpace(b, i+1)
	}
}

func mayHoldKey(b []byte, name string) bool {
	return bytes.IndexByte(b, '\\') >= 0 || bytes.Contains(b, BytesOf(name))
}

func (s *scanner) list(b []byte, i, depth int) int {
	if depth > MaxDepth {
		return invalid
	}
	if i = skipSpace(b, i+1); at(b, i) == ']' {
		return i + 1
	}
	for {
		if i = s.value(b, i, nil, depth); i == invalid {
			return invalid
		}
		switch i = skipSpace(b, i); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case ']':
			return i + 1
		default:
			return invalid
		}
	}
}

// forget marks a field and everything below it as absent.
func (s *scanner) forget(field *Field) {
	s.spans[field.slot] = span{}
	for _, child := range field.children {
		s.forget(child)
	}
}

// at is b[i], or 0 past the end, which no rule of JSON accepts.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func skipSpace(b []byte, i int) int {
	for uint(i) < uint(len(b)) && isSpace(b[i]) {
		i++
	}
	return i
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// specials has its lowest set bit in the first byte of word that is a quote, a
// backslash or a control character. XOR with 2 moves the quote (0x22) next to
// the control characters, so that one subtraction finds both.
func specials(word uint64) uint64 {
	return ((word ^ lowBits*2) - lowBits*0x21 | ((word ^ lowBits*'\\') - lowBits)) &^ word & highBits
}

var plainByte = func() (plain [256]bool) {
	for c := range plain {
		plain[c] = c >= ' ' && c != '"' && c != '\\'
	}
	return plain
}()

func scanString(b []byte, i int) (end int, escaped bool) {
	for i++; ; {
		for i+8 <= len(b) {
			if found := specials(binary.LittleEndian.Uint64(b[i : i+8])); found != 0 {
				i += bits.TrailingZeros64(found) >> 3
				break
			}
			i += 8
		}
		switch c := at(b, i); {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			escaped = true
			if i = scanEscape(b, i); i == invalid {
				return invalid, false
			}
		case c < ' ':
			return invalid, false
		default:
			i++
		}
	}
}

func scanEscape(b []byte, i int) int {
	if unescapes[at(b, i+1)] != 0 {
		return i + 2
	}
	if at(b, i+1) == 'u' && hex4(b, i+2) >= 0 {
		return i + 6
	}
	return invalid
}

func scanWord(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return invalid
}

func scanNumber(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else {
		i = scanDigits(b, i)
	}
	if at(b, i) == '.' {
		i = scanDigits(b, i+1)
	}
	if at(b, i)|0x20 == 'e' {
		if i++; at(b, i) == '+' || at(b, i) == '-' {
			i++
		}
		i = scanDigits(b, i)
	}
	return i
}

func scanDigits(b []byte, start int) int {
	i := start
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}
