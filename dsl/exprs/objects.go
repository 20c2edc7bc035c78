package exprs

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/dataflow/dataflow/engine/event"
)

// valuesAt lists an object's values under some names, with nil for one that it
// lacks. What is not a string is no name, and is skipped.
func valuesAt(arena *event.Arena, object, names, _ event.Value) (event.Value, error) {
	if object.Type != event.Object || names.Type != event.List && !names.IsNil() {
		return event.Value{}, fmt.Errorf("values_at takes an object and a list, not %s and %s", object.Type, names.Type)
	}
	// Events may choose the names, and each member is compared with all of them.
	const maxNames = 64
	wanted := make([]string, 0, 8)
	for element := range event.Elements(names.Bytes()) {
		if name := event.ValueOf(element, arena); name.Type == event.String {
			wanted = append(wanted, event.Borrow(name.Bytes()))
		}
	}
	if len(wanted) > maxNames {
		return event.Value{}, fmt.Errorf("values_at takes at most %d names, not %d", maxNames, len(wanted))
	}
	found := slices.Grow(make([][]byte, 0, 8), len(wanted))[:len(wanted)]
	missing := len(wanted)
	for member := range event.Members(object.Bytes()) {
		name, before := event.Borrow(member.Name()), missing
		for i := range wanted {
			if wanted[i] == name {
				found[i], missing = member.Value, missing-1
			}
		}
		if before > 0 && missing <= 0 && !mayRepeat(object.Bytes(), wanted) {
			break
		}
	}
	list := append(arena.Alloc(256), '[')
	for _, raw := range found {
		if raw == nil {
			raw = []byte("null")
		}
		list = append(event.AppendComma(list), raw...)
	}
	return event.ValueOf(append(list, ']'), nil), nil
}

// mayRepeat is false only if no name is a key twice. That is far quicker to rule
// out than to walk the rest of the object for the last of them.
func mayRepeat(object []byte, names []string) bool {
	return bytes.IndexByte(object, '\\') >= 0 ||
		slices.ContainsFunc(names, func(name string) bool { return bytes.Count(object, event.BytesOf(name)) > 1 })
}

// mergeObjects gives an object the members of another, under names with a prefix.
func mergeObjects(arena *event.Arena, base, overlay, prefix event.Value) (event.Value, error) {
	if base.Type != event.Object || overlay.Type != event.Object && !overlay.IsNil() {
		return event.Value{}, fmt.Errorf("merge takes two objects, not %s and %s", base.Type, overlay.Type)
	}
	members := overlay.Bytes()
	if start := prefix.Text(arena); len(start) > 0 {
		quoted := event.AppendString(arena.Alloc(len(start)+16), start)
		members = append(arena.Alloc(2*len(members)+64), '{')
		for member := range event.Members(overlay.Bytes()) {
			members = append(append(event.AppendComma(members), quoted[:len(quoted)-1]...), member.Key[1:]...)
			members = append(append(members, ':'), member.Value...)
		}
		members = append(members, '}')
	}
	return event.ValueOf(event.AppendMerge(arena.Alloc(len(base.Bytes())+len(members)), base.Bytes(), members), nil), nil
}
