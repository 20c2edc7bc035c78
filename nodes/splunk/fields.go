package splunk

import (
	"errors"
	"fmt"

	"github.com/dataflow/dataflow/engine/event"
)

// maxFieldsBytes is Splunk's default limit for a whole event. Flattening repeats
// names, so without a limit a small event could grow without bound.
const maxFieldsBytes = 5 << 20

var (
	errNoMetrics      = errors.New("`metrics` has no value for this event")
	errFieldsTooLarge = errors.New("the flattened fields are larger than 5 MiB")
)

// flattener writes an envelope's `fields`, which HEC takes only as scalars and
// lists of scalars.
type flattener struct {
	// name is the dotted name so far, as escaped JSON text.
	name  []byte
	limit int
}

// appendFields appends the member and a comma, or nothing if it would be empty.
// fields and metrics are JSON objects or nil.
func (f *flattener) appendFields(dst, fields, metrics []byte) (_ []byte, err error) {
	start := len(dst)
	f.limit, f.name = start+maxFieldsBytes, f.name[:0]
	if dst, err = f.flatten(append(dst, `"fields":{`...), fields, false); err != nil {
		return dst, err
	}
	if metrics != nil {
		dimensions := len(dst)
		f.name = append(f.name, metricPrefix...)
		if dst, err = f.flatten(dst, metrics, true); err == nil && len(dst) == dimensions {
			err = errNoMetrics
		}
	}
	if dst[len(dst)-1] == '{' {
		return dst[:start], err
	}
	return append(dst, "},"...), err
}

func (f *flattener) flatten(dst, object []byte, numbers bool) (_ []byte, err error) {
	parent := len(f.name)
	for member := range event.Members(object) {
		f.name = append(f.name[:parent], member.Key[1:len(member.Key)-1]...)
		switch value := member.Value; {
		case event.IsNull(value):
		case event.IsObject(value):
			f.name = append(f.name, '.')
			dst, err = f.flatten(dst, value, numbers)
		case numbers:
			dst, err = f.appendNumber(f.appendName(dst), value)
		case event.IsList(value):
			dst = appendFlatList(f.appendName(dst), value)
		default:
			dst = append(f.appendName(dst), value...)
		}
		if len(dst) > f.limit {
			err = errFieldsTooLarge
		}
		if err != nil {
			break
		}
	}
	f.name = f.name[:parent]
	return dst, err
}

func (f *flattener) appendName(dst []byte) []byte {
	return append(append(append(event.AppendComma(dst), '"'), f.name...), `":`...)
}

// appendNumber takes a number, a string that spells one, or a bool as 1 or 0.
func (f *flattener) appendNumber(dst, raw []byte) ([]byte, error) {
	switch raw[0] {
	case 't':
		return append(dst, '1'), nil
	case 'f':
		return append(dst, '0'), nil
	case '"':
		raw = raw[1 : len(raw)-1]
	}
	if event.Validate(raw) != nil || !event.ValueOf(raw, nil).IsNumber() {
		return dst, fmt.Errorf("the metric `%.100s` is not a number", f.name[len(metricPrefix):])
	}
	return append(dst, raw...), nil
}

// appendFlatList leaves nulls out, and makes text of the lists and objects inside.
func appendFlatList(dst, list []byte) []byte {
	dst = append(dst, '[')
	for element := range event.Elements(list) {
		switch {
		case event.IsNull(element):
		case event.IsObject(element) || event.IsList(element):
			dst = event.AppendString(event.AppendComma(dst), event.AppendCompact(nil, element))
		default:
			dst = append(event.AppendComma(dst), element...)
		}
	}
	return append(dst, ']')
}
