package types

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/engine/event"
)

// AppendConverted appends a piece of text, such as a regex capture, as a JSON
// value of the type. With no type it stays a string. Where the type is not a
// string, an empty text or a lone `-` is how logs spell null.
func (t *Type) AppendConverted(dst, text []byte) (converted []byte, ok bool) {
	if t == nil || t.Kind == StringKind || t.Kind == AnyKind {
		return event.AppendString(dst, text), true
	}
	word := strings.TrimSpace(event.Borrow(text))
	if word == "" || word == "-" {
		return append(dst, "null"...), true
	}
	raw := event.BytesOf(word)
	switch t.Kind {
	case IntKind:
		n, err := strconv.ParseInt(word, 10, 64)
		return strconv.AppendInt(dst, n, 10), err == nil
	case FloatKind:
		f, err := strconv.ParseFloat(word, 64)
		if err == nil && event.Validate(raw) == nil {
			return append(dst, raw...), true
		}
		return event.AppendFloat(dst, f), err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	case BoolKind:
		b, err := strconv.ParseBool(word)
		return strconv.AppendBool(dst, b), err == nil
	case TimeKind:
		return event.AppendString(dst, raw), event.TextValue(raw).AsTime().Type == event.Time
	default:
		raw = event.ValidUTF8(raw)
		return append(dst, raw...), event.Validate(raw) == nil && t.Mismatch(raw) == nil
	}
}

// Unconvertible is the error for a field that AppendConverted refused. It leaves
// the text out, which may be a part of a secret.
func (t *Type) Unconvertible(name string) error {
	return fmt.Errorf("%s is declared as %s, but does not read as one", event.BodyPath(strings.Clone(name)), t.brief())
}
