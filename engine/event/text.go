package event

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// spellings holds each byte as a JSON string spells it, with the length in the top byte.
var spellings = func() (table [256]uint64) {
	for c := range table {
		spelt := []byte{byte(c)}
		if short := strings.IndexByte("\"\\\b\f\n\r\t", byte(c)); short >= 0 {
			spelt = []byte{'\\', `"\bfnrt`[short]}
		} else if c < ' ' {
			spelt = fmt.Appendf(nil, `\u%04x`, c)
		}
		word := [8]byte{7: byte(len(spelt))}
		copy(word[:], spelt)
		table[c] = binary.LittleEndian.Uint64(word[:])
	}
	return table
}()

// AppendString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	if isPlain(text) {
		return append(append(dst, text...), '"')
	}
	var spelt spelling
	for part := range slices.Chunk(ValidUTF8(text), partBytes) {
		if isPlain(part) {
			dst = append(dst, part...)
			continue
		}
		dst = append(dst, spelt[:spell(&spelt, part)]...)
	}
	return append(dst, '"')
}

// partBytes of text, at six bytes each, fit in a spelling, which any uint8 can index a word of.
const partBytes = 40

type spelling [math.MaxUint8 + 8]byte

// spell has no branch, since the places of escapes cannot be predicted.
func spell(into *spelling, part []byte) (n uint8) {
	for _, c := range part {
		word := spellings[c]
		binary.LittleEndian.PutUint64(into[n:], word)
		n += uint8(word >> 56)
	}
	return n
}

// isPlain reports whether text is ASCII that JSON does not escape.
func isPlain(text []byte) bool {
	var last uint64
	switch n := len(text); {
	case n >= 8:
		for rest := text; len(rest) > 8; rest = rest[8:] {
			if word := binary.LittleEndian.Uint64(rest); specials(word)|word&highBits != 0 {
				return false
			}
		}
		last = binary.LittleEndian.Uint64(text[n-8:])
	case n >= 4:
		last = uint64(binary.LittleEndian.Uint32(text))<<32 | uint64(binary.LittleEndian.Uint32(text[n-4:]))
	case n > 0:
		last = uint64(text[0])*0x010101010101<<16 | uint64(text[n/2])<<8 | uint64(text[n-1])
	default:
		return true
	}
	return specials(last)|last&highBits == 0
}

// ValidUTF8 returns text, or a copy in which invalid UTF-8 has become U+FFFD.
func ValidUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return []byte(string(bytes.Runes(text)))
}

// AppendKey appends `"name":`.
func AppendKey(dst []byte, name string) []byte { return append(AppendString(dst, BytesOf(name)), ':') }

// AppendComma separates a member or element from the one before it, if the
// object or list that is open at the end of dst has one.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// AppendUnquoted appends the text of a valid JSON string.
func AppendUnquoted(dst, quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1]
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return append(dst, rest...)
		}
		dst, rest = append(dst, rest[:i]...), rest[i:]
		if rest[1] != 'u' {
			dst, rest = append(dst, unescapes[rest[1]]), rest[2:]
			continue
		}
		r := hex4(rest, 2)
		rest = rest[6:]
		if utf16.IsSurrogate(r) && at(rest, 0) == '\\' && at(rest, 1) == 'u' {
			if pair := utf16.DecodeRune(r, hex4(rest, 2)); pair != utf8.RuneError {
				r, rest = pair, rest[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// unquote is AppendUnquoted with no copy where there is no escape.
func unquote(quoted []byte, arena *Arena) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return AppendUnquoted(arena.Alloc(len(quoted)), quoted)
}

// hex4 reads four hex digits, or returns -1.
func hex4(b []byte, i int) rune {
	var r rune
	for end := i + 4; i < end; i++ {
		switch c := at(b, i); {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// AppendCompact appends valid JSON without the white space between its tokens.
func AppendCompact(dst, raw []byte) []byte {
	kept := 0
	for i := 0; i < len(raw); {
		switch c := raw[i]; {
		case c == '"':
			i, _ = scanString(raw, i)
		case isSpace(c):
			dst = append(dst, raw[kept:i]...)
			i = skipSpace(raw, i)
			kept = i
		default:
			i++
		}
	}
	return append(dst, raw[kept:]...)
}

// TrimJSON cuts a byte order mark and the white space around a JSON text.
func TrimJSON(b []byte) []byte {
	if at(b, 0) == 0xEF {
		b = bytes.TrimPrefix(b, []byte("\ufeff"))
	}
	b = b[skipSpace(b, 0):]
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}
