package event

import (
	"fmt"
	"math"
	"slices"
)

// sourceMeta lists the metadata that sources keep in an Event's own fields.
var sourceMeta = []string{"topic", "partition", "offset", "timestamp", "key", "headers", "path", "line", "peer"}

// Meta returns the value at keys in $meta.
func (e *Event) Meta(keys []string, arena *Arena) Value {
	if len(keys) == 0 {
		return ValueOf(e.AppendMeta(arena.Alloc(256+e.Stored()-len(e.Body))), arena)
	}
	if raw := Lookup(e.Extra, keys[0]); raw != nil {
		return ValueOf(Lookup(raw, keys[1:]...), arena)
	}
	if len(keys) == 2 && keys[0] == "headers" {
		return e.header(keys[1])
	}
	if len(keys) > 1 {
		return Value{}
	}
	return e.ownMeta(keys[0], arena)
}

func (e *Event) header(name string) Value {
	for _, h := range slices.Backward(e.Headers) {
		if string(h.Name) == name {
			return optionalText(h.Value)
		}
	}
	return Value{}
}

func optionalText(text []byte) Value {
	if text == nil {
		return Value{}
	}
	return TextValue(text)
}

func (e *Event) ownMeta(name string, arena *Arena) Value {
	var origin Origin
	if e.Origin != nil {
		origin = *e.Origin
	}
	fromKafka := origin.Topic != ""
	switch {
	case name == "time" && e.HasTime:
		return NanosValue(e.Time)
	case name == "sample_rate":
		return IntValue(e.Weight())
	case name == "key":
		return optionalText(e.Key)
	case name == "headers" && (fromKafka || e.Headers != nil):
		return ValueOf(e.appendHeaders(arena.Alloc(256)), arena)
	case name == "timestamp" && e.Timestamp != 0:
		return NanosValue(e.Timestamp)
	case name == "topic" && fromKafka:
		return StringValue(origin.Topic)
	case name == "partition" && fromKafka:
		return IntValue(int64(origin.Partition))
	case name == "offset" && fromKafka, name == "line" && origin.Path != "" && e.Offset > 0:
		return IntValue(e.Offset)
	case name == "path" && origin.Path != "":
		return StringValue(origin.Path)
	case name == "peer" && origin.Peer != "":
		return StringValue(origin.Peer)
	}
	return Value{}
}

func (e *Event) appendHeaders(dst []byte) []byte {
	all := append(make([]byte, 0, 512), '{')
	for _, h := range e.Headers {
		all = optionalText(h.Value).AppendJSON(AppendKey(AppendComma(all), Borrow(h.Name)))
	}
	// Merging keeps only the last header of each name.
	return AppendMerge(dst, nil, append(all, '}'))
}

// AppendMeta appends the whole of $meta as a JSON object.
func (e *Event) AppendMeta(dst []byte) []byte {
	dst = append(dst, '{')
	for _, name := range slices.Concat([]string{"time", "sample_rate"}, sourceMeta) {
		if value := e.ownMeta(name, nil); !value.IsNil() && Lookup(e.Extra, name) == nil {
			dst = value.AppendJSON(AppendKey(AppendComma(dst), name))
		}
	}
	for member := range Members(e.Extra) {
		if !IsNull(member.Value) {
			dst = AppendMember(dst, member)
		}
	}
	return append(dst, '}')
}

// RestoreMeta replaces the metadata with an object that AppendMeta wrote.
func (e *Event) RestoreMeta(object []byte) error {
	v := View{Event: *e}
	err := v.replaceMeta(ValueOf(ValidUTF8(object), nil))
	*e = v.Event
	return err
}

func (v *View) replaceMeta(object Value) error {
	if object.Type != Object {
		return fmt.Errorf("$meta takes an object, not %s", object.Type)
	}
	v.removeMeta(nil)
	for member := range Members(object.Bytes()) {
		name, value := string(member.Name()), ValueOf(member.Value, v.Arena)
		if name == "time" {
			value = value.AsTime()
		}
		if value.IsNil() {
			continue
		}
		if err := v.setMeta([]string{name}, value); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) setMeta(keys []string, value Value) error {
	if len(keys) == 0 {
		return v.replaceMeta(value)
	}
	switch whole := len(keys) == 1; {
	case keys[0] == "time":
		if !whole || value.Type != Time {
			return fmt.Errorf("$meta.time takes a time between the years 1678 and 2262, not %s: convert it with parse_time", value.Type)
		}
		v.dropWire()
		v.SetTime(value.bits)
	case keys[0] == "sample_rate":
		if rate := value.Float(); !whole || !value.IsNumber() || !(rate >= 1 && rate <= 1<<53) || rate != math.Trunc(rate) {
			return fmt.Errorf("$meta.sample_rate takes a whole number from 1, not %s", value.AppendJSON(nil))
		}
		v.SampleRate = int64(value.Float())
	case keys[0] == "key" && whole && value.Type == String && Lookup(v.Extra, "key") == nil:
		// Outside JSON, a binary key keeps its bytes.
		v.Key = value.Text(v.Arena)
	default:
		raw := value.JSON(v.Arena)
		extra, ok := AppendSet(v.Arena.Alloc(len(v.Extra)+len(raw)+64), v.extraFor(keys), keys, raw)
		if !ok {
			return fmt.Errorf("cannot set %s: a value on the way to it is not an object", MetaPath(keys...))
		}
		v.Extra = extra
	}
	return nil
}

// dropWire counts the event as changed, since its wire bytes may hold the time.
func (v *View) dropWire() {
	v.Structured()
	v.Wire = nil
}

// extraFor returns Extra with the source's own value of keys[0] copied in, so
// that an edit below it keeps the rest.
func (v *View) extraFor(keys []string) []byte {
	if len(keys) == 1 || Lookup(v.Extra, keys[0]) != nil {
		return v.Extra
	}
	extra, _ := AppendSet(v.Arena.Alloc(len(v.Extra)+256), v.Extra, keys[:1], v.ownMeta(keys[0], v.Arena).JSON(v.Arena))
	return extra
}

func (v *View) removeMeta(keys []string) {
	switch {
	case len(keys) == 0:
		v.dropWire()
		v.Event = Event{Body: v.Body, Kind: v.Kind}
	case v.Meta(keys[:1], v.Arena).IsNil():
	case len(keys) == 1 && keys[0] == "time":
		v.dropWire()
		v.Time, v.HasTime = 0, false
	case len(keys) == 1 && keys[0] == "sample_rate":
		v.SampleRate = 0
	case len(keys) == 1:
		// A null hides what the source set.
		v.Extra, _ = AppendSet(v.Arena.Alloc(len(v.Extra)+64), v.Extra, keys, []byte("null"))
	case v.Meta(keys[:1], v.Arena).Type == Object:
		extra := v.extraFor(keys)
		v.Extra = AppendRemove(v.Arena.Alloc(len(extra)), extra, keys)
	}
}
