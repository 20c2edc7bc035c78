package event

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// Type is the run-time type of a Value.
type Type uint8

// The types of Value.
const (
	Nil Type = iota
	Bool
	Int
	Float
	String
	Time
	List
	Object
)

func (t Type) String() string {
	return [...]string{"nil", "bool", "int", "float", "string", "time", "list", "object"}[t]
}

// Value is a field or the result of an expression, unboxed. It borrows its
// bytes from the event or the arena that it came from.
type Value struct {
	Type Type
	bits int64
	// data is a string's text, the JSON of a list or object, or the spelling of
	// a number that was read from JSON. As a string it leaves Value at four words,
	// the most that the compiler keeps in registers.
	data string
}

// BoolValue makes a Value of b.
func BoolValue(b bool) Value {
	if b {
		return Value{Type: Bool, bits: 1}
	}
	return Value{Type: Bool}
}

// IntValue makes a Value of n.
func IntValue(n int64) Value { return Value{Type: Int, bits: n} }

// FloatValue makes a Value of f.
func FloatValue(f float64) Value { return Value{Type: Float, bits: int64(math.Float64bits(f))} }

// StringValue makes a Value of s.
func StringValue(s string) Value { return TextValue(BytesOf(s)) }

// TextValue makes a string Value that borrows text.
func TextValue(text []byte) Value { return Value{Type: String, data: Borrow(text)} }

// NanosValue makes a time Value of Unix nanoseconds.
func NanosValue(unixNano int64) Value { return Value{Type: Time, bits: unixNano} }

// TimeValue makes a Value of t. Outside the years 1678 to 2262, which Unix
// nanoseconds span, it is an RFC 3339 string.
func TimeValue(t time.Time) Value {
	if nanos := t.UnixNano(); time.Unix(0, nanos).Equal(t) {
		return NanosValue(nanos)
	}
	return StringValue(t.UTC().Format(time.RFC3339Nano))
}

// ValueOf reads a valid JSON value. An integer beyond int64 is a Float that
// keeps its digits.
func ValueOf(raw []byte, arena *Arena) Value {
	switch at(raw, 0) {
	case 0, 'n':
		return Value{}
	case '"':
		return TextValue(unquote(raw, arena))
	case '{':
		return Value{Type: Object, data: Borrow(raw)}
	case '[':
		return Value{Type: List, data: Borrow(raw)}
	case 't', 'f':
		return BoolValue(raw[0] == 't')
	}
	if n, ok := ParseInt(raw); ok {
		return Value{Int, n, Borrow(raw)}
	}
	// Out of range, ParseFloat still gives the nearest value: an infinity.
	f, _ := strconv.ParseFloat(Borrow(raw), 64)
	return Value{Float, int64(math.Float64bits(f)), Borrow(raw)}
}

// ParseInt reads a JSON value if it is spelt as an integer that fits an int64.
func ParseInt(raw []byte) (n int64, ok bool) {
	digits := raw
	if at(raw, 0) == '-' {
		digits = raw[1:]
	}
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	switch {
	case len(digits) > 18:
		n, err := strconv.ParseInt(Borrow(raw), 10, 64)
		return n, err == nil
	case len(digits) < len(raw):
		n = -n
	}
	return n, len(digits) > 0
}

// IsNil reports whether the value is missing or null.
func (v Value) IsNil() bool { return v.Type == Nil }

// IsNumber reports whether the value is an Int or a Float.
func (v Value) IsNumber() bool { return v.Type == Int || v.Type == Float }

// Bool reports whether the value is true.
func (v Value) Bool() bool { return v.Type == Bool && v.bits != 0 }

// Int is an Int's value, or a Time's Unix nanoseconds.
func (v Value) Int() int64 { return v.bits }

// Float is the value of a Float or an Int.
func (v Value) Float() float64 {
	if v.Type == Int {
		return float64(v.bits)
	}
	return math.Float64frombits(uint64(v.bits))
}

// Time is a Time's value, in UTC.
func (v Value) Time() time.Time { return time.Unix(0, v.bits).UTC() }

// Bytes is a String's text, or the JSON of a List or Object.
func (v Value) Bytes() []byte { return BytesOf(v.data) }

// AsFloat turns an Int into a Float with the same spelling.
func (v Value) AsFloat() Value {
	if v.Type == Int {
		v.Type, v.bits = Float, int64(math.Float64bits(float64(v.bits)))
	}
	return v
}

// AsTime turns an RFC 3339 string into a Time, and leaves anything else alone.
func (v Value) AsTime() Value {
	if v.Type == String {
		if t, err := time.Parse(time.RFC3339Nano, v.data); err == nil {
			return TimeValue(t)
		}
	}
	return v
}

// AppendJSON appends the value as JSON. A float always looks like one (5.0),
// and NaN and the infinities, which JSON lacks, become null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.Type == String:
		return AppendString(dst, v.Bytes())
	case v.data != "":
		return append(dst, v.data...)
	case v.Type == Time:
		return append(v.AppendText(append(dst, '"')), '"')
	case v.Type == Float:
		return AppendFloat(dst, v.Float())
	case v.Type == Nil:
		return append(dst, "null"...)
	default:
		return v.AppendText(dst)
	}
}

// AppendText appends the value as it reads inside longer text: a string
// without quotes, a time in RFC 3339, a list or object as compact JSON.
func (v Value) AppendText(dst []byte) []byte {
	switch {
	case v.Type == List || v.Type == Object:
		return AppendCompact(dst, v.Bytes())
	case v.Type == String || v.data != "":
		return append(dst, v.data...)
	case v.Type == Bool:
		return strconv.AppendBool(dst, v.bits != 0)
	case v.Type == Int:
		return strconv.AppendInt(dst, v.bits, 10)
	case v.Type == Float:
		return appendShortest(dst, v.Float())
	case v.Type == Time:
		return v.Time().AppendFormat(dst, time.RFC3339Nano)
	default:
		return dst
	}
}

// Text is AppendText with no copy for a String. It is nil only for Nil.
func (v Value) Text(arena *Arena) []byte {
	switch {
	case v.Type == Nil:
		return nil
	case v.Type == String && v.data != "":
		return v.Bytes()
	default:
		return v.AppendText(arena.Alloc(len(v.data) + 32))
	}
}

// JSON is AppendJSON into the arena, with no copy for a List or Object.
func (v Value) JSON(arena *Arena) []byte {
	if v.Type != String && v.data != "" {
		return v.Bytes()
	}
	return v.AppendJSON(arena.Alloc(len(v.data) + len(v.data)/4 + 40))
}

// AppendFloat appends f as a JSON number that is never spelt as an integer, or
// as null if JSON has no such number.
func AppendFloat(dst []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(dst, "null"...)
	}
	start := len(dst)
	if dst = appendShortest(dst, f); !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendShortest(dst []byte, f float64) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// InNearestYear gives a time that was written with no year the one that brings
// it closest to now.
func InNearestYear(t, now time.Time) time.Time {
	var nearest time.Time
	for year := now.Year() - 1; year <= now.Year()+1; year++ {
		candidate := t.AddDate(year-t.Year(), 0, 0)
		if nearest.IsZero() || candidate.Sub(now).Abs() < nearest.Sub(now).Abs() {
			nearest = candidate
		}
	}
	return nearest
}
