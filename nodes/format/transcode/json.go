package transcode

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// AppendFloat32 is event.AppendFloat with the digits of a 32-bit float, so that
// 0.1 does not become 0.10000000149011612.
func AppendFloat32(dst []byte, f float32) []byte {
	if math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) {
		return append(dst, "null"...)
	}
	if abs := math.Abs(float64(f)); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(dst, float64(f), 'e', -1, 32)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, float64(f), 'f', -1, 32); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendBase64 appends binary data as a JSON string.
func AppendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

// The span of RFC 3339, the years 0 to 9999, in Unix seconds.
const (
	FirstSecond = -62167219200
	LastSecond  = 253402300799
)

// AppendTime appends a time in UTC as a JSON string.
func AppendTime(dst []byte, t time.Time, layout string) []byte {
	return append(t.UTC().AppendFormat(append(dst, '"'), layout), '"')
}

// Mismatch is the error for a JSON value of the wrong type. It leaves the value
// out, since that may be a secret.
func Mismatch(want string, raw []byte) error {
	return fmt.Errorf("the schema wants %s, but the value is of type %s", want, event.ValueOf(raw, nil).Type)
}

// Text reads a JSON string.
func Text(raw []byte, arena *event.Arena) ([]byte, error) {
	if raw[0] != '"' {
		return nil, Mismatch("a string", raw)
	}
	return event.ValueOf(raw, arena).Bytes(), nil
}

// Bool reads a JSON bool as 0 or 1.
func Bool(raw []byte) (byte, error) {
	switch raw[0] {
	case 't':
		return 1, nil
	case 'f':
		return 0, nil
	}
	return 0, Mismatch("a bool", raw)
}

// Int reads a whole number that fits in so many bits, however it is spelt.
func Int(raw []byte, bits int) (int64, error) {
	n, ok := event.ParseInt(raw)
	if !ok {
		whole, err := Unscaled(raw, 0)
		if err != nil {
			return 0, err
		}
		n, ok = whole.Int64(), whole.IsInt64()
	}
	if !ok || n<<(64-bits)>>(64-bits) != n {
		return 0, fmt.Errorf("the number does not fit in %d bits", bits)
	}
	return n, nil
}

// Uint is Int for an unsigned number.
func Uint(raw []byte, bits int) (uint64, error) {
	if n, err := strconv.ParseUint(event.Borrow(raw), 10, bits); err == nil {
		return n, nil
	}
	whole, err := Unscaled(raw, 0)
	if err != nil {
		return 0, err
	}
	if whole.Sign() < 0 || whole.BitLen() > bits {
		return 0, fmt.Errorf("the number does not fit in %d unsigned bits", bits)
	}
	return whole.Uint64(), nil
}

// Float reads a number, or one of the strings NaN, Infinity and -Infinity.
func Float(raw []byte, bits int) (float64, error) {
	switch string(raw) {
	case `"NaN"`:
		return math.NaN(), nil
	case `"Infinity"`:
		return math.Inf(1), nil
	case `"-Infinity"`:
		return math.Inf(-1), nil
	}
	if !IsNumber(raw) {
		return 0, Mismatch("a number", raw)
	}
	f, err := strconv.ParseFloat(event.Borrow(raw), bits)
	if err != nil {
		return 0, fmt.Errorf("the number does not fit in a float of %d bits", bits)
	}
	return f, nil
}

// IsNumber reports whether valid JSON is a number.
func IsNumber(raw []byte) bool { return raw[0] == '-' || raw[0]-'0' <= 9 }

// Binary reads a base64 string.
func Binary(raw []byte, arena *event.Arena) ([]byte, error) {
	text, err := Text(raw, arena)
	if err != nil {
		return nil, err
	}
	data, err := base64.StdEncoding.AppendDecode(arena.Alloc(len(text)), text)
	if err != nil {
		return nil, errors.New("the schema wants bytes, but the string is not base64")
	}
	return data, nil
}

// Time reads a string in a layout.
func Time(raw []byte, layout string, arena *event.Arena) (time.Time, error) {
	if raw[0] != '"' {
		return time.Time{}, Mismatch("a time", raw)
	}
	t, err := time.Parse(layout, event.Borrow(event.ValueOf(raw, arena).Bytes()))
	if err != nil {
		return t, fmt.Errorf("the schema wants a time written like %s", time.Unix(1e9, 0).UTC().Format(layout))
	}
	return t, nil
}

// Names finds the fields of a record or message by name.
type Names struct {
	ordered []string
	index   map[string]int
}

// Add names the next field. It also answers to its aliases, where they are free.
func (n *Names) Add(name string, aliases ...string) {
	if n.index == nil {
		n.index = map[string]int{}
	}
	for _, alias := range aliases {
		if _, taken := n.index[alias]; !taken {
			n.index[alias] = len(n.ordered)
		}
	}
	n.index[name], n.ordered = len(n.ordered), append(n.ordered, name)
}

// Members is a stack of the objects that are being encoded, each sorted into the
// order of its schema.
type Members [][]byte

// Push adds one value for each name, nil where the object has none, and returns
// them. A member that the schema lacks is an error, since it would be lost.
func (m *Members) Push(object []byte, names *Names) ([][]byte, error) {
	if !event.IsObject(object) {
		return nil, Mismatch("an object", object)
	}
	base, count := len(*m), len(names.ordered)
	*m = slices.Grow(*m, count)[:base+count]
	values := (*m)[base:]
	clear(values)
	next := 0
	for member := range event.Members(object) {
		name := member.Name()
		i, known := next, next < count && names.ordered[next] == string(name)
		if !known {
			i, known = names.index[string(name)]
		}
		if known {
			values[i], next = member.Value, i+1
		} else if !event.IsNull(member.Value) {
			m.Pop(values)
			return nil, In(string(name), errors.New("the schema has no such field: add it there, or remove it with a `map`"))
		}
	}
	return values, nil
}

// Pop takes off what the last Push returned.
func (m *Members) Pop(values [][]byte) { *m = (*m)[:len(*m)-len(values)] }
