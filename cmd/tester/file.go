// Package tester runs *.test.yaml files: events go into a compiled pipeline, with
// a fixed clock and seed and no servers, and what comes out is compared.
package tester

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/dsl"
)

// file is the top level of a test file.
type file struct {
	Pipeline dsl.File `yaml:"pipeline"`
	Tests    []test   `yaml:"tests" required:"true"`
}

type test struct {
	Name   *dsl.Node              `yaml:"name"`
	Env    map[string]*dsl.Node   `yaml:"env"`
	Now    instant                `yaml:"now"`
	Seed   int64                  `yaml:"seed"`
	Input  *dsl.Node              `yaml:"input"`
	Expect []dsl.Named[*dsl.Node] `yaml:"expect" required:"true"`
}

// SetDefaults implements dsl.Defaulter.
func (t *test) SetDefaults() {
	t.Now, t.Seed = instant(time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)), 1
}

func (t *test) lookupEnv(name string) (string, bool) {
	if n := t.Env[name]; n != nil {
		return n.Text, true
	}
	return "", false
}

type instant time.Time

func (i *instant) UnmarshalText(text []byte) error {
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if t, err := time.Parse(layout, string(text)); err == nil {
			*i = instant(t.UTC())
			return nil
		}
	}
	return errors.New("not a time: write it like 2025-01-31T12:00:00Z")
}

// Content is the part of an event that inputs and expectations spell alike.
type Content struct {
	Event  dsl.Template `yaml:"$event"`
	Hex    *dsl.Node    `yaml:"$hex"`
	Base64 *dsl.Node    `yaml:"$base64"`
	Meta   *dsl.Node    `yaml:"$meta"`
}

// decodeItem reads one event of a list into a struct that embeds Content. A map
// with none of the struct's keys, and any other value, is the body itself.
func decodeItem(doc *dsl.Document, n *dsl.Node, what string, item any, content *Content) {
	settings := dsl.Settings(reflect.TypeOf(item).Elem())
	if !slices.ContainsFunc(settings, func(s dsl.Setting) bool { return n.Get(s.Name) != nil }) {
		dsl.SetDefaults(item)
		content.Event.Node = n
		return
	}
	doc.Decode(n, n, what, item)
	// Here null is a value: a tombstone.
	content.Event.Node = n.Get("$event")
	if given := slices.DeleteFunc([]*dsl.Node{content.Event.Node, content.Hex, content.Base64}, isNil); len(given) > 1 {
		doc.Errorf(given[1], "an event has one body: give only one of `$event`, `$hex` and `$base64`")
	}
	requireMap(doc, "$meta", content.Meta)
}

func isNil(n *dsl.Node) bool { return n == nil }

func requireMap(doc *dsl.Document, name string, n *dsl.Node) {
	if n != nil && n.Kind != dsl.Map {
		doc.Errorf(n, "`%s` takes a map, not %s", name, n.Kind)
	}
}

// binary returns the bytes of $hex or $base64, or nil if there is neither.
func (c *Content) binary(doc *dsl.Document) []byte {
	n, name, decode := c.Hex, "hex", hex.DecodeString
	if n == nil {
		n, name, decode = c.Base64, "base64", base64.StdEncoding.DecodeString
	}
	if n == nil {
		return nil
	}
	decoded, err := decode(strings.Join(strings.Fields(n.Text), ""))
	if err != nil || !n.IsScalar() {
		doc.Errorf(n, "this is not %s", name)
	}
	return append([]byte{}, decoded...)
}

// itemsOf lets one event stand for a list of one.
func itemsOf(n *dsl.Node) []*dsl.Node {
	if n.Kind == dsl.List || n.Kind == dsl.Null {
		return n.Items
	}
	return []*dsl.Node{n}
}
