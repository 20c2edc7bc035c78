package reference

import (
	_ "embed"
	"encoding/json"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"
)

//go:generate go run ./generate ../..

// Comments gives the comment of a config struct or one of its fields, by a key such
// as "nodes/kafka.Source.Group".
type Comments func(key string) string

// A binary has no source code, so it carries the comments that it needs.
//
//go:embed comments.json
var embedded []byte

// Embedded returns the comments as of the last `go generate`.
func Embedded() (Comments, error) {
	var comments map[string]string
	err := json.Unmarshal(embedded, &comments)
	return func(key string) string { return comments[key] }, err
}

var module = strings.TrimSuffix(reflect.TypeFor[Comments]().PkgPath(), "cmd/reference")

// about describes a struct, or its field if one is named, without the Go name that
// starts the comment: "MaxBytes caps the file." becomes "Caps the file."
func (c Comments) about(t reflect.Type, field string) string {
	key, name := strings.TrimPrefix(t.PkgPath(), module)+"."+t.Name(), t.Name()
	if field != "" {
		key, name = key+"."+field, field
	}
	text := c(key)
	if rest, ok := strings.CutPrefix(text, name); ok && strings.IndexAny(rest, " ,") == 0 {
		text = strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(rest, " ,"), "is "), "are ")
	}
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
