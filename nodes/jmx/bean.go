package jmx

import (
	"maps"
	"slices"
	"time"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/jmx/mbean"
)

// memory is how long a bean's description is trusted, and how long an attribute
// stays set aside. A bean can be replaced under its name, and a value can change.
const memory = 5 * time.Minute

// bean is what lasts from one poll to the next.
type bean struct {
	name string // canonical
	meta []byte

	// attributes are those to ask for, sorted.
	attributes []string
	// trustedUntil is in the past unless the bean says that its attributes never change.
	trustedUntil time.Time
	// asideUntil holds the attributes that are too costly to try at every poll.
	asideUntil map[string]time.Time
}

func newBean(name mbean.Name, url mbean.URL) *bean {
	member := func(dst []byte, key, value string) []byte {
		return event.AppendString(event.AppendKey(event.AppendComma(dst), key), event.BytesOf(value))
	}
	b := &bean{name: name.String()}
	meta := member(member(member([]byte("{"), "bean", b.name), "url", url.String()), "domain", name.Domain)
	meta = append(meta, `,"properties":{`...)
	for _, property := range name.Properties {
		meta = member(meta, property.Key, property.Unquoted())
	}
	b.meta = append(meta, "}}"...)
	return b
}

func (b *bean) describe(info mbean.Info, now time.Time) {
	maps.DeleteFunc(b.asideUntil, func(_ string, until time.Time) bool { return !now.Before(until) })
	b.attributes = slices.DeleteFunc(info.Readable, b.isAside)
	if info.Immutable {
		b.trustedUntil = now.Add(memory)
	}
}

func (b *bean) isAside(attribute string) bool {
	_, aside := b.asideUntil[attribute]
	return aside
}

// setAside stops asking for an attribute, until the bean is described after a while.
func (b *bean) setAside(attribute string, now time.Time) {
	if b.asideUntil == nil {
		b.asideUntil = map[string]time.Time{}
	}
	b.asideUntil[attribute] = now.Add(memory)
	b.attributes = slices.DeleteFunc(slices.Clone(b.attributes), b.isAside)
}
