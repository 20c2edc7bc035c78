package connector

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/importer"
)

// maxItems limits a list, and the number of properties.
const maxItems = 5000

// properties is a connector's or a worker's configuration.
type properties struct {
	t      *translation
	values map[string]string
	// used marks those that have been read, so that the rest can be explained.
	used map[string]bool
}

// property is one setting, which may be absent, or a part of one.
type property struct {
	t    *translation
	name string
	// written is the value as given, for messages. In value, a Live pipeline's
	// config providers have had their say.
	written, value  string
	given, ofWorker bool
}

func (ps *properties) get(name string) property {
	ps.used[name] = true
	return ps.peek(name)
}

func (ps *properties) peek(name string) property {
	written, given := ps.values[name]
	p := property{t: ps.t, name: name, written: written, given: given, ofWorker: ps == ps.t.worker}
	p.value = p.resolve()
	return p
}

// define checks what Connect checks before it starts a connector.
func (ps *properties) define(settings []Setting) {
	for _, setting := range settings {
		p := ps.peek(setting.Name)
		switch {
		case setting.Required:
			p.required()
		case !p.given || p.deferred():
		case setting.Type == "BOOLEAN":
			p.bool(false)
		case setting.Type == "INT" || setting.Type == "LONG":
			p.int(0)
		}
	}
}

// scope is the properties under a prefix.
type scope struct {
	*properties
	prefix string
}

func (s scope) get(name string) property { return s.properties.get(s.prefix + name) }

func (s scope) below(name string) scope { return scope{s.properties, s.prefix + name + "."} }

// unused lists the names, without the prefix, of those that nothing has read.
func (s scope) unused() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		if rest, ok := strings.CutPrefix(name, s.prefix); ok && !s.used[name] {
			names = append(names, rest)
		}
	}
	return names
}

func (s scope) ignoreRest(why string) {
	for _, name := range s.unused() {
		s.get(name).ignore(why)
	}
}

func (p property) refuse(format string, args ...any) { p.t.Refuse(p.name, format, args...) }

func (p property) ignore(why string) {
	if p.given {
		p.t.Ignore(p.name, why)
	}
}

// set gives a key of the pipeline a value, and this property the blame for it.
func (p property) set(m *importer.Map, key string, value importer.Value) *importer.Entry {
	return m.Set(key, value).From(p.name)
}

// trim removes what Java's String.trim does.
func trim(text string) string { return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }) }

func (p property) blank() bool { return trim(p.value) == "" }

func (p property) required() property {
	if p.blank() {
		p.refuse("a value is required")
	}
	return p
}

// or is the property, or another if it is blank.
func (p property) or(other property) property {
	if p.blank() && !other.blank() {
		return other
	}
	return p
}

// part is a piece of the value.
func (p property) part(value string) property {
	p.value = value
	return p
}

// text is the trimmed value, for a setting that decides what is written.
func (p property) text() string {
	if p.deferred() {
		p.refuse("the pipeline depends on this value, which a config provider holds: write it out")
		return ""
	}
	return trim(p.value)
}

// items splits a list on commas. Blank items keep their places, but as in Java's
// split, last commas add none.
func (p property) items() (items []property) {
	if strings.Count(p.value, ",") >= maxItems {
		p.refuse("a list can have at most %d items", maxItems)
		return nil
	}
	if p.blank() {
		return nil
	}
	for item := range strings.SplitSeq(strings.TrimRight(trim(p.value), ","), ",") {
		items = append(items, p.part(trim(item)))
	}
	return items
}

// list is the text of the items that are not blank, each once.
func (p property) list() (texts []string) {
	for _, item := range p.items() {
		if text := item.text(); text != "" && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// oneOf returns the choice that the value spells in either case. The first is the default.
func (p property) oneOf(choices ...string) string {
	for _, choice := range choices {
		if !p.given || strings.EqualFold(p.text(), choice) {
			return choice
		}
	}
	p.refuse("`%s` is not one of %s", p.written, strings.Join(choices, ", "))
	return choices[0]
}

func (p property) bool(byDefault bool) bool {
	if !p.given {
		return byDefault
	}
	return p.oneOf("true", "false") == "true"
}

func (p property) int(byDefault int64) int64 {
	if !p.given {
		return byDefault
	}
	n, err := strconv.ParseInt(p.text(), 10, 64)
	if err != nil {
		p.refuse("`%s` is not a whole number", p.written)
		return byDefault
	}
	return n
}

// duration is nil if the property is not given. A value below zero is zero.
func (p property) duration(unit time.Duration) importer.Value {
	const longest = 100 * 365 * 24 * time.Hour
	if !p.given {
		return nil
	}
	return importer.Duration(time.Duration(min(max(p.int(1), 0), int64(longest/unit))) * unit)
}
