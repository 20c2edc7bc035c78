package listen

import (
	"bytes"
	"slices"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// clock reads syslog timestamps.
type clock struct {
	zone *time.Location
	now  func() time.Time

	// A busy sender repeats each RFC 3164 timestamp many times.
	lastText []byte
	lastZone *time.Location
	lastTime time.Time
}

// parseISO reads RFC 3339, and also with no zone, with no colon in it, or with a space for the T.
func (c *clock) parseISO(word []byte) (time.Time, bool) {
	if len(word) < len(time.DateTime) || word[4] != '-' {
		return time.Time{}, false
	}
	if word[10] == ' ' {
		word = slices.Concat(word[:10], []byte("T"), word[11:])
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, event.Borrow(word), c.zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// cutLegacy reads the timestamp of a message that is not RFC 5424. Cisco's
// devices put a sequence number and a mark before it, and a colon after.
func (c *clock) cutLegacy(text []byte) (t time.Time, rest []byte, ok bool) {
	text = skipSpaces(text)
	if _, after, numbered := cutNumber(text, 10); numbered && bytes.HasPrefix(after, []byte(": ")) {
		text = after[2:]
	}
	if len(text) > 0 && (text[0] == '*' || text[0] == '.') {
		text = text[1:]
	}
	word, rest := cutWord(text)
	if len(word) == len(time.DateOnly) {
		clock, after := cutWord(rest)
		word, rest = text[:len(text)-len(rest)+len(clock)], after
	}
	if len(word) != len("Jan") {
		t, ok = c.parseISO(bytes.TrimSuffix(word, []byte(":")))
		return t, rest, ok
	}

	layout := "Jan _2 15:04:05"
	_, rest = cutWord(skipSpaces(rest))
	if word, rest = cutWord(rest); len(word) == len("2006") {
		layout = "Jan _2 2006 15:04:05"
		_, rest = cutWord(rest)
	} else if year, after := cutWord(rest); isYear(year) {
		layout, rest = "Jan _2 15:04:05 2006", after
	}
	stamp, zone := bytes.TrimRight(text[:len(text)-len(rest)], ": "), c.zone
	if next, after := cutWord(rest); string(next) == "UTC:" || string(next) == "GMT:" {
		zone, rest = time.UTC, after
	}
	if zone != c.lastZone || !bytes.Equal(stamp, c.lastText) {
		t, err := time.ParseInLocation(layout, event.Borrow(stamp), zone)
		if err != nil {
			return time.Time{}, nil, false
		}
		if t.Year() == 0 {
			t = event.InNearestYear(t, c.now())
		}
		c.lastText, c.lastZone, c.lastTime = append(c.lastText[:0], stamp...), zone, t
	}
	return c.lastTime, rest, true
}

func isYear(word []byte) bool {
	year, rest, _ := cutNumber(word, 4)
	return len(rest) == 0 && year >= 1970 && year < 2100
}
