// Package reference describes the pipeline language, as a JSON Schema and as pages,
// from the config structs of the catalog and their comments.
package reference

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/dataflow/dataflow/dsl"
)

// form is how a value is written in YAML.
type form uint8

const (
	scalar   form = iota
	anything      // a template, or a node that its owner reads
	settings
	listOf
	mapOf
)

// value describes what a setting takes.
type value struct {
	form form
	// name is the type as the pages spell it.
	name     string
	element  *value
	settings []setting
}

type setting struct {
	dsl.Setting
	*value
	description string
	// fallback is the default as JSON would hold it, or nil.
	fallback any
}

var namedTypes = map[reflect.Type]*value{
	reflect.TypeFor[*dsl.Node]():      {form: anything, name: "YAML"},
	reflect.TypeFor[dsl.Template]():   {form: anything, name: "template"},
	reflect.TypeFor[dsl.Expression](): {name: "expression"},
	reflect.TypeFor[dsl.Field]():      {name: "path"},
	reflect.TypeFor[dsl.Secret]():     {name: "secret"},
	reflect.TypeFor[dsl.File]():       {name: "file"},
	reflect.TypeFor[dsl.Size]():       {name: "size"},
	reflect.TypeFor[dsl.URL]():        {name: "URL"},
	reflect.TypeFor[dsl.HostPort]():   {name: "host:port"},
	reflect.TypeFor[time.Duration]():  {name: "duration"},
}

// describe follows dsl.Document.Decode. v holds the defaults.
func (c Comments) describe(v reflect.Value) *value {
	t := v.Type()
	switch {
	case namedTypes[t] != nil:
		return namedTypes[t]
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &value{name: "string"}
	case t.Kind() == reflect.Pointer:
		return c.describeType(t.Elem())
	case t.Kind() == reflect.Struct:
		return c.describeStruct(v)
	case dsl.IsOrderedMap(t):
		entry, _ := t.Elem().FieldByName("Value")
		return container(mapOf, "map", c.describeType(entry.Type))
	case t.Kind() == reflect.Map:
		return container(mapOf, "map", c.describeType(t.Elem()))
	case t.Kind() == reflect.Slice:
		return container(listOf, "list", c.describeType(t.Elem()))
	case v.CanInt():
		return &value{name: "int"}
	case v.CanFloat():
		return &value{name: "float"}
	default:
		return &value{name: t.Kind().String()}
	}
}

func container(f form, name string, element *value) *value {
	return &value{form: f, name: name + " of " + element.name, element: element}
}

func (c Comments) describeType(t reflect.Type) *value {
	v := reflect.New(t)
	dsl.SetDefaults(v.Interface())
	return c.describe(v.Elem())
}

func (c Comments) describeStruct(v reflect.Value) *value {
	described := &value{form: settings, name: "settings"}
	for _, s := range dsl.Settings(v.Type()) {
		field, owner := v.FieldByIndex(s.Field.Index), v.FieldByIndex(s.Field.Index[:len(s.Field.Index)-1]).Type()
		described.settings = append(described.settings, setting{
			Setting: s, value: c.describe(field), description: c.about(owner, s.Field.Name), fallback: fallbackOf(field),
		})
	}
	return described
}

func fallbackOf(v reflect.Value) any {
	if v.Kind() == reflect.Bool {
		return v.Bool()
	}
	if v.IsZero() {
		return nil
	}
	switch known := v.Interface().(type) {
	case time.Duration:
		return shortDuration.Replace(known.String())
	case fmt.Stringer:
		return known.String()
	}
	switch v.Kind() {
	case reflect.Struct, reflect.Map:
		return nil
	case reflect.Pointer:
		return fallbackOf(v.Elem())
	case reflect.Slice:
		var items []any
		for _, item := range v.Seq2() {
			items = append(items, fallbackOf(item))
		}
		return items
	default:
		return v.Interface()
	}
}

var shortDuration = strings.NewReplacer("h0m0s", "h", "m0s", "m")
