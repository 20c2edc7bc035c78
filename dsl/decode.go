package dsl

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// Decode fills a config struct, by its pointer, from a map of settings, and
// reports every key that is unknown, missing or wrong. owner is where a missing
// key is reported, and what names the map in messages. Keys in others are
// allowed and left to the caller.
//
// Besides strings, numbers, bools, lists, maps and structs, a setting can be a
// time.Duration, an encoding.TextUnmarshaler, a *Node or any type in values.go.
func (d *Document) Decode(settings, owner *Node, what string, config any, others ...string) {
	SetDefaults(config)
	d.decodeStruct(settings, owner, what, reflect.ValueOf(config).Elem(), others)
}

func (d *Document) decodeStruct(n, owner *Node, what string, v reflect.Value, others []string) {
	if n.Kind != Map && n.Kind != Null {
		d.mismatch(n, "%s takes a map of settings, not %s", what, n.Kind)
		return
	}
	settings := Settings(v.Type())
	for _, entry := range n.Entries {
		if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Name == entry.Key.Text }); i >= 0 {
			d.decodeSetting(entry, settings[i], v.FieldByIndex(settings[i].Field.Index))
		} else if !slices.Contains(others, entry.Key.Text) {
			d.reportUnknown(n, owner, entry, what, settings, others)
		}
	}
	for _, setting := range settings {
		if setting.Required && n.Get(setting.Name) == nil {
			d.Errorf(owner, "%s needs `%s`", what, setting.Name)
		}
	}
}

func (d *Document) decodeSetting(entry Entry, setting Setting, v reflect.Value) {
	n, name := entry.Value, "`"+setting.Name+"`"
	if n.Kind == Null && !n.muted {
		if setting.Required {
			d.Errorf(entry.Key, "%s has no value", name)
		}
		return
	}
	d.decode(n, entry.Key, name, v)
	if setting.Required && isEmpty(n, v) {
		d.mismatch(n, "%s is empty", name)
	}
	if setting.Enum != nil {
		d.checkEnum(n, name, setting.Enum, v)
	}
	if setting.Min != "" {
		least := reflect.New(v.Type()).Elem()
		if err := d.setScalar(setting.Min, least); err != nil {
			panic(fmt.Sprintf("the min tag of %s: %v", name, err))
		}
		if v.CanInt() && v.Int() < least.Int() || v.CanFloat() && v.Float() < least.Float() {
			d.mismatch(n, "%s must be at least %s", name, setting.Min)
		}
	}
}

func isEmpty(n *Node, v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() == 0
	}
	return n.Kind == String && (v.Kind() == reflect.String || v.Type() == reflect.TypeFor[Secret]()) && v.IsZero()
}

func (d *Document) checkEnum(n *Node, name string, choices []string, v reflect.Value) {
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, v.String()) }); i >= 0 {
		v.SetString(choices[i])
		return
	}
	d.mismatch(n, "%s cannot be `%s`", name, v.String()).Suggest(v.String(), choices)
	// What follows from the setting is then checked against a value that exists.
	v.SetString(choices[0])
}

// mismatch reports a value as wrong, and keeps later checks from doing so again.
func (d *Document) mismatch(n *Node, format string, args ...any) *Diagnostic {
	defer func() { n.muted = true }()
	return d.Errorf(n, format, args...)
}

func (d *Document) decode(n, key *Node, name string, v reflect.Value) {
	target := v.Addr().Interface()
	d.places[target] = Entry{key, n}
	switch target := target.(type) {
	case **Node:
		*target = n
	case *Template:
		target.Node = n
	case *Expression:
		if target.Node = n; !n.IsScalar() {
			d.mismatch(n, "%s takes an expression, not %s", name, n.Kind).Hint("quote an expression that starts with `[` or `{`")
		}
	case *Field, *Secret, encoding.TextUnmarshaler:
		d.decodeScalar(n, name, v)
	default:
		d.decodeByKind(n, key, name, v)
	}
}

func (d *Document) decodeByKind(n, key *Node, name string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		setDefaults(v.Elem())
		d.decode(n, key, name, v.Elem())
	case reflect.Struct:
		d.decodeStruct(n, key, name, v, nil)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, entry := range d.entries(n, name) {
			value := reflect.New(v.Type().Elem()).Elem()
			setDefaults(value)
			d.decode(entry.Value, entry.Key, "`"+entry.Key.Text+"`", value)
			v.SetMapIndex(reflect.ValueOf(entry.Key.Text).Convert(v.Type().Key()), value)
		}
	case reflect.Slice:
		d.decodeSlice(n, name, v)
	default:
		d.decodeScalar(n, name, v)
	}
}

func (d *Document) entries(n *Node, name string) []Entry {
	if n.Kind != Map {
		if problem := d.mismatch(n, "%s takes a map, not %s", name, n.Kind); n.Kind == List {
			problem.Hint("write `name: value` entries, with no `-` or brackets")
		}
	}
	return n.Entries
}

type namedEntry interface{ entry(key *Node) any }

// IsOrderedMap reports whether a setting's type is a []Named[T].
func IsOrderedMap(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && reflect.PointerTo(t.Elem()).Implements(reflect.TypeFor[namedEntry]())
}

func (d *Document) decodeSlice(n *Node, name string, v reflect.Value) {
	if IsOrderedMap(v.Type()) {
		entries := d.entries(n, name)
		v.Set(reflect.MakeSlice(v.Type(), len(entries), len(entries)))
		for i, entry := range entries {
			value := reflect.ValueOf(v.Index(i).Addr().Interface().(namedEntry).entry(entry.Key)).Elem()
			setDefaults(value)
			d.decode(entry.Value, entry.Key, "`"+entry.Key.Text+"`", value)
		}
		return
	}
	items := n.Items
	if n.Kind != List {
		items = []*Node{n}
	}
	switch element := v.Type().Elem(); {
	case element.Kind() == reflect.Struct && len(Settings(element)) > 0:
		name = "an item of " + name
	case element != reflect.TypeFor[Expression]() && element != reflect.TypeFor[Template]():
		items = d.SplitLoneVariables(items)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		setDefaults(v.Index(i))
		d.decode(item, item, name, v.Index(i))
	}
}

// SplitLoneVariables makes an item of each comma-separated part of a lone ${…}.
func (d *Document) SplitLoneVariables(items []*Node) (split []*Node) {
	for _, item := range items {
		if !loneVariable.MatchString(item.Text) {
			split = append(split, item)
			continue
		}
		for part := range strings.SplitSeq(d.Expand(item), ",") {
			if part = strings.TrimSpace(part); part != "" {
				clone := *item
				clone.expanded = &part
				split = append(split, &clone)
			}
		}
	}
	return split
}

func (d *Document) decodeScalar(n *Node, name string, v reflect.Value) {
	if !n.IsScalar() || n.Kind == Null {
		problem := d.mismatch(n, "%s takes one value, not %s", name, n.Kind)
		if n.Kind == Map && strings.HasPrefix(d.sourceFrom(n.Position), "{") {
			problem.Hint("quote a value that starts with `{`")
		}
		return
	}
	if _, secret := v.Addr().Interface().(*Secret); !secret && strings.Contains(n.Text, "{{") && strings.Contains(n.Text, "}}") {
		d.mismatch(n, "%s cannot vary by event", name).Hint("give a fixed value, or a variable such as ${NAME}")
		return
	}
	text := d.Expand(n)
	if secret, ok := v.Addr().Interface().(*Secret); ok {
		secret.value = text
		d.AddSecret(n, text)
	} else if err := d.setScalar(text, v); err != nil {
		message, hint, _ := strings.Cut(err.Error(), ": write ")
		if problem := d.mismatch(n, "%s: %s", name, message); hint != "" {
			problem.Hint("write %s", hint)
		}
	}
	if field, ok := v.Addr().Interface().(*Field); ok {
		field.Node = n
	}
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (d *Document) setScalar(text string, v reflect.Value) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *File:
		if text != "" {
			*target = File(d.Resolve(text))
		}
	case *Field:
		target.Path, err = event.ParsePath(text)
	case *time.Duration:
		*target, err = ParseDuration(text)
	case *URL:
		err = target.UnmarshalText([]byte(strings.TrimSpace(text)))
		password, _ := target.User.Password()
		d.Secrets.Add(password)
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	default:
		err = setBasic(text, v)
	}
	return err
}

func setBasic(text string, v reflect.Value) error {
	number := strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		value, ok := booleans[strings.ToLower(strings.TrimSpace(text))]
		if !ok {
			return fmt.Errorf("`%s` is not a bool: write true or false", text)
		}
		v.SetBool(value)
	case v.CanInt():
		value, err := strconv.ParseInt(number, 10, v.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%s is out of range", text)
		} else if err != nil {
			return fmt.Errorf("`%s` is not a whole number", text)
		}
		v.SetInt(value)
	case v.CanFloat():
		value, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("`%s` is not a number", text)
		}
		v.SetFloat(value)
	default:
		panic("a setting cannot have the type " + v.Type().String())
	}
	return nil
}
