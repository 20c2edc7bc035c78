package avro

import (
	"fmt"
	"hash"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/dataflow/dataflow/engine/event"
)

// compiler turns the library's tree of a schema into nodes.
type compiler struct {
	definitions map[string]*avro.SchemaNode
	named       map[string]*node
	shape       hash.Hash
	err         error
}

func isNamed(s *avro.SchemaNode) bool {
	return s.Type == "record" || s.Type == "error" || s.Type == "enum" || s.Type == "fixed"
}

func fullName(s *avro.SchemaNode) string {
	if s.Namespace == "" || strings.Contains(s.Name, ".") {
		return s.Name
	}
	return s.Namespace + "." + s.Name
}

func (c *compiler) collect(s *avro.SchemaNode) {
	if s == nil {
		return
	}
	if isNamed(s) {
		c.definitions[fullName(s)] = s
	}
	for i := range s.Fields {
		c.collect(&s.Fields[i].Type)
	}
	for i := range s.Branches {
		c.collect(&s.Branches[i])
	}
	c.collect(s.Items)
	c.collect(s.Values)
}

var primitives = map[string]node{
	"null": {kind: nullKind}, "boolean": {kind: boolKind}, "string": {kind: stringKind},
	"int": {kind: intKind, bits: 32}, "long": {kind: intKind, bits: 64},
	"float": {kind: floatKind}, "double": {kind: doubleKind}, "bytes": {kind: bytesKind, size: withLength},
}

func (c *compiler) compile(s *avro.SchemaNode, namespace string) *node {
	n := &node{}
	if isNamed(s) {
		name := fullName(s)
		if fmt.Fprintf(c.shape, "%q", name); c.named[name] != nil {
			return c.named[name]
		}
		c.named[name], namespace = n, name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
	switch s.Type {
	case "record", "error":
		c.record(n, s, namespace)
	case "enum":
		n.kind, n.ordinals = enumKind, map[string]int64{}
		for i, symbol := range s.Symbols {
			n.symbols, n.ordinals[symbol] = append(n.symbols, event.AppendString(nil, []byte(symbol))), int64(i)
		}
	case "fixed":
		n.kind, n.size = bytesKind, s.Size
	case "array":
		n.kind, n.elem = arrayKind, c.compile(s.Items, namespace)
	case "map":
		n.kind, n.elem = mapKind, c.compile(s.Values, namespace)
	case "union":
		n.kind = unionKind
		for i := range s.Branches {
			n.branches = append(n.branches, c.compile(&s.Branches[i], namespace))
		}
	default:
		primitive, ok := primitives[s.Type]
		if !ok {
			return c.reference(s.Type, namespace)
		}
		*n = primitive
	}
	if s.LogicalType != "" && s.OkLogicalType() {
		n.applyLogicalType(s)
	}
	fmt.Fprintf(c.shape, "%v%q;", []any{n.kind, n.bits, n.size, n.scale, n.clock, len(n.fields), len(n.branches)}, n.symbols)
	return n
}

func (c *compiler) reference(name, namespace string) *node {
	for _, candidate := range []string{namespace + "." + name, name} {
		if definition := c.definitions[candidate]; definition != nil {
			return c.compile(definition, "")
		}
	}
	c.err = fmt.Errorf("unknown type %q", name)
	return &node{}
}

func (c *compiler) record(n *node, s *avro.SchemaNode, namespace string) {
	n.kind = recordKind
	for i := range s.Fields {
		declared := &s.Fields[i]
		fmt.Fprintf(c.shape, "%q", declared.Name)
		f := field{name: declared.Name, node: c.compile(&declared.Type, namespace)}
		if declared.HasDefault {
			f.fallback = sync.OnceValues(func() ([]byte, error) {
				schema, err := declared.Type.Schema(avro.WithLaxNames(nil))
				if err != nil {
					return nil, err
				}
				return schema.Encode(declared.Default)
			})
		}
		if i > 0 {
			f.key = []byte{','}
		}
		f.key = event.AppendKey(f.key, f.name)
		n.fields = append(n.fields, f)
		n.names.Add(f.name, declared.Aliases...)
	}
}
