package event

import (
	"bytes"
	"slices"
)

// Masked stands in for a secret.
const Masked = "***"

// Mask lists the paths that hold secrets at one point of a pipeline.
type Mask []Path

// With returns the mask with further paths.
func (m Mask) With(paths ...Path) Mask {
	for _, path := range paths {
		if !slices.ContainsFunc(m, func(known Path) bool { return known.Contains(path) }) {
			m = append(slices.Clip(m), path)
		}
	}
	return m
}

// Touches reports whether the value at path is, holds or is part of a secret.
func (m Mask) Touches(path Path) bool {
	return slices.ContainsFunc(m, func(secret Path) bool { return secret.Contains(path) || path.Contains(secret) })
}

// Moved returns the paths that hold secrets once the value at from is copied to to.
func (m Mask) Moved(from, to Path) []Path {
	var moved []Path
	for _, secret := range m {
		if secret.Contains(from) {
			moved = append(moved, to)
		} else if from.Contains(secret) {
			moved = append(moved, to.Child(secret.Keys[len(from.Keys):]...))
		}
	}
	return moved
}

// Redacted is an event that is safe to show.
type Redacted struct {
	Kind Kind
	Body []byte
	Meta []byte // a JSON object
	// Hidden holds the text of what was taken out. It is empty if nothing was.
	Hidden [][]byte
}

// Apply takes the secrets out of an event. Where the body is not JSON there is
// no telling where they are, so all of it goes.
func (m Mask) Apply(e *Event) Redacted {
	r := Redacted{Kind: e.Kind, Body: e.Body, Meta: e.AppendMeta(nil)}
	if e.lazy() {
		r.Body = e.AppendJSON(nil)
	}
	for _, secret := range m {
		if secret.Meta {
			r.Meta = r.appendMasked(nil, r.Meta, secret.Keys)
		} else if body := TrimJSON(r.Body); r.Kind == JSON || IsObject(body) && Validate(body) == nil {
			r.Body = r.appendMasked(nil, body, secret.Keys)
		} else if len(body) > 0 && string(body) != Masked {
			r.Hidden = append(r.Hidden, r.Body)
			r.Body = []byte(Masked)
		}
	}
	return r
}

func (r *Redacted) appendMasked(dst, raw []byte, keys []string) []byte {
	switch {
	case IsNull(raw):
		return append(dst, raw...)
	// A string on the way to a secret may be JSON that has not been parsed yet.
	case len(keys) == 0 || raw[0] == '"':
		r.hide(raw)
		return AppendString(dst, []byte(Masked))
	case IsList(raw):
		dst = append(dst, '[')
		for element := range Elements(raw) {
			dst = r.appendMasked(AppendComma(dst), element, keys)
		}
		return append(dst, ']')
	case IsObject(raw):
		dst = append(dst, '{')
		for member := range Members(raw) {
			if member.is(keys[0]) {
				dst = r.appendMasked(appendRawKey(dst, member.Key), member.Value, keys[1:])
			} else {
				dst = AppendMember(dst, member)
			}
		}
		return append(dst, '}')
	default:
		return append(dst, raw...)
	}
}

func (r *Redacted) hide(raw []byte) {
	r.Hidden = append(r.Hidden, ValueOf(raw, nil).Text(nil))
	for member := range Members(raw) {
		r.hide(member.Value)
	}
	for element := range Elements(raw) {
		r.hide(element)
	}
}

// Scrub takes what was hidden out of a message about the same event.
func (r *Redacted) Scrub(message string) string {
	// Shorter values would match all over the message, and hardly are secrets.
	const minLength = 3
	text := []byte(message)
	for _, secret := range r.Hidden {
		if len(secret) >= minLength {
			text = bytes.ReplaceAll(text, secret, []byte(Masked))
		}
	}
	return string(text)
}
