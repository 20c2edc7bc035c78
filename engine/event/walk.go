package event

import (
	"bytes"
	"iter"
)

// Member is one key and value of a JSON object, both as written.
type Member struct {
	Key   []byte // with its quotes
	Value []byte
}

// Name is the member's key, unescaped.
func (m Member) Name() []byte { return unquote(m.Key, nil) }

// IsObject reports whether valid JSON is an object.
func IsObject(raw []byte) bool { return at(raw, 0) == '{' }

// IsList reports whether valid JSON is a list.
func IsList(raw []byte) bool { return at(raw, 0) == '[' }

// IsNull reports whether a value is absent or null.
func IsNull(raw []byte) bool { return len(raw) == 0 || raw[0] == 'n' }

// Members walks a valid JSON object in written order, duplicates included.
// Anything else has no members.
func Members(object []byte) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		if !IsObject(object) {
			return
		}
		for i := skipSpace(object, 1); at(object, i) == '"'; {
			keyEnd, _ := scanString(object, i)
			start := skipSpace(object, skipSpace(object, keyEnd)+1)
			end := skipValue(object, start)
			if !yield(Member{object[i:keyEnd], object[start:end]}) {
				return
			}
			i = skipSpace(object, skipSpace(object, end)+1)
		}
	}
}

// Elements walks a valid JSON list. Anything else has no elements.
func Elements(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !IsList(list) {
			return
		}
		for i := skipSpace(list, 1); i < len(list) && list[i] != ']'; {
			end := skipValue(list, i)
			if !yield(list[i:end]) {
				return
			}
			i = skipSpace(list, skipSpace(list, end)+1)
		}
	}
}

// skipValue passes over a value that is known to be valid. Edits can nest it
// deeper than MaxDepth, so the limit is lifted.
func skipValue(b []byte, i int) int {
	var s scanner
	return s.value(b, i, nil, trusted)
}

const trusted = -1 << 30

// Lookup returns the value below keys in valid JSON, or nil. Of duplicate keys
// it takes the last.
func Lookup(raw []byte, keys ...string) []byte {
	for _, key := range keys {
		var found []byte
		for member := range Members(raw) {
			if member.is(key) {
				found = member.Value
			}
		}
		raw = found
	}
	return raw
}

func (m Member) is(name string) bool {
	// An escape only ever makes a key longer.
	if n := len(m.Key) - 2; n < len(name) {
		return false
	} else if bytes.IndexByte(m.Key, '\\') < 0 {
		return string(m.Key[1:n+1]) == name
	}
	return string(m.Name()) == name
}
