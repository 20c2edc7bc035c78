package avro

import (
	"errors"
	"strconv"
	"time"

	"github.com/twmb/avro"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// clock says how an integer stands for a time: as a count of ticks from 1970.
type clock struct {
	tick   time.Duration
	layout string
}

const (
	instantLayout   = time.RFC3339Nano
	localLayout     = "2006-01-02T15:04:05.999999999"
	timeOfDayLayout = "15:04:05.999999999"
	day             = 24 * time.Hour
	secondsInDay    = int64(day / time.Second)
)

var clocks = map[string]clock{
	"date":                   {day, time.DateOnly},
	"time-millis":            {time.Millisecond, timeOfDayLayout},
	"time-micros":            {time.Microsecond, timeOfDayLayout},
	"timestamp-millis":       {time.Millisecond, instantLayout},
	"timestamp-micros":       {time.Microsecond, instantLayout},
	"timestamp-nanos":        {time.Nanosecond, instantLayout},
	"local-timestamp-millis": {time.Millisecond, localLayout},
	"local-timestamp-micros": {time.Microsecond, localLayout},
	"local-timestamp-nanos":  {time.Nanosecond, localLayout},
}

// applyLogicalType leaves the plain type where it does not know the logical one.
func (n *node) applyLogicalType(s *avro.SchemaNode) {
	switch clock, isTime := clocks[s.LogicalType]; {
	case isTime && n.kind == intKind:
		n.kind, n.clock = timeKind, clock
	case s.LogicalType == "decimal" && n.kind == bytesKind && s.Precision <= transcode.MaxDigits:
		n.kind, n.scale, n.bound = decimalKind, s.Scale, transcode.PowerOfTen(s.Precision)
	case s.LogicalType == "uuid" && n.kind == bytesKind && n.size == 16:
		n.kind = uuidKind
	}
}

// appendJSON appends the time as a string, or as the count itself where the
// layout cannot spell it.
func (c clock) appendJSON(dst []byte, ticks int64) []byte {
	seconds, nanos := ticks*secondsInDay, int64(0)
	if c.tick != day {
		perSecond := int64(time.Second / c.tick)
		seconds, nanos = ticks/perSecond, ticks%perSecond*int64(c.tick)
	}
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+int64(time.Second)
	}
	if seconds < transcode.FirstSecond || seconds > transcode.LastSecond ||
		c.layout == timeOfDayLayout && (seconds < 0 || seconds >= secondsInDay) {
		return strconv.AppendInt(dst, ticks, 10)
	}
	return transcode.AppendTime(dst, time.Unix(seconds, nanos), c.layout)
}

// ticks is the reverse of appendJSON. It cuts off what is finer than a tick.
func (c clock) ticks(raw []byte, bits int, arena *event.Arena) (int64, error) {
	if transcode.IsNumber(raw) {
		return transcode.Int(raw, bits)
	}
	t, err := transcode.Time(raw, c.layout, arena)
	if err != nil {
		return 0, err
	}
	if c.layout == timeOfDayLayout {
		t = t.AddDate(1970, 0, 0)
	}
	switch {
	case c.tick == day:
		return t.Unix() / secondsInDay, nil
	case c.tick == time.Nanosecond && !time.Unix(0, t.UnixNano()).Equal(t):
		return 0, errors.New("nanoseconds span only the years 1678 to 2262")
	default:
		return t.Unix()*int64(time.Second/c.tick) + int64(t.Nanosecond())/int64(c.tick), nil
	}
}
