package event

import "slices"

// View is a worker's copy of one event, with the places of the indexed fields
// in its body. Edits write new bytes to the arena, so values read earlier and
// other views of the same event stay as they were.
type View struct {
	Event
	Arena *Arena

	index   *Index
	scanner scanner
	scanned bool
}

// NewView returns a view that is reused from event to event by one goroutine.
func (x *Index) NewView(arena *Arena) *View {
	return &View{Arena: arena, index: x, scanner: scanner{spans: make([]span, x.slots)}}
}

// Sibling returns a new view with the same index and arena.
func (v *View) Sibling() *View { return v.index.NewView(v.Arena) }

// Load points the view at an event.
func (v *View) Load(e *Event) { v.Event, v.scanned = *e, false }

// CopyFrom makes the view equal to a sibling, and keeps the work of its scan.
func (v *View) CopyFrom(other *View) {
	v.Event, v.scanned = other.Event, other.scanned
	if v.scanned {
		copy(v.scanner.spans, other.scanner.spans)
		v.scanner.duplicates = other.scanner.duplicates
	}
}

// SetBody replaces the body. JSON must be valid, with no space around it.
func (v *View) SetBody(kind Kind, body []byte) {
	v.Kind, v.Body, v.Wire, v.scanned = kind, body, nil, false
}

// SetWire replaces the body with validated bytes of another format. If body is
// nil, the format makes it when something first reads it.
func (v *View) SetWire(wire *Wire, body []byte) {
	v.Kind, v.Body, v.Wire, v.scanned = JSON, body, wire, false
}

// ParseJSON validates text and makes it the body, finding the indexed fields in
// the same pass. On an error the body is unchanged.
func (v *View) ParseJSON(text []byte) error {
	body := ValidUTF8(TrimJSON(text))
	if v.scanned = v.scan(body, 0); !v.scanned {
		return syntaxError(body)
	}
	v.Kind, v.Body, v.Wire = JSON, body, nil
	return nil
}

func (v *View) scan(body []byte, depth int) bool {
	clear(v.scanner.spans)
	v.scanner.duplicates = false
	v.scanner.spans[0].end = int32(len(body))
	return v.scanner.value(body, 0, &v.index.root, depth) == len(body)
}

// Structured returns the body if it is JSON, and otherwise nil.
func (v *View) Structured() []byte {
	if v.Kind != JSON {
		return nil
	}
	if v.lazy() {
		v.Body = v.AppendJSON(v.Arena.Alloc(2*len(v.Wire.Bytes) + 64))
	}
	return v.Body
}

// locate finds a body field. In a body that is not JSON, every field is absent.
func (v *View) locate(field *Field) span {
	if !v.scanned {
		if v.Kind != JSON {
			return span{}
		}
		v.scan(v.Structured(), trusted)
		v.scanned = true
	}
	return v.scanner.spans[field.slot]
}

// Raw returns a field as JSON, exactly as written, or nil if it is absent.
func (v *View) Raw(field *Field) []byte {
	switch {
	case field.slot != 0:
		if s := v.locate(field); s.end != 0 {
			return v.Body[s.start:s.end]
		}
	case field.Path.Meta || v.Kind != JSON:
		if value := v.Get(field); !value.IsNil() {
			return value.JSON(v.Arena)
		}
	default:
		return v.Structured()
	}
	return nil
}

// Get returns a field's value, which is Nil if it is absent.
func (v *View) Get(field *Field) Value {
	switch {
	case field.Path.Meta:
		return v.Meta(field.Path.Keys, v.Arena)
	case field.slot == 0 && v.Kind != JSON && v.Body != nil:
		return TextValue(v.Body)
	case v.Kind != JSON:
		return Value{}
	default:
		return ValueOf(v.Raw(field), v.Arena)
	}
}

// splice replaces body[start:end], and moves the known places after it. Fields
// inside the range must have been forgotten.
func (v *View) splice(start, end int32, parts ...[]byte) {
	size := len(v.Body) - int(end-start)
	for _, part := range parts {
		size += len(part)
	}
	body := append(v.Arena.Alloc(size), v.Body[:start]...)
	for _, part := range parts {
		body = append(body, part...)
	}
	shift := int32(size - len(v.Body))
	v.Body, v.Wire = slices.Clip(append(body, v.Body[end:]...)), nil
	for i := range v.scanner.spans {
		switch s := &v.scanner.spans[i]; {
		case s.end <= end:
		case s.start >= end:
			*s = span{s.key + shift, s.start + shift, s.end + shift}
		default:
			s.end += shift
		}
	}
}
