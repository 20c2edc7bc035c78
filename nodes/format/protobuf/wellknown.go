package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// form is how a message is spelt in JSON.
type form uint8

const (
	objectForm    form = iota
	entryForm          // one member of a map
	wrapperForm        // as its only field
	valueForm          // as whichever field is set
	timestampForm      // "2024-05-06T07:08:09.5Z"
	durationForm       // "1.5s"
	decimalForm        // 12.50
)

var forms = map[protoreflect.FullName]form{
	"google.protobuf.Timestamp": timestampForm, "google.protobuf.Duration": durationForm,
	"google.protobuf.Struct": wrapperForm, "google.protobuf.ListValue": wrapperForm, "google.protobuf.Value": valueForm,
	"confluent.type.Decimal": decimalForm,
}

// formOf trusts only the built-in files to give these names their usual fields.
func formOf(m protoreflect.MessageDescriptor) form {
	path := m.ParentFile().Path()
	if _, known := builtIn(path); !known {
		return objectForm
	}
	if path == "google/protobuf/wrappers.proto" {
		return wrapperForm
	}
	return forms[m.FullName()]
}

// The positions of the fields of google.protobuf.Value.
const (
	nullValue = iota
	numberValue
	stringValue
	boolValue
	structValue
	listValue
)

func (d *decoder) wellKnown(dst []byte, p *plan, frame []slot, depth int) ([]byte, error) {
	bits := func(position int) uint64 { return d.occurrences[frame[position].first].value }
	switch p.form {
	case wrapperForm:
		return d.field(dst, &p.fields[0], frame[0].first, depth)
	case valueForm:
		if set := int(frame[len(p.fields)].first) - 1; set > nullValue {
			return d.field(dst, &p.fields[set], frame[set].first, depth)
		}
		return append(dst, "null"...), nil
	case timestampForm:
		seconds, nanos := int64(bits(0)), int32(bits(1))
		if seconds < transcode.FirstSecond || seconds > transcode.LastSecond || nanos < 0 || nanos >= 1e9 {
			return dst, errors.New("the timestamp is out of range")
		}
		return transcode.AppendTime(dst, time.Unix(seconds, int64(nanos)), time.RFC3339Nano), nil
	case durationForm:
		return appendDuration(dst, int64(bits(0)), int64(int32(bits(1))))
	case decimalForm:
		return transcode.AppendDecimal(dst, d.bytesOf(bits(0)), int(int32(bits(2))))
	default:
		return d.object(dst, p, frame, depth)
	}
}

func appendDuration(dst []byte, seconds, nanos int64) ([]byte, error) {
	if nanos <= -1e9 || nanos >= 1e9 || seconds < 0 && nanos > 0 || seconds > 0 && nanos < 0 {
		return dst, errors.New("the duration is out of range")
	}
	if dst = append(dst, '"'); seconds == 0 && nanos < 0 {
		dst = append(dst, '-')
	}
	if dst = strconv.AppendInt(dst, seconds, 10); nanos != 0 {
		// The leading 1 keeps the zeros after it, then gives its place to the point.
		point := len(dst)
		dst = bytes.TrimRight(strconv.AppendInt(dst, 1e9+max(nanos, -nanos), 10), "0")
		dst[point] = '.'
	}
	return append(dst, 's', '"'), nil
}

func (e *encoder) wellKnown(dst, raw []byte, p *plan, depth int) ([]byte, error) {
	switch p.form {
	case wrapperForm:
		return e.field(dst, raw, &p.fields[0], depth)
	case valueForm:
		position := valuePosition(raw)
		if position == nullValue {
			raw = []byte("0")
		}
		return e.tagged(dst, raw, &p.fields[position], depth)
	case timestampForm:
		t, err := transcode.Time(raw, time.RFC3339Nano, e.arena)
		return appendVarintField(appendVarintField(dst, 1, t.Unix()), 2, int64(t.Nanosecond())), err
	case durationForm:
		seconds, nanos, err := parseDuration(raw)
		return appendVarintField(appendVarintField(dst, 1, seconds), 2, nanos), err
	default:
		unscaled, scale, err := transcode.Decimal(raw)
		if err != nil {
			return dst, err
		}
		dst = protowire.AppendBytes(protowire.AppendTag(dst, 1, protowire.BytesType), transcode.TwosComplement(unscaled, 0))
		return appendVarintField(dst, 3, int64(scale)), nil
	}
}

func valuePosition(raw []byte) int {
	switch raw[0] {
	case 'n':
		return nullValue
	case '"':
		return stringValue
	case 't', 'f':
		return boolValue
	case '{':
		return structValue
	case '[':
		return listValue
	default:
		return numberValue
	}
}

func appendVarintField(dst []byte, number protowire.Number, value int64) []byte {
	if value == 0 {
		return dst
	}
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(value))
}

func parseDuration(raw []byte) (seconds, nanos int64, err error) {
	number, ok := bytes.CutSuffix(raw[1:], []byte(`s"`))
	if !ok || len(event.TrimJSON(number)) != len(number) || event.Validate(number) != nil {
		return 0, 0, transcode.Mismatch("a duration in seconds, written like 1.5s", raw)
	}
	total, err := transcode.Unscaled(number, 9)
	if err != nil {
		return 0, 0, fmt.Errorf("not a duration: %w", err)
	}
	whole, part := total.QuoRem(total, big.NewInt(1e9), new(big.Int))
	if !whole.IsInt64() {
		return 0, 0, errors.New("the duration is out of range")
	}
	return whole.Int64(), part.Int64(), nil
}
