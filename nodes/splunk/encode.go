package splunk

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// eventEncoder writes envelopes for the event endpoint.
type eventEncoder struct {
	*templates
	unwrap, useMetaTime bool
	refused             *refusedIndexes

	// opening is the start of every envelope: all that is the same for each event.
	opening []byte
	// varying lists the metadataKeys that opening lacks, and that an event may have.
	varying       []int
	fixedIndex    []byte
	varyingFields bool
	flattener

	// Neighbours often share a timestamp, so the last one's member is kept.
	lastNanos int64
	lastTime  []byte
}

func newEventEncoder(h *HEC, t *templates, refused *refusedIndexes) *eventEncoder {
	e := &eventEncoder{templates: t, unwrap: h.Envelope, useMetaTime: !h.AutoExtractTimestamp, refused: refused, opening: []byte("{")}
	for key, setting := range t.metadata {
		value, constant := setting.Constant()
		switch text := value.Text(nil); {
		case len(text) > 0:
			if e.opening = appendMetadata(e.opening, key, text); key == indexKey {
				e.fixedIndex = text
			}
		case !constant || e.unwrap:
			e.varying = append(e.varying, key)
		}
	}
	fields, constant := t.fields.Constant()
	opening, err := e.appendFields(e.opening, fields.Bytes(), nil)
	if e.varyingFields = !constant || err != nil || e.unwrap || t.metrics != nil; !e.varyingFields {
		e.opening = opening
	}
	return e
}

func appendMetadata(dst []byte, key int, text []byte) []byte {
	dst = append(append(append(dst, '"'), metadataKeys[key]...), `":`...)
	return append(event.AppendString(dst, text), ',')
}

func (e *eventEncoder) Encode(v *event.View, item *engine.Item) (err error) {
	if e.metrics == nil && isBlank(v) {
		return engine.ErrFiltered
	}
	var given envelope
	if e.unwrap {
		given = readEnvelope(v)
	}
	if item.Destination, err = e.appendToken(item.Destination, v); err != nil {
		return err
	}
	item.Destination = append(item.Destination, e.fixedIndex...)
	item.Body = append(item.Body, e.opening...)
	if err := e.encodeMetadata(v, &given, item); err != nil {
		return err
	}
	if err := e.encodeTime(v, &given, item); err != nil {
		return err
	}
	if e.varyingFields {
		if err := e.encodeFields(v, given.fields, item); err != nil {
			return err
		}
	}
	body := append(item.Body, `"event":`...)
	switch {
	case e.metrics != nil:
		body = append(body, metricEvent...)
	case given.event != nil:
		body = (&event.Event{Kind: event.JSON, Body: given.event}).AppendJSONLine(body)
	case v.Kind == event.JSON && isNullOrFalse(v.Body):
		return fmt.Errorf("HEC does not take `%s` as an event", v.Body)
	default:
		body = v.AppendJSONLine(body)
	}
	item.Body = append(body, "}\n"...)
	return nil
}

func (e *eventEncoder) encodeMetadata(v *event.View, given *envelope, item *engine.Item) error {
	for _, key := range e.varying {
		setting := e.metadata[key]
		text, err := setting.Text(v)
		if err != nil {
			return fmt.Errorf("`%s`: %w", metadataKeys[key], err)
		}
		fromEnvelope := len(text) == 0
		if fromEnvelope {
			text = given.metadata[key]
		}
		if len(text) == 0 {
			continue
		}
		if item.Body = appendMetadata(item.Body, key, text); key == indexKey {
			if item.FromEvent = fromEnvelope || setting.FromEvent(text); !item.FromEvent || e.refused.has(text) {
				item.Destination = append(item.Destination, text...)
			}
		}
	}
	return nil
}

func (e *eventEncoder) encodeTime(v *event.View, given *envelope, item *engine.Item) error {
	value, err := e.time.Eval(v)
	nanos, known := v.Time, v.HasTime && e.useMetaTime
	switch {
	case err != nil:
		return fmt.Errorf("`time`: %w", err)
	case !value.IsNil():
		if nanos, known = timeOf(value, v.Arena); !known {
			return fmt.Errorf("`time` gave a value of type %s that is neither RFC 3339 nor a Unix time: convert it with parse_time", value.Type)
		}
	case given.hasTime:
		nanos, known = given.time, true
	}
	if !known {
		return nil
	}
	if nanos != e.lastNanos || e.lastTime == nil {
		e.lastNanos, e.lastTime = nanos, append(appendSeconds(append(e.lastTime[:0], `"time":`...), nanos), ',')
	}
	item.Body = append(item.Body, e.lastTime...)
	return nil
}

func (e *eventEncoder) encodeFields(v *event.View, given []byte, item *engine.Item) error {
	fields, err := objectOf("fields", e.fields, v)
	if err != nil {
		return err
	}
	metrics, err := objectOf("metrics", e.metrics, v)
	if err != nil {
		return err
	}
	if e.metrics != nil && metrics == nil {
		return errNoMetrics
	}
	if given != nil {
		fields = event.AppendMerge(v.Arena.Alloc(len(given)+len(fields)+2), given, fields)
	}
	item.Body, err = e.appendFields(item.Body, fields, metrics)
	return err
}

// objectOf returns the JSON of a setting that takes a map, or nil.
func objectOf(name string, setting *exprs.Expr, v *event.View) ([]byte, error) {
	value, err := setting.Eval(v)
	if err != nil {
		return nil, fmt.Errorf("`%s`: %w", name, err)
	}
	if value.Type != event.Object && !value.IsNil() {
		return nil, fmt.Errorf("`%s` takes an object, not a value of type %s", name, value.Type)
	}
	return value.Bytes(), nil
}

// timeOf reads a time, RFC 3339 text or a Unix time as Unix nanoseconds.
func timeOf(value event.Value, arena *event.Arena) (nanos int64, ok bool) {
	if value.Type != event.Time {
		if epoch := exprs.ParseEpoch(value.Text(arena)); !epoch.IsNil() {
			return epoch.Int(), true
		}
		value = value.AsTime()
	}
	return value.Int(), value.Type == event.Time
}

// appendSeconds writes plain decimal seconds, to the microsecond that Splunk keeps.
func appendSeconds(dst []byte, nanos int64) []byte {
	micros := nanos / 1000
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	dst = strconv.AppendInt(dst, micros/1e6, 10)
	fraction := micros % 1e6
	if fraction == 0 {
		return dst
	}
	// A leading 1 keeps the fraction's zeros, and then gives way to the point.
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e6+fraction, 10)
	dst[point] = '.'
	return bytes.TrimRight(dst, "0")
}

// isBlank reports an event with nothing to index, which HEC would refuse.
func isBlank(v *event.View) bool {
	if v.Kind == event.JSON {
		return isBlankString(v.Body, v.Arena)
	}
	return len(bytes.TrimSpace(v.Body)) == 0
}

func isBlankString(raw []byte, arena *event.Arena) bool {
	return len(raw) > 0 && raw[0] == '"' && len(bytes.TrimSpace(event.ValueOf(raw, arena).Bytes())) == 0
}

func isNullOrFalse(raw []byte) bool { return len(raw) > 0 && (raw[0] == 'n' || raw[0] == 'f') }
