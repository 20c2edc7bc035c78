package tester

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// expected is one item of a port's list.
type expected struct {
	Content
	Settings *dsl.Node `yaml:"$settings"`
	Encoded  *dsl.Node `yaml:"$encoded"`

	at                  *dsl.Node
	bytes, encodedBytes []byte
}

func readExpected(doc *dsl.Document, n *dsl.Node, sink bool) *expected {
	e := &expected{at: n}
	decodeItem(doc, n, "an expected event", e, &e.Content)
	requireMap(doc, "$settings", e.Settings)
	for _, part := range []**dsl.Node{&e.Settings, &e.Encoded} {
		if key := doc.KeyOf(part); key != nil && !sink {
			doc.Errorf(key, "only what a sink sends has `%s`", key.Text)
		}
	}
	if e.bytes = e.binary(doc); e.Encoded != nil {
		var encoded Content
		decodeItem(doc, e.Encoded, "`$encoded`", &encoded, &encoded)
		e.encodedBytes = encoded.binary(doc)
	}
	return e
}

// seen is a copy of an event that came out.
type seen struct {
	// body is JSON, in which text and bytes are a string, and raw is what they hold.
	body, raw, meta []byte
	// The rest is for a sink: its settings as JSON, and which of them not to show.
	settings, encoded []byte
	secret            []string
}

func copyOf(e *event.Event) *seen {
	s := &seen{body: e.AppendJSONLine(nil), raw: e.AppendText(nil), meta: e.AppendMeta(nil)}
	switch {
	case e.Kind == event.Bytes && e.Body == nil:
		s.body = []byte("null")
	case e.Kind == event.Bytes:
		s.body = event.AppendString(nil, e.Body)
	}
	return s
}

func copyOfSent(v *event.View, item *engine.Item, rendered []spec.Rendered) *seen {
	s := copyOf(&v.Event)
	s.encoded, s.settings = bytes.Clone(item.Body), []byte("{")
	for _, setting := range rendered {
		// One that fails here was not needed, or the encoder would have failed too.
		value, _ := setting.Expr.Eval(v)
		s.settings = value.AppendJSON(event.AppendKey(event.AppendComma(s.settings), setting.Name))
		if setting.Secret {
			s.secret = append(s.secret, setting.Name)
		}
	}
	s.settings = append(s.settings, '}')
	return s
}

// differences lists how an event falls short. Only the body is compared whole.
func (e *expected) differences(got *seen, rejection bool) (d differences) {
	switch {
	case e.bytes != nil:
		d.compareBytes("$event", e.bytes, got.raw)
	case e.Event.Node != nil && rejection:
		d.compareRejection(e.Event.AppendJSON(nil), got.body)
	case e.Event.Node != nil:
		d.compare(place{}, e.Event.AppendJSON(nil), got.body)
	}
	if e.Meta != nil {
		d.compareNamed(place{root: "$meta"}, e.Meta.AppendJSON(nil), got.meta)
	}
	if e.Settings != nil {
		d.compareSettings(e.Settings, got)
	}
	switch encoded := bytes.TrimSuffix(got.encoded, []byte("\n")); {
	case e.Encoded == nil:
	case e.encodedBytes != nil:
		d.compareBytes("$encoded", e.encodedBytes, got.encoded)
	case !e.Encoded.IsScalar() && event.Validate(encoded) == nil:
		d.compare(place{root: "$encoded"}, e.Encoded.AppendJSON(nil), event.TrimJSON(encoded))
	case !e.Encoded.IsScalar() || strings.TrimSuffix(e.Encoded.Text, "\n") != string(encoded):
		d.addf("$encoded:\n  expected %s\n  got      %s", show(e.Encoded.AppendJSON(nil)), show(event.AppendString(nil, encoded)))
	}
	return d
}

func (d *differences) compareSettings(want *dsl.Node, got *seen) {
	for _, entry := range want.Entries {
		name, before := entry.Key.Text, len(*d)
		value := event.Lookup(got.settings, name)
		if value == nil && entry.Value.Kind != dsl.Null {
			var names []string
			for member := range event.Members(got.settings) {
				names = append(names, string(member.Name()))
			}
			d.addf("$settings.%s: the sink has no such setting here; it has [%s]", name, strings.Join(names, ", "))
		} else if value != nil {
			d.compare(place{root: "$settings"}.child(name), entry.Value.AppendJSON(nil), value)
		}
		if len(*d) > before && slices.Contains(got.secret, name) {
			*d = append((*d)[:before], "$settings."+name+": differs, and is a secret")
		}
	}
}

// compareRejection looks only at the fields that are named, and for a part of the error.
func (d *differences) compareRejection(want, got []byte) {
	if !event.IsObject(want) {
		want = append(event.AppendKey([]byte("{"), "error"), append(want, '}')...)
	}
	for member := range event.Members(want) {
		name := string(member.Name())
		at, value := place{}.child(name), event.Lookup(got, name)
		text := event.ValueOf(value, nil).Text(nil)
		switch {
		case name == "error" && bytes.Contains(text, event.ValueOf(member.Value, nil).Text(nil)):
		case name == "meta":
			d.compareNamed(at, member.Value, value)
		case name == "payload" && member.Value[0] != '"' && event.Validate(text) == nil:
			d.compare(at, member.Value, event.TrimJSON(text))
		default:
			d.compare(at, member.Value, value)
		}
	}
}

// count is an expectation of only how many events there are.
type count struct {
	Exactly int `yaml:"count" min:"0"`
	Least   int `yaml:"at_least" min:"0"`
	Most    int `yaml:"at_most" min:"0"`
}

// SetDefaults implements dsl.Defaulter.
func (c *count) SetDefaults() { c.Exactly, c.Most = -1, math.MaxInt }

func (c *count) allows(n int) bool {
	return (c.Exactly < 0 || n == c.Exactly) && n >= c.Least && n <= c.Most
}

func (c *count) String() string {
	switch {
	case c.Exactly >= 0:
		return fmt.Sprint(c.Exactly)
	case c.Most == math.MaxInt:
		return fmt.Sprint("at least ", c.Least)
	default:
		return fmt.Sprint(c.Least, " to ", c.Most)
	}
}
