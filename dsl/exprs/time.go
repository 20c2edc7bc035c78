package exprs

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/dataflow/dataflow/engine/event"
)

// layout reads and writes times in one spelling.
type layout interface {
	parse(text []byte, zone *time.Location, now func() time.Time) (time.Time, bool)
	format(arena *event.Arena, t time.Time) event.Value
}

var namedLayouts = map[string]layout{
	"unix": epochLayout(time.Second), "unix_ms": epochLayout(time.Millisecond),
	"unix_us": epochLayout(time.Microsecond), "unix_ns": epochLayout(time.Nanosecond), "epoch": epochLayout(0),
	"rfc3339": goLayout(time.RFC3339Nano), "rfc1123": goLayout(time.RFC1123),
	"clf": goLayout("02/Jan/2006:15:04:05 -0700"), "syslog": goLayout(time.Stamp),
	"rfc2822": anyLayout{time.RFC1123Z, "Mon, 2 Jan 2006 15:04:05 -0700", "Mon, 2 Jan 2006 15:04:05 MST", "2 Jan 2006 15:04:05 -0700"},
	"iso8601": iso8601(),
}

var (
	javaLetters = regexp.MustCompile(`yy|uuuu|dd|HH|mm`)
	strftime    = regexp.MustCompile(`%[A-Za-z]`)
)

func parseLayout(text string) (layout, error) {
	if named := namedLayouts[strings.ToLower(text)]; named != nil {
		return named, nil
	}
	// A Go layout is the reference time, so it changes when another is written in it.
	if !javaLetters.MatchString(text) && strings.ContainsAny(text, "0123456789") && time.Unix(0, 0).UTC().Format(text) != text {
		return goLayout(text), nil
	}
	java, err := compileJavaLayout(text)
	switch {
	case err == nil && !strftime.MatchString(text):
		return java, nil
	case err != nil && javaLetters.MatchString(text):
		return nil, fmt.Errorf("`%s` is not a time layout: %w", text, err)
	}
	return nil, fmt.Errorf("`%s` is not a time layout: use %s, a Java pattern such as yyyy-MM-dd HH:mm:ss, or a Go layout such as 2006-01-02 15:04:05",
		text, strings.Join(slices.Sorted(maps.Keys(namedLayouts)), ", "))
}

// bindTime prepares the layout and zone that both time functions take.
func bindTime(c *compilation, args []ast.Node, f func(*event.Arena, event.Value, layout, *time.Location) (event.Value, error)) call {
	layoutOf, zoneOf := prepared(c, args, 1, parseLayout), prepared(c, args, 2, parseZone)
	return nilToNil(func(arena *event.Arena, value, layoutName, zoneName event.Value) (event.Value, error) {
		layout, err := layoutOf(layoutName)
		if err != nil {
			return event.Value{}, err
		}
		zone, err := zoneOf(zoneName)
		if err != nil {
			return event.Value{}, err
		}
		return f(arena, value, layout, zone)
	})
}

func bindParseTime(c *compilation, args []ast.Node) call {
	now := c.Now
	return bindTime(c, args, func(arena *event.Arena, value event.Value, layout layout, zone *time.Location) (event.Value, error) {
		if value.Type == event.Time {
			return value, nil
		}
		return parsedTime(layout.parse(bytes.TrimSpace(value.Text(arena)), zone, now)), nil
	})
}

// ParseEpoch reads a Unix time whose unit goes by its magnitude. On failure it is nil.
func ParseEpoch(text []byte) event.Value { return parsedTime(epochLayout(0).parse(text, nil, nil)) }

func parsedTime(t time.Time, ok bool) event.Value {
	if ok {
		if value := event.TimeValue(t); value.Type == event.Time {
			return value
		}
	}
	return event.Value{}
}

func bindFormatTime(c *compilation, args []ast.Node) call {
	return bindTime(c, args, func(arena *event.Arena, value event.Value, layout layout, zone *time.Location) (event.Value, error) {
		if value = value.AsTime(); value.Type != event.Time {
			return event.Value{}, fmt.Errorf("format_time takes a time, not %s", value.Type)
		}
		return layout.format(arena, value.Time().In(zone)), nil
	})
}

type goLayout string

func (l goLayout) parse(text []byte, zone *time.Location, now func() time.Time) (time.Time, bool) {
	t, err := time.ParseInLocation(string(l), event.Borrow(text), zone)
	if err != nil {
		return t, false
	}
	// Go takes an abbreviation that zone does not have for UTC.
	if name, offset := t.Zone(); offset == 0 && name != "" && t.Location() != zone {
		seconds, known := abbreviatedOffset(name, zone)
		if !known {
			return t, false
		}
		t = t.Add(-time.Duration(seconds) * time.Second)
	}
	if t.Year() <= 1 && !strings.Contains(string(l), "06") {
		t = event.InNearestYear(t, now())
	}
	return t, true
}

func (l goLayout) format(arena *event.Arena, t time.Time) event.Value {
	return event.TextValue(t.AppendFormat(arena.Alloc(len(l)+16), string(l)))
}

// anyLayout reads each of several layouts, and writes the first.
type anyLayout []goLayout

func iso8601() (l anyLayout) {
	for _, local := range []goLayout{"2006-01-02T15:04:05.999999999", "2006-01-02 15:04:05", "20060102T150405", "2006-01-02T15:04"} {
		l = append(l, local+"Z07:00", local, local+"Z0700", local+"Z07")
	}
	return append(l, time.DateOnly)
}

func (l anyLayout) parse(text []byte, zone *time.Location, now func() time.Time) (t time.Time, ok bool) {
	for i := 0; i < len(l) && !ok; i++ {
		t, ok = l[i].parse(text, zone, now)
	}
	return t, ok
}

func (l anyLayout) format(arena *event.Arena, t time.Time) event.Value { return l[0].format(arena, t) }

// epochLayout counts units since 1970. With no unit it goes by magnitude.
type epochLayout time.Duration

func (l epochLayout) parse(text []byte, _ *time.Location, _ func() time.Time) (time.Time, bool) {
	if bytes.ContainsAny(text, "eE") {
		f, err := strconv.ParseFloat(event.Borrow(text), 64)
		if err != nil || math.Abs(f) > math.MaxInt64 {
			return time.Time{}, false
		}
		text = strconv.AppendFloat(nil, f, 'f', -1, 64)
	}
	// The fraction is read as digits, since a float64 would round the nanoseconds.
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	count, ok := event.ParseInt(whole)
	unit := int64(l)
	if unit == 0 {
		// Seconds reach the year 5138 before they could be taken for milliseconds.
		unit = int64(time.Second)
		for limit := int64(1e11); unit > 1 && (count >= limit || count <= -limit); limit *= 1000 {
			unit /= 1000
		}
	}
	var nanos int64
	for place, i := unit/10, 0; i < len(fraction); place, i = place/10, i+1 {
		ok = ok && fraction[i]-'0' <= 9
		nanos += int64(fraction[i]-'0') * place
	}
	if bytes.HasPrefix(whole, []byte("-")) {
		nanos = -nanos
	}
	perSecond := int64(time.Second) / unit
	return time.Unix(count/perSecond, count%perSecond*unit+nanos), ok
}

func (l epochLayout) format(_ *event.Arena, t time.Time) event.Value {
	if l == 0 {
		return event.IntValue(t.Unix())
	}
	return event.IntValue(t.UnixNano() / int64(l))
}
