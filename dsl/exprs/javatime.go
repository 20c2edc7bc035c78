package exprs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// javaLayout is a Java date pattern. It follows SimpleDateFormat, and takes from
// DateTimeFormatter the letters u, x and VV, and S as a fraction of a second.
type javaLayout []javaPart

// javaPart is a run of one pattern letter, or else literal text.
type javaPart struct {
	letter  byte
	count   int
	literal string
}

// javaWidths holds the letters, and how many times each may repeat.
var javaWidths = map[byte]int{
	'y': 9, 'u': 9, 'M': 9, 'L': 9, 'd': 9, 'D': 9, 'E': 9, 'a': 9, 'H': 9, 'k': 9, 'K': 9, 'h': 9,
	'm': 9, 's': 9, 'S': 9, 'z': 3, 'Z': 5, 'X': 3, 'x': 3, 'V': 2,
}

func compileJavaLayout(pattern string) (l javaLayout, _ error) {
	quoted, fields := false, 0
	for rest := pattern; rest != ""; {
		c, length := rest[0], 1
		switch {
		case strings.HasPrefix(rest, "''"):
			l, length = l.withLiteral("'"), 2
		case c == '\'':
			quoted = !quoted
		case quoted || !isLetter(c):
			l = l.withLiteral(rest[:1])
		default:
			length = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if c == 'Y' {
				return nil, errors.New("`Y` is the year that a week belongs to, and `yyyy` is the calendar's")
			}
			// A lone u means a weekday to one Java class and a year to the other.
			if length > javaWidths[c] || rest[:length] == "u" {
				return nil, fmt.Errorf("`%s` is not a pattern letter here, so quote it if it is text", rest[:length])
			}
			l, fields = append(l, javaPart{letter: c, count: length}), fields+1
		}
		rest = rest[length:]
	}
	if quoted {
		return nil, errors.New("a quote is never closed")
	}
	if fields == 0 {
		return nil, errors.New("it has no pattern letter")
	}
	return l, nil
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func (l javaLayout) withLiteral(text string) javaLayout {
	if len(l) == 0 || l[len(l)-1].letter != 0 {
		l = append(l, javaPart{})
	}
	l[len(l)-1].literal += text
	return l
}

func (p javaPart) isMonthName() bool { return (p.letter == 'M' || p.letter == 'L') && p.count >= 3 }

func (p javaPart) isNumber() bool {
	return strings.IndexByte("yuMLdDHkKhmsS", p.letter) >= 0 && !p.isMonthName()
}

func (l javaLayout) format(arena *event.Arena, t time.Time) event.Value {
	text := arena.Alloc(64)
	for _, part := range l {
		if part.isNumber() {
			text = appendPadded(text, part.numberAt(t), part.count)
		} else {
			text = part.appendText(text, t)
		}
	}
	return event.TextValue(text)
}

func appendPadded(dst []byte, n, width int) []byte {
	var room [20]byte
	digits := strconv.AppendInt(room[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

var powersOfTen = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

func (p javaPart) numberAt(t time.Time) int {
	switch p.letter {
	case 'y', 'u':
		if p.count == 2 {
			return t.Year() % 100
		}
		return t.Year()
	case 'M', 'L':
		return int(t.Month())
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	default:
		return t.Nanosecond() / powersOfTen[9-p.count]
	}
}

// javaTexts holds the Go layout of each letter that is not a number, by its
// count from 1. The last serves for any greater count.
var javaTexts = map[byte][]string{
	'M': {2: "Jan", "January"}, 'L': {2: "Jan", "January"}, 'E': {"Mon", "Mon", "Mon", "Monday"}, 'a': {"PM"}, 'z': {"MST"},
	'Z': {"-0700", "-0700", "-0700", "-0700", "Z07:00"}, 'X': {"Z07", "Z0700", "Z07:00"}, 'x': {"-07", "-0700", "-07:00"},
}

func (p javaPart) appendText(dst []byte, t time.Time) []byte {
	switch p.letter {
	case 0:
		return append(dst, p.literal...)
	case 'V':
		return append(dst, t.Location().String()...)
	}
	layouts, count := javaTexts[p.letter], p.count
	// An offset in hours alone would name another moment.
	if _, offset := t.Zone(); p.letter|0x20 == 'x' && offset%3600 != 0 {
		count = max(count, 2)
	}
	return t.AppendFormat(dst, layouts[min(count, len(layouts))-1])
}
