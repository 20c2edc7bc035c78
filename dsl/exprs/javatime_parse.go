package exprs

import (
	"strings"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// javaReader collects the fields of a time as it moves through the text.
type javaReader struct {
	rest string

	year, month, day, yearDay, hour, minute, second, nanos int
	hasYear, hasDate, hasYearDay, halfDay, afternoon       bool

	zone      *time.Location
	offset    int
	hasOffset bool
}

// parse ignores text after the pattern's end, as SimpleDateFormat does. Unlike
// it, it refuses a field that is out of range.
func (l javaLayout) parse(text []byte, zone *time.Location, now func() time.Time) (time.Time, bool) {
	r := javaReader{rest: event.Borrow(text), month: 1, day: 1, zone: zone}
	for i, part := range l {
		var ok bool
		if part.letter == 0 {
			r.rest, ok = strings.CutPrefix(r.rest, part.literal)
		} else if r.rest = strings.TrimLeft(r.rest, " \t"); part.isNumber() {
			ok = r.number(part, i+1 < len(l) && l[i+1].isNumber(), now)
		} else {
			ok = r.word(part)
		}
		if !ok {
			return time.Time{}, false
		}
	}
	return r.time(now)
}

// number takes all the digits that there are, unless another number abuts it.
func (r *javaReader) number(part javaPart, abutted bool, now func() time.Time) bool {
	length := countDigits(r.rest)
	if abutted && length > part.count {
		length = part.count
	}
	if length == 0 || length > 9 && part.letter != 'S' {
		return false
	}
	n := digitsValue(r.rest[:min(length, 9)])
	r.rest = r.rest[length:]
	switch part.letter {
	case 'y', 'u':
		if r.year, r.hasYear = n, true; part.count <= 2 && length == 2 {
			// Java's century runs from 80 years ago.
			first := now().Year() - 80
			r.year = first + (n+100-first%100)%100
		}
	case 'M', 'L':
		r.month, r.hasDate = n, true
	case 'd':
		r.day, r.hasDate = n, true
	case 'D':
		r.yearDay, r.hasYearDay, r.hasDate = n, true, true
	case 'H':
		r.hour = n
		return n < 24
	case 'k':
		r.hour = n % 24
		return n <= 24
	case 'K', 'h':
		// Patterns often say hh where they mean HH, and Java reads 13 to 23 as written.
		r.hour, r.halfDay = n, n <= 12
		return n < 24
	case 'm':
		r.minute = n
		return n < 60
	case 's':
		r.second = n
		return n <= 60
	case 'S':
		r.nanos = n * powersOfTen[9-min(length, 9)]
	}
	return true
}

func countDigits(text string) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

func digitsValue(digits string) (n int) {
	for _, c := range []byte(digits) {
		n = n*10 + int(c-'0')
	}
	return n
}

func (r *javaReader) word(part javaPart) bool {
	switch part.letter {
	case 'M', 'L':
		r.month, r.hasDate = 1+r.name(12, func(i int) string { return time.Month(i + 1).String() }), true
		return r.month > 0
	case 'E':
		return r.name(7, func(i int) string { return time.Weekday(i).String() }) >= 0
	case 'a':
		r.afternoon = r.skip("PM")
		return r.afternoon || r.skip("AM")
	default:
		return r.readZone()
	}
}

// name reads one of some English names, in full or as three letters, or returns -1.
func (r *javaReader) name(count int, nameOf func(int) string) int {
	for i := range count {
		if name := nameOf(i); r.skip(name) || r.skip(name[:3]) {
			return i
		}
	}
	return -1
}

func (r *javaReader) skip(word string) bool {
	found := len(r.rest) >= len(word) && strings.EqualFold(r.rest[:len(word)], word)
	if found {
		r.rest = r.rest[len(word):]
	}
	return found
}

// readZone takes any spelling for any zone letter: an offset, an abbreviation, or a region.
func (r *javaReader) readZone() bool {
	end := 0
	for region := false; end < len(r.rest); end++ {
		c := r.rest[end]
		if region = region || c == '/'; !isLetter(c) && (!region || strings.IndexByte("/_-+0123456789", c) < 0) {
			break
		}
	}
	name := r.rest[:end]
	r.rest = r.rest[end:]
	if strings.Contains(name, "/") {
		r.zone = regionNamed(name)
		return r.zone != nil
	}
	r.hasOffset = true
	signed := strings.HasPrefix(r.rest, "+") || strings.HasPrefix(r.rest, "-")
	if signed && (name == "" || name == "GMT" || name == "UTC") {
		return r.readOffset()
	}
	var known bool
	r.offset, known = abbreviatedOffset(name, r.zone)
	return known
}

// readOffset reads a sign and h, hh, hhmm, h:mm or hh:mm.
func (r *javaReader) readOffset() bool {
	sign, rest := r.rest[0], r.rest[1:]
	length := countDigits(rest)
	hours, minutes := rest[:min(length, 2)], rest[min(length, 2):length]
	if rest = rest[length:]; length <= 2 && strings.HasPrefix(rest, ":") && countDigits(rest[1:]) == 2 {
		minutes, rest = rest[1:3], rest[3:]
	}
	if r.rest, r.offset = rest, digitsValue(hours)*3600+digitsValue(minutes)*60; sign == '-' {
		r.offset = -r.offset
	}
	return hours != "" && digitsValue(hours) < 24 && (minutes == "" || len(minutes) == 2 && digitsValue(minutes) < 60)
}

func (r *javaReader) time(now func() time.Time) (time.Time, bool) {
	if r.halfDay {
		if r.hour %= 12; r.afternoon {
			r.hour += 12
		}
	}
	if !r.hasYear {
		r.year = 1970
	}
	if !r.hasYear && r.hasDate {
		r.year = event.InNearestYear(time.Date(0, time.Month(r.month), max(r.day, r.yearDay), 0, 0, 0, 0, time.UTC), now()).Year()
	}
	if r.hasYearDay {
		r.month, r.day = 1, r.yearDay
	}
	date := time.Date(r.year, time.Month(r.month), r.day, 0, 0, 0, 0, time.UTC)
	if date.Year() != r.year || !r.hasYearDay && (int(date.Month()) != r.month || date.Day() != r.day) {
		return time.Time{}, false
	}
	if r.hasOffset {
		r.zone = time.UTC
	}
	return time.Date(r.year, date.Month(), date.Day(), r.hour, r.minute, r.second-r.offset, r.nanos, r.zone), true
}
