package connector

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/engine/event"
)

// chain builds the nodes between a pipeline's source and its sink.
type chain struct {
	t *translation
	// nodes lists the source, and then each transform.
	nodes []string
	// open is the last node if that is a `map`, and steps are its steps.
	open  *importer.Map
	steps importer.Steps

	// key is nil if the key reaches nothing, so that it need not be read.
	key, value *side
	// topic and timestamp are expressions for the record's own.
	topic, timestamp string
	// fromKafka says that records have partitions and offsets.
	fromKafka bool
	// setsHeaders says that a transform adds a header.
	setsHeaders bool
	// dropped lists the headers that a step removes, which the compiler refuses to read by name.
	dropped []string
}

// side is a record's key or its value.
type side struct {
	path  event.Path
	shape shape
	// dates lists the fields that Connect would hold as a java.util.Date.
	dates []string
	// changed says that a transform has edited it.
	changed bool
	// extracted says that it is a field of what the converter gave, and so may be text.
	extracted bool
}

func keySide(s shape) *side   { return &side{path: event.MetaPath("key"), shape: s} }
func valueSide(s shape) *side { return &side{shape: s} }

func (s *side) isKey() bool { return s.path.Meta }

// read is an expression for the side, or for a field of it.
func (s *side) read(keys ...string) string { return importer.Field(s.path.Child(keys...)) }

// at is the path of the side, or of a field of it.
func (s *side) at(keys ...string) string { return importer.Path(s.path.Child(keys...)) }

func (c *chain) last() string { return c.nodes[len(c.nodes)-1] }

// headers is an expression for the record's headers that is never nil.
func (c *chain) headers() string {
	if c.fromKafka {
		return "$meta.headers"
	}
	return "($meta.headers ?? {})"
}

// header is an expression for a header.
func (c *chain) header(name string) string {
	if slices.Contains(c.dropped, name) {
		return "get($meta.headers, " + importer.Quote(name) + ")"
	}
	return importer.Field(headerPath(name))
}

func headerPath(name string) event.Path { return event.MetaPath("headers", name) }

func (c *chain) node(name, kind string) *importer.Map {
	for base, n := name, 2; slices.Contains(c.nodes, name); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	m := c.t.Transform(name, kind, c.last())
	c.nodes, c.open, c.steps = append(c.nodes, name), nil, nil
	return m
}

// filter drops the records for which a condition does not hold.
func (c *chain) filter(condition string) *importer.Entry {
	return c.node("kept", "filter").Set("when", importer.Raw(condition))
}

// step adds a step, which runs if each of the conditions that are not empty holds.
func (c *chain) step(action string, value importer.Value, conditions ...string) *importer.Entry {
	if c.open == nil {
		c.open = c.node("edited", "map")
	}
	entry := c.steps.Add(action, value, allOf(conditions...))
	c.open.Set("steps", importer.List(c.steps))
	return entry
}

func allOf(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "" })
	for i, condition := range conditions {
		if len(conditions) > 1 && strings.Contains(condition, " or ") {
			conditions[i] = "(" + condition + ")"
		}
	}
	return strings.Join(conditions, " and ")
}

// assign is the value of a `set` with one path.
func assign(path string, value importer.Value) *importer.Map {
	m := &importer.Map{}
	m.Set(path, value)
	return m
}

// unwrap takes JsonConverter's payload out of its wrapper.
func (c *chain) unwrap(s *side) {
	whole, present := s.read(), ""
	if s.isKey() {
		present = whole + " != nil"
	} else {
		c.filter("payload != nil or 'payload' not in $event").Note("Skips null values, as the connector does.")
	}
	c.step("reject", importer.Text(`JsonConverter with schemas.enable needs "schema" and "payload", and no other field`), present,
		fmt.Sprintf("type(%s) != 'map' or len(%[1]s) != 2 or 'schema' not in %[1]s or 'payload' not in %[1]s", whole)).
		Note("JsonConverter with schemas.enable=true. The payload goes on as it is: the schema's defaults, dates and decimals are not applied.")
	if s.isKey() {
		c.extract(s, "", "payload")
	} else {
		c.step("set", assign(s.at(), importer.Template("payload")))
	}
}

// extract replaces a side by one of its fields. A value that becomes null is a
// tombstone, which the Splunk connector skips.
func (c *chain) extract(s *side, when string, keys ...string) (first *importer.Entry) {
	field := s.read(keys...)
	switch {
	case s.isKey():
		first = c.step("remove", importer.ListOf[importer.Raw](s.at()), when, field+" == nil")
	case when == "":
		first = c.filter(field + " != nil")
	default:
		first = c.filter(field + " != nil or " + not(when))
	}
	c.step("set", assign(s.at(), importer.Template(field)), when)
	return first
}

func not(condition string) string {
	if inner, negated := strings.CutPrefix(condition, "not ("); negated {
		return strings.TrimSuffix(inner, ")")
	}
	return "not (" + condition + ")"
}
