package render

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

const date = "java.util.Date"

// block returns the first block of data that a class wrote.
func block(v *javaser.Value, class string) []byte {
	if written := v.Written(class); len(written) > 0 && written[0].Kind() == javaser.Block {
		return []byte(written[0].Text())
	}
	return nil
}

// javaTime reads an Instant or a Duration, whichever is asked for.
func javaTime(v *javaser.Value, which byte) (seconds, nanos int64, ok bool) {
	data := block(v, javaser.JavaTime)
	if len(data) != 13 || data[0] != which {
		return 0, 0, false
	}
	return int64(binary.BigEndian.Uint64(data[1:])), int64(binary.BigEndian.Uint32(data[9:])), true
}

// timeOf reads a Date or an Instant.
func timeOf(v *javaser.Value) (time.Time, bool) {
	if millis := block(v, date); len(millis) == 8 {
		return time.UnixMilli(int64(binary.BigEndian.Uint64(millis))).UTC(), true
	}
	seconds, nanos, ok := javaTime(v, javaser.TimeInstant)
	return time.Unix(seconds, nanos).UTC(), ok
}

// instantText follows Instant.toString, which gives fractions in threes of digits.
func instantText(at time.Time) string {
	text := at.Format("2006-01-02T15:04:05.000000000")
	for range 3 {
		text = strings.TrimSuffix(text, "000")
	}
	return strings.TrimSuffix(text, ".") + "Z"
}

// duration is a Duration as a sign, which is "-" or empty, and a magnitude.
type duration struct {
	sign    string
	seconds uint64
	nanos   int64
}

func durationOf(v *javaser.Value) (duration, bool) {
	switch seconds, nanos, ok := javaTime(v, javaser.TimeDuration); {
	case seconds >= 0:
		return duration{"", uint64(seconds), nanos}, ok
	case nanos == 0:
		return duration{"-", -uint64(seconds), 0}, ok
	default:
		return duration{"-", -uint64(seconds) - 1, 1e9 - nanos}, ok
	}
}

func (d duration) inSeconds() float64 {
	seconds := float64(d.seconds) + float64(d.nanos)/1e9
	if d.sign != "" {
		return -seconds
	}
	return seconds
}

// String follows Duration.toString, in which each part carries the sign.
func (d duration) String() string {
	sign, whole, nanos := d.sign, d.seconds, d.nanos
	text := "PT"
	if hours := whole / 3600; hours > 0 {
		text += fmt.Sprintf("%s%dH", sign, hours)
	}
	if minutes := whole / 60 % 60; minutes > 0 {
		text += fmt.Sprintf("%s%dM", sign, minutes)
	}
	if whole%60 > 0 || nanos > 0 || whole == 0 {
		text += sign + strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", whole%60, nanos), "0"), ".") + "S"
	}
	return text
}
