// Package lineproto validates, converts and writes InfluxDB line protocol.
//
// Most points pass through a pipeline unchanged, so Scan only validates: it
// unescapes nothing, parses no field and does not allocate.
package lineproto

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// Line is what Scan learns about a point.
type Line struct {
	// Bytes is the point with no white space around it.
	Bytes []byte
	// Time is in Unix nanoseconds, if HasTime.
	Time        int64
	HasTime     bool
	HasUnsigned bool
}

// maxTime is the latest time that InfluxDB stores, and -maxTime the earliest.
const maxTime = math.MaxInt64 - 1

// SkipBlank cuts white space and comment lines from the start of text.
func SkipBlank(text []byte) []byte {
	for len(text) > 0 {
		switch text[0] {
		case ' ', '\t', '\r', '\n', 0:
			text = text[1:]
		case '#':
			_, text, _ = bytes.Cut(text, []byte("\n"))
		default:
			return text
		}
	}
	return nil
}

// Scan validates the point at the start of text, which SkipBlank has returned,
// and whose timestamp counts in unit. After an error, line.Bytes is the bad line.
func Scan(text []byte, unit time.Duration) (line Line, rest []byte, err error) {
	i, problem := line.scan(text, unit)
	if problem == "" {
		return line, text[i:], nil
	}
	end := len(text)
	if n := bytes.IndexByte(text[i:], '\n'); n >= 0 {
		end = i + n
	}
	return Line{Bytes: bytes.TrimSuffix(text[:end], []byte("\r"))}, text[end:], fmt.Errorf("invalid line protocol at byte %d: %s", i+1, problem)
}

// scan returns where the line ends, or where its problem is.
func (l *Line) scan(b []byte, unit time.Duration) (i int, problem string) {
	if i = nameEnd(b, 0, endsMeasurement); i == 0 {
		return i, "the measurement is missing"
	}
	for at(b, i) == ',' {
		equals := nameEnd(b, i+1, endsKey)
		if equals == i+1 || at(b, equals) != '=' {
			return i + 1, "a tag must read key=value"
		}
		if i = nameEnd(b, equals+1, endsKey); i == equals+1 {
			return i, "a tag's value is empty"
		}
	}
	if at(b, i) == '=' {
		return i, `a "=" in a tag's value needs a backslash before it`
	}
	for i = skipSpaces(b, i); ; i++ {
		equals := nameEnd(b, i, endsKey)
		if equals == i || at(b, equals) != '=' {
			return i, "expected a field, as key=value"
		}
		if i, problem = valueEnd(b, equals+1); problem != "" {
			return equals + 1, problem
		}
		l.HasUnsigned = l.HasUnsigned || b[i-1] == 'u'
		if at(b, i) != ',' {
			break
		}
	}
	end := i
	if i = skipSpaces(b, i); !endsLine(b, i) {
		first := skipMinus(b, i)
		var stamp uint64
		if stamp, end = readDigits(b, first); end == first || !endsLine(b, skipSpaces(b, end)) {
			return i, "only a timestamp, as an integer, may follow the fields"
		}
		overflow, nanos := bits.Mul64(stamp, uint64(unit))
		if overflow > 0 || nanos > maxTime {
			return i, "the timestamp is outside the years 1677 to 2262: is `precision` right?"
		}
		if l.Time, l.HasTime = int64(nanos), true; first > i {
			l.Time = -l.Time
		}
	}
	l.Bytes = b[:end]
	return end, ""
}

// The classes of byte that end a name, unless a backslash comes before them.
const (
	endsMeasurement = 1 << iota
	endsKey
	endsValue
)

const endsAll = endsMeasurement | endsKey | endsValue

var classes = [256]uint8{',': endsAll, ' ': endsAll, '\n': endsAll, '\r': endsAll, '=': endsKey}

// at reads the end of the text as a line break.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return '\n'
}

func endsLine(b []byte, i int) bool { return at(b, i) == '\n' || b[i] == '\r' && at(b, i+1) == '\n' }

func nameEnd(b []byte, i int, class uint8) int {
	for ; uint(i) < uint(len(b)); i++ {
		if c := b[i]; classes[c]&class != 0 && (c < ' ' || i == 0 || b[i-1] != '\\') {
			break
		}
	}
	return i
}

func skipSpaces(b []byte, i int) int {
	for at(b, i) == ' ' {
		i++
	}
	return i
}

func skipMinus(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	return i
}

func digitsEnd(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	return i
}

// readDigits gives some number above maxTime for any that is.
func readDigits(b []byte, i int) (n uint64, end int) {
	for ; uint(i) < uint(len(b)) && b[i]-'0' <= 9; i++ {
		if n > maxTime/10 {
			return math.MaxUint64, digitsEnd(b, i)
		}
		n = n*10 + uint64(b[i]-'0')
	}
	return n, i
}

func valueEnd(b []byte, start int) (end int, problem string) {
	switch at(b, start) {
	case '"':
		// A quote with more text after it most likely opens a string on a later line.
		if end = stringEnd(b, start); end > len(b) || classes[at(b, end)]&endsValue == 0 {
			return end, "a string is not closed, or has a bare quote in it"
		}
		return end, ""
	case 't', 'T', 'f', 'F':
		end = nameEnd(b, start, endsValue)
		switch string(b[start:end]) {
		case "t", "T", "true", "True", "TRUE", "f", "F", "false", "False", "FALSE":
			return end, ""
		}
	default:
		var valid bool
		if end, valid = numberEnd(b, start); valid && classes[at(b, end)]&endsValue != 0 {
			return end, ""
		}
	}
	return end, "a field's value must be a 64-bit number, a bool or a string in double quotes"
}

func stringEnd(b []byte, i int) int {
	for i++; i < len(b) && b[i] != '"'; i++ {
		if b[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// A number with no exponent and no more digits than this is in range, whatever its type.
const safeDigits = 18

func numberEnd(b []byte, start int) (end int, valid bool) {
	first := skipMinus(b, start)
	end = digitsEnd(b, first)
	digits := end - first
	safe := digits > 0 && digits <= safeDigits
	var err error
	switch at(b, end) {
	case 'i':
		if !safe {
			_, err = strconv.ParseInt(event.Borrow(b[start:end]), 10, 64)
		}
		return end + 1, err == nil
	case 'u':
		_, err = strconv.ParseUint(event.Borrow(b[start:end]), 10, 64)
		return end + 1, err == nil
	case '.':
		end = digitsEnd(b, end+1)
	}
	if at(b, end)|0x20 == 'e' {
		if end++; at(b, end) == '+' || at(b, end) == '-' {
			end++
		}
		end, safe = digitsEnd(b, end), false
	}
	if !safe {
		_, err = strconv.ParseFloat(event.Borrow(b[start:end]), 64)
	}
	return end, err == nil
}
