package lineproto

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/dataflow/dataflow/engine/event"
)

// The functions here take a line that Scan has accepted.

// SplitTime cuts a line's timestamp off, with the space before it.
func SplitTime(line []byte) (point []byte, hadTime bool) {
	i := len(line) - 1
	for line[i]-'0' <= 9 || line[i] == '-' {
		i--
	}
	if line[i] != ' ' {
		return line, false
	}
	return bytes.TrimRight(line[:i], " "), true
}

// fields yields each field's key as written, and where its value starts and ends.
func fields(line []byte) iter.Seq2[[]byte, [2]int] {
	return func(yield func([]byte, [2]int) bool) {
		i := nameEnd(line, 0, endsMeasurement)
		for line[i] == ',' {
			i = nameEnd(line, i+1, endsMeasurement)
		}
		for i = skipSpaces(line, i); ; i++ {
			equals := nameEnd(line, i, endsKey)
			end, _ := valueEnd(line, equals+1)
			if !yield(line[i:equals], [2]int{equals + 1, end}) || at(line, end) != ',' {
				return
			}
			i = end
		}
	}
}

// AppendJSON appends a line as {measurement, tags, fields}. A float is always
// spelt as one (5.0), and an integer never is.
func AppendJSON(dst, line []byte) []byte {
	i := nameEnd(line, 0, endsMeasurement)
	dst = appendUnescaped(append(dst, `{"measurement":`...), line[:i], ", ")
	dst = append(dst, `,"tags":{`...)
	for line[i] == ',' {
		equals := nameEnd(line, i+1, endsKey)
		dst = append(appendUnescaped(event.AppendComma(dst), line[i+1:equals], keyEscapes), ':')
		i = nameEnd(line, equals+1, endsKey)
		dst = appendUnescaped(dst, line[equals+1:i], keyEscapes)
	}
	dst = append(dst, `},"fields":{`...)
	for key, value := range fields(line) {
		dst = append(appendUnescaped(event.AppendComma(dst), key, keyEscapes), ':')
		dst = appendValueAsJSON(dst, line[value[0]:value[1]])
	}
	return append(dst, "}}"...)
}

// AppendUnsigned appends the names of a line's unsigned fields, as a JSON list.
func AppendUnsigned(dst, line []byte) []byte {
	dst = append(dst, '[')
	for key, value := range fields(line) {
		if line[value[1]-1] == 'u' {
			dst = appendUnescaped(event.AppendComma(dst), key, keyEscapes)
		}
	}
	return append(dst, ']')
}

// AppendConverted appends a line with its integers written as asked.
func AppendConverted(dst, line []byte, integers Integers) []byte {
	copied := 0
	if integers != Keep {
		for _, value := range fields(line) {
			if last := value[1] - 1; line[last] == 'i' || line[last] == 'u' {
				dst, copied = append(append(dst, line[copied:last]...), integers.suffix(false)...), last+1
			}
		}
	}
	return append(dst, line[copied:]...)
}

const keyEscapes = ",= "

// appendUnescaped appends text as a JSON string. A backslash before anything but
// one of escapes stands for itself.
func appendUnescaped(dst, text []byte, escapes string) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return event.AppendString(dst, text)
	}
	plain := make([]byte, 0, 128)
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && bytes.IndexByte(event.BytesOf(escapes), at(text, i+1)) >= 0 {
			i++
		}
		plain = append(plain, text[i])
	}
	return event.AppendString(dst, plain)
}

func appendValueAsJSON(dst, value []byte) []byte {
	last := len(value) - 1
	switch {
	case value[0] == '"':
		return appendUnescaped(dst, value[1:last], `"\`)
	case value[0]|0x20 == 't' || value[0]|0x20 == 'f':
		return strconv.AppendBool(dst, value[0]|0x20 == 't')
	case value[last] == 'i':
		n, _ := event.ParseInt(value[:last])
		return strconv.AppendInt(dst, n, 10)
	case value[last] == 'u':
		n, _ := strconv.ParseUint(event.Borrow(value[:last]), 10, 64)
		return strconv.AppendUint(dst, n, 10)
	}
	// JSON has no 01, .5 or 5., so such floats are spelt afresh.
	first := skipMinus(value, 0)
	whole := digitsEnd(value, first)
	switch {
	case whole == first, value[first] == '0' && whole > first+1, at(value, whole) == '.' && digitsEnd(value, whole+1) == whole+1:
		f, _ := strconv.ParseFloat(event.Borrow(value), 64)
		return event.AppendFloat(dst, f)
	case whole == len(value):
		return append(append(dst, value...), ".0"...)
	default:
		return append(dst, value...)
	}
}
