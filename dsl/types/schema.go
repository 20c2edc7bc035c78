package types

import (
	"strings"

	"github.com/dataflow/dataflow/dsl"
)

// Names lists the types that a schema can spell with one word.
var Names = []string{"string", "int", "float", "bool", "time", "any"}

var (
	byName = map[string]*Type{"string": String, "int": Int, "float": Float, "bool": Bool, "time": Time, "any": Any}
	// What other languages call them.
	synonyms = map[string]string{
		"str": "string", "text": "string", "integer": "int", "long": "int", "int64": "int", "int32": "int",
		"number": "float", "double": "float", "float64": "float", "boolean": "bool",
		"timestamp": "time", "datetime": "time", "date": "time", "object": "any", "map": "any", "list": "[any]", "array": "[any]",
	}
)

// ParseSchema reads a schema setting: a map of fields.
func ParseSchema(doc *dsl.Document, n *dsl.Node) *Type {
	if n.Kind != dsl.Map {
		doc.Errorf(n, "`schema` takes a map of field names to types, not %s", n.Kind)
		return Any
	}
	return parse(doc, n)
}

func parse(doc *dsl.Document, n *dsl.Node) *Type {
	switch {
	case n.Kind == dsl.Map:
		fields := make([]Field, len(n.Entries))
		for i, entry := range n.Entries {
			fields[i] = Field{entry.Key.Text, parse(doc, entry.Value)}
		}
		return Object(fields...)
	case n.Kind == dsl.List && len(n.Items) == 1:
		return ListOf(parse(doc, n.Items[0]))
	case n.Kind == dsl.List:
		doc.Errorf(n, "a list type names one type of element").Hint("write it like [string]")
		return Any
	}
	name := strings.ToLower(n.Text)
	depth := len(name) - len(strings.TrimLeft(name, "["))
	t := byName[strings.TrimSuffix(name[depth:], strings.Repeat("]", depth))]
	if t == nil || depth > dsl.MaxDepth {
		problem := doc.Errorf(n, "unknown type `%s`", n.Text)
		if synonym := synonyms[name]; synonym != "" {
			problem.Hint("did you mean `%s`?", synonym)
		}
		problem.Suggest(name, Names)
		return Any
	}
	for range depth {
		t = ListOf(t)
	}
	return t
}
