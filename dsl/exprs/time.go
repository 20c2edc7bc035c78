package exprs

import (
	"bytes"
	"fmt"
	"math"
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
}

func parseLayout(text string) (layout, error) {
	if named := namedLayouts[strings.ToLower(text)]; named != nil {
		return named, nil
	}
	// A Go layout is the reference time, so it changes when another is written in it.
	if strings.ContainsAny(text, "0123456789") && time.Unix(0, 0).UTC().Format(text) != text {
		return goLayout(text), nil
	}
	return nil, fmt.Errorf("`%s` is not a time layout: use rfc3339, unix, unix_ms, unix_us, unix_ns, epoch, or a Go layout such as 2006-01-02 15:04:05", text)
}

func parseZone(name string) (*time.Location, error) {
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(name, seconds), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone `%s`: use a name such as Europe/Paris, or an offset such as +02:00", name)
	}
	return zone, nil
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
	if err == nil && t.Year() == 0 {
		t = event.InNearestYear(t, now())
	}
	return t, err == nil
}

func (l goLayout) format(arena *event.Arena, t time.Time) event.Value {
	return event.TextValue(t.AppendFormat(arena.Alloc(len(l)+16), string(l)))
}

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
