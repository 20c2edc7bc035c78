package splunk

import (
	"bytes"
	"slices"

	"github.com/dataflow/dataflow/engine/event"
)

const (
	metricEvent  = `"metric"`
	metricPrefix = "metric_name:"
)

// envelope is the parts of a body that is already an HEC envelope.
type envelope struct {
	event, fields []byte // JSON
	metadata      [len(metadataKeys)][]byte
	time          int64
	hasTime       bool
}

// readEnvelope returns the zero envelope for a body that HEC would not take as
// one. That matters most for an unknown key: HEC answers 200, and discards that
// event and the rest of the request.
func readEnvelope(v *event.View) envelope {
	body := v.Structured()
	if body == nil {
		if body = event.ValidUTF8(event.TrimJSON(v.Body)); !event.IsObject(body) || event.Validate(body) != nil {
			return envelope{}
		}
	}
	var e envelope
	for member := range event.Members(body) {
		if !e.set(event.Borrow(member.Name()), member.Value, v.Arena) {
			return envelope{}
		}
	}
	if e.event == nil && hasMetric(e.fields) {
		e.event = event.BytesOf(metricEvent)
	}
	if e.event == nil || isNullOrFalse(e.event) || isBlankString(e.event, v.Arena) {
		return envelope{}
	}
	return e
}

// set reports whether an envelope can have the member.
func (e *envelope) set(name string, raw []byte, arena *event.Arena) bool {
	if name == "event" {
		e.event = raw
		return true
	}
	value := event.ValueOf(raw, arena)
	switch key := slices.Index(metadataKeys[:], name); {
	case key >= 0:
		e.metadata[key] = value.Text(arena)
		return value.Type != event.Object && value.Type != event.List
	case name == "fields":
		e.fields = value.Bytes()
		return value.Type == event.Object || value.IsNil()
	case name == "time":
		e.time, e.hasTime = timeOf(value, arena)
		return e.hasTime || value.IsNil()
	default:
		return false
	}
}

func hasMetric(fields []byte) bool {
	for member := range event.Members(fields) {
		if name := member.Name(); string(name) == "metric_name" || bytes.HasPrefix(name, []byte(metricPrefix)) {
			return true
		}
	}
	return false
}
