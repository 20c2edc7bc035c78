package dsl

import (
	"reflect"
	"strings"
	"sync"
)

// Setting is one field of a config struct. Its tags are:
//
//	yaml:"name"      the key; a field without one is not a setting
//	required:"true"  the key must be there, and not empty
//	enum:"a,b"       the choices, in any letter case
//	min:"1"          the least number, size or duration
//
// The settings of an embedded struct are the outer struct's own.
type Setting struct {
	Name     string
	Required bool
	Enum     []string
	Min      string
	Field    reflect.StructField
}

// Defaulter is a config struct with defaults. SetDefaults is called on the
// structs inside it first, so an outer struct can change their defaults.
type Defaulter interface{ SetDefaults() }

var settingsByType sync.Map

// Settings lists the settings of a config struct.
func Settings(config reflect.Type) []Setting {
	if known, ok := settingsByType.Load(config); ok {
		return known.([]Setting)
	}
	var settings []Setting
	for _, field := range reflect.VisibleFields(config) {
		name := field.Tag.Get("yaml")
		if name == "" {
			continue
		}
		setting := Setting{Name: name, Required: field.Tag.Get("required") != "", Min: field.Tag.Get("min"), Field: field}
		if enum := field.Tag.Get("enum"); enum != "" {
			setting.Enum = strings.Split(enum, ",")
		}
		settings = append(settings, setting)
	}
	settingsByType.Store(config, settings)
	return settings
}

// SetDefaults gives a config struct, by its pointer, all its defaults.
func SetDefaults(config any) { setDefaults(reflect.ValueOf(config).Elem()) }

func setDefaults(v reflect.Value) {
	if v.Kind() != reflect.Struct || !v.CanInterface() {
		return
	}
	for _, field := range v.Fields() {
		setDefaults(field)
	}
	if config, ok := v.Addr().Interface().(Defaulter); ok {
		config.SetDefaults()
	}
}

// NodeOf returns where a setting was written, given a pointer to its field, or
// to an element of it. It returns nil if the file does not give the setting.
func (d *Document) NodeOf(setting any) *Node { return d.places[setting].Value }

// KeyOf is NodeOf for the setting's key.
func (d *Document) KeyOf(setting any) *Node { return d.places[setting].Key }
