package event

import "fmt"

// Set gives a field a value. A string assigned to $event makes a text body.
func (v *View) Set(field *Field, value Value) error {
	switch {
	case field.Path.Meta:
		return v.setMeta(field.Path.Keys, value)
	case field.slot == 0 && value.Type == String:
		v.SetBody(Text, value.Text(v.Arena))
		return nil
	default:
		return v.SetRaw(field, value.JSON(v.Arena))
	}
}

// SetRaw gives a field a value that is valid JSON already.
func (v *View) SetRaw(field *Field, raw []byte) error {
	if field.Path.Meta || field.slot == 0 && raw[0] == '"' {
		return v.Set(field, ValueOf(raw, v.Arena))
	}
	if field.slot == 0 {
		v.SetBody(JSON, raw)
		return nil
	}
	if v.Kind != JSON {
		return fmt.Errorf("cannot set %s: the event is %s, which has no fields", field.Path, v.Kind)
	}
	if v.spliceIn(field, raw) {
		return nil
	}
	body, ok := AppendSet(v.Arena.Alloc(len(v.Body)+len(raw)+64), v.Body, field.Path.Keys, raw)
	if !ok {
		return fmt.Errorf("cannot set %s: a value on the way to it is not an object", field.Path)
	}
	v.SetBody(JSON, body)
	return nil
}

// spliceIn is the quick way to set a field whose place, or whose parent's, is known.
func (v *View) spliceIn(field *Field, raw []byte) bool {
	old, parent := v.locate(field), v.locate(field.parent)
	if v.scanner.duplicates || parent.end == 0 || v.Body[parent.start] != '{' {
		return false
	}
	v.scanner.forget(field)
	if old.end != 0 {
		v.splice(old.start, old.end, raw)
	} else {
		brace, comma := parent.end-1, []byte(",")
		if skipSpace(v.Body, int(parent.start)+1) == int(brace) {
			comma = nil
		}
		v.splice(brace, brace, comma, field.member, raw)
		old.key = brace + int32(len(comma))
		old.start = old.key + int32(len(field.member))
	}
	v.scanner.spans[field.slot] = span{old.key, old.start, old.start + int32(len(raw))}
	if len(field.children) > 0 && IsObject(raw) {
		v.scanner.value(v.Body, int(old.start), field, trusted)
	}
	return true
}

// Remove deletes a field if it is there. Without $event, the body is {}.
func (v *View) Remove(field *Field) {
	if field.Path.Meta {
		v.removeMeta(field.Path.Keys)
		return
	}
	if field.slot == 0 {
		v.SetBody(JSON, []byte("{}"))
		return
	}
	old := v.locate(field)
	if v.scanned && v.scanner.duplicates {
		v.SetBody(JSON, AppendRemove(v.Arena.Alloc(len(v.Body)), v.Body, field.Path.Keys))
		return
	}
	if old.end == 0 {
		return
	}
	// One comma goes too: the one after the member, or else the one before.
	start, end := old.key, int32(skipSpace(v.Body, int(old.end)))
	if v.Body[end] == ',' {
		end++
	} else {
		for isSpace(v.Body[start-1]) || v.Body[start-1] == ',' {
			start--
		}
	}
	v.scanner.forget(field)
	v.splice(start, end)
}
