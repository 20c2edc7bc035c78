package reference

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/engine"
)

// schema is the part of JSON Schema that we use. Draft 7 is what editors know best.
type schema struct {
	Dialect     string   `json:"$schema,omitempty"`
	Ref         string   `json:"$ref,omitempty"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Default     any      `json:"default,omitempty"`
	Type        []string `json:"type,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`

	Minimum json.Number `json:"minimum,omitempty"`
	Items   *schema     `json:"items,omitempty"`

	Required          []string           `json:"required,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]*schema `json:"patternProperties,omitempty"`
	// Others is a *schema, or false to refuse them.
	Others any `json:"additionalProperties,omitempty"`

	AnyOf []*schema `json:"anyOf,omitempty"`
	AllOf []*schema `json:"allOf,omitempty"`
	If    *schema   `json:"if,omitempty"`
	Then  *schema   `json:"then,omitempty"`

	Definitions map[string]*schema `json:"definitions,omitempty"`
}

var roles = []engine.Role{engine.SourceRole, engine.TransformRole, engine.SinkRole}

// Schema returns the JSON Schema of pipeline files.
func Schema(catalog spec.Catalog, comments Comments) ([]byte, error) {
	root := comments.describeType(reflect.TypeFor[compiler.File]()).schema()
	root.Dialect, root.Title, root.Type = "http://json-schema.org/draft-07/schema#", "dataflow pipeline", []string{"object"}
	root.PatternProperties = map[string]*schema{"^x-": {Description: "A place for YAML anchors."}}
	root.Definitions = map[string]*schema{}
	for _, role := range roles {
		kinds := &schema{Description: "What kind of " + string(role) + " this is."}
		node := &schema{Type: []string{"object"}, Required: []string{"type"}, Properties: map[string]*schema{"type": kinds}}
		for _, entry := range catalog {
			if entry.Role == role {
				root.Definitions[pageName(entry)] = nodeSchema(entry, comments)
				kinds.Enum = append(kinds.Enum, entry.Type)
				node.AllOf = append(node.AllOf, &schema{
					If:   &schema{Required: []string{"type"}, Properties: map[string]*schema{"type": {Enum: []string{entry.Type}}}},
					Then: &schema{Ref: "#/definitions/" + pageName(entry)},
				})
			}
		}
		root.Properties[string(role)+"s"].Others = node
	}
	return indented(root)
}

func indented(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	return out.Bytes(), err
}

func nodeSchema(entry spec.Node, comments Comments) *schema {
	s := comments.describeType(entry.Config).schema()
	s.Description = comments.about(entry.Config, "")
	s.Properties["type"] = &schema{Description: s.Description}
	if entry.Role != engine.SourceRole {
		inputs := container(listOf, "list", &value{name: "string"}).schema()
		inputs.Description = "The nodes to read, each as `node`, `node.port` or `node.rejected`."
		s.Properties["inputs"], s.Required = inputs, append(s.Required, "inputs")
	}
	return s
}

// Any scalar may come from a variable, and a setting left empty keeps its default.
// A pattern applies only to strings, so a list of types needs no anyOf.
const variable = `\$\{`

var scalars = map[string]schema{
	"int":      {Type: []string{"integer", "string", "null"}, Pattern: `^[-+]?[0-9_]+$|` + variable},
	"float":    {Type: []string{"number", "string", "null"}, Pattern: `^[-+]?[0-9_.eE+-]+$|` + variable},
	"bool":     {Type: []string{"boolean", "string", "null"}, Pattern: `^(true|false|yes|no|on|off)$|` + variable},
	"duration": {Type: []string{"string", "integer", "null"}, Pattern: `^(0|[0-9]+ ?d|([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+)$|` + variable},
	"size":     {Type: []string{"string", "integer", "null"}, Pattern: `^[0-9.]+ ?([kKmMgGtT][iI]?)?[bB]?$|` + variable},
}

func (v *value) schema() *schema {
	switch v.form {
	case anything:
		return &schema{}
	case listOf:
		// One value stands for a list of one.
		return &schema{AnyOf: []*schema{{Type: []string{"array"}, Items: v.element.schema()}, v.element.schema()}}
	case mapOf:
		return &schema{Type: []string{"object", "null"}, Others: v.element.schema()}
	case settings:
		s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: false}
		for _, setting := range v.settings {
			if s.Properties[setting.Name] = setting.schema(); setting.Required {
				s.Required = append(s.Required, setting.Name)
			}
		}
		return s
	}
	if s, ok := scalars[v.name]; ok {
		return &s
	}
	return &schema{Type: []string{"string", "number", "boolean", "null"}}
}

func (s setting) schema() *schema {
	described := s.value.schema()
	if s.Enum != nil {
		described = &schema{AnyOf: []*schema{{Enum: s.Enum}, {Type: []string{"string", "null"}, Pattern: variable}}}
	}
	if s.name == "int" || s.name == "float" {
		described.Minimum = json.Number(s.Min)
	}
	described.Description, described.Default = s.description, s.fallback
	return described
}
