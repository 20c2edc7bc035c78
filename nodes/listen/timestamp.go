package listen

import (
	"bytes"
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

// parseISO reads RFC 3339, and also with no zone or with no colon in it.
func (c *clock) parseISO(word []byte) (time.Time, bool) {
	if len(word) < len(time.DateTime) || word[4] != '-' || word[10] != 'T' {
		return time.Time{}, false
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
	if len(word) != len("Jan") {
		t, ok = c.parseISO(bytes.TrimSuffix(word, []byte(":")))
		return t, rest, ok
	}

	layout := "Jan _2 15:04:05"
	_, rest = cutWord(skipSpaces(rest))
	if word, rest = cutWord(rest); len(word) == len("2006") {
		layout = "Jan _2 2006 15:04:05"
		_, rest = cutWord(rest)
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
