package event

import "slices"

// The functions here rewrite valid JSON in one pass. Values that they do not
// touch keep their bytes, and an edit reaches every duplicate of its key.

// AppendMember appends a member to the object that is open at the end of dst.
func AppendMember(dst []byte, m Member) []byte { return append(appendRawKey(dst, m.Key), m.Value...) }

func appendRawKey(dst, key []byte) []byte { return append(append(AppendComma(dst), key...), ':') }

// AppendSet appends raw with value at keys, and makes the objects on the way
// that are missing or null. It reports false if another value is in the way.
func AppendSet(dst, raw []byte, keys []string, value []byte) ([]byte, bool) {
	if len(keys) == 0 {
		return append(dst, value...), true
	}
	if !IsObject(raw) && !IsNull(raw) {
		return dst, false
	}
	dst = append(dst, '{')
	found, ok := false, true
	for member := range Members(raw) {
		if !member.is(keys[0]) {
			dst = AppendMember(dst, member)
			continue
		}
		found = true
		dst = appendRawKey(dst, member.Key)
		// Only the last duplicate is ever read, so only it can be in the way.
		start := len(dst)
		if dst, ok = AppendSet(dst, member.Value, keys[1:], value); !ok {
			dst = append(dst[:start], member.Value...)
		}
	}
	if !found {
		dst, ok = AppendSet(AppendKey(AppendComma(dst), keys[0]), nil, keys[1:], value)
	}
	return append(dst, '}'), ok
}

// AppendRemove appends raw without the member at keys.
func AppendRemove(dst, raw []byte, keys []string) []byte {
	if !IsObject(raw) {
		return append(dst, raw...)
	}
	dst = append(dst, '{')
	for member := range Members(raw) {
		if !member.is(keys[0]) {
			dst = AppendMember(dst, member)
		} else if len(keys) > 1 {
			dst = AppendRemove(appendRawKey(dst, member.Key), member.Value, keys[1:])
		}
	}
	return append(dst, '}')
}

// Selection is a tree of keys. A key that maps to nil is selected whole.
type Selection map[string]Selection

// Add selects the member at keys, which must not be empty.
func (s Selection) Add(keys []string) {
	below, known := s[keys[0]]
	switch {
	case len(keys) == 1:
		s[keys[0]] = nil
	case !known:
		below = Selection{}
		s[keys[0]] = below
		fallthrough
	case below != nil:
		below.Add(keys[1:])
	}
}

// AppendKeep appends an object with only its selected members. An object in
// which nothing selected was found is left out.
func AppendKeep(dst, object []byte, selected Selection) []byte {
	dst = append(dst, '{')
	for member := range Members(object) {
		below, wanted := selected[string(member.Name())]
		if wanted && below == nil {
			dst = AppendMember(dst, member)
		} else if wanted {
			before := len(dst)
			if dst = AppendKeep(appendRawKey(dst, member.Key), member.Value, below); dst[len(dst)-2] == '{' {
				dst = dst[:before]
			}
		}
	}
	return append(dst, '}')
}

// AppendMerge appends base with the members of overlay: those that base has
// keep their place, and the others follow.
func AppendMerge(dst, base, overlay []byte) []byte {
	var room [maxLinearOverlay]overlaid
	members := room[:0]
	for member := range Members(overlay) {
		members = append(members, overlaid{Member: member, name: Borrow(member.Name())})
	}
	var byName map[string]int
	if len(members) > maxLinearOverlay {
		byName = make(map[string]int, len(members))
		for i, member := range members {
			byName[member.name] = i
		}
	}

	dst = append(dst, '{')
	for member := range Members(base) {
		if i := lastNamed(members, byName, Borrow(member.Name())); i >= 0 {
			member.Value, members[i].placed = members[i].Value, true
		}
		dst = AppendMember(dst, member)
	}
	for i, member := range members {
		if !member.placed && lastNamed(members, byName, member.name) == i {
			dst = AppendMember(dst, member.Member)
		}
	}
	return append(dst, '}')
}

const maxLinearOverlay = 24

type overlaid struct {
	Member
	name   string
	placed bool
}

func lastNamed(members []overlaid, byName map[string]int, name string) int {
	if byName != nil {
		if i, ok := byName[name]; ok {
			return i
		}
		return -1
	}
	for i := range slices.Backward(members) {
		if members[i].name == name {
			return i
		}
	}
	return -1
}
