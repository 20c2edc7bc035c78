// Package avro converts between Avro's binary encoding and JSON. A schema is
// compiled once into a tree of nodes, and a record is then transcoded from bytes
// to bytes with nothing built in between.
package avro

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"math/big"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

type kind uint8

const (
	nullKind kind = iota
	boolKind
	intKind
	floatKind
	doubleKind
	stringKind
	bytesKind
	enumKind
	arrayKind
	mapKind
	unionKind
	recordKind
	timeKind
	decimalKind
	uuidKind
)

// The sizes of bytes that are not fixed.
const (
	withLength = -1
	toTheEnd   = -2
)

// node is one type of a schema. Named types can make cycles.
type node struct {
	kind kind
	bits int // of an int or a time
	size int // of a fixed, or else withLength or toTheEnd

	fields   []field
	names    transcode.Names
	elem     *node
	branches []*node
	symbols  [][]byte // as JSON strings
	ordinals map[string]int64
	clock    clock
	scale    int
	bound    *big.Int // the least magnitude that a decimal cannot hold
}

type field struct {
	name string
	key  []byte // `"name":`, after a comma unless it is the first
	*node
	// fallback encodes the default. It is nil if there is none.
	fallback func() ([]byte, error)
}

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root        *node
	name        string
	named       map[string]*node
	fingerprint string
}

// Parse compiles a schema that may name the types of others. Each of those comes
// after the ones that it needs.
func Parse(text string, others ...string) (*Schema, error) {
	// Other writers allow names that the specification does not, such as a-b.
	lax := avro.WithLaxNames(nil)
	var cache avro.SchemaCache
	for _, other := range others {
		// One that is wrong, or repeats a name, matters only if text needs it.
		_, _ = cache.Parse(other, lax)
	}
	parsed, err := cache.Parse(text, lax)
	if err != nil {
		return nil, err
	}
	root := parsed.Root()
	c := compiler{definitions: map[string]*avro.SchemaNode{}, named: map[string]*node{}, shape: sha256.New()}
	c.collect(root)
	s := &Schema{root: c.compile(root, ""), name: root.Type, named: c.named}
	if isNamed(root) {
		s.name = fullName(root)
	}
	s.fingerprint = "avro " + hex.EncodeToString(c.shape.Sum(nil)[:16])
	return s, c.err
}

// Registered is the schema as Confluent's serializers use it: where it is only
// `bytes`, they write no length.
func (s *Schema) Registered() *Schema {
	if s.root.size != withLength {
		return s
	}
	root := *s.root
	root.size = toTheEnd
	return &Schema{root: &root, name: s.name, fingerprint: s.fingerprint + " bare"}
}

// Name is the full name of the schema's type.
func (s *Schema) Name() string { return s.name }

// Holds reports whether a named type occurs in the schema.
func (s *Schema) Holds(name string) bool { return s.named[name] != nil }

// Fingerprint is equal for schemas whose bytes mean the same.
func (s *Schema) Fingerprint() string { return s.fingerprint }

// Type describes the JSON that the schema's records become.
func (s *Schema) Type() *types.Type { return s.root.jsonType(map[*node]*types.Type{}) }

func (n *node) jsonType(seen map[*node]*types.Type) *types.Type {
	switch n.kind {
	case nullKind:
		return types.Any
	case boolKind:
		return types.Bool
	case intKind:
		return types.Int
	case floatKind, doubleKind, decimalKind:
		return types.Float
	case arrayKind:
		return types.ListOf(n.elem.jsonType(seen))
	case mapKind:
		return types.MapOf(n.elem.jsonType(seen))
	case unionKind:
		return n.unionType(seen)
	case recordKind:
		if seen[n] == nil {
			seen[n] = types.Any // where the record holds itself
			fields := make([]types.Field, len(n.fields))
			for i, f := range n.fields {
				fields[i] = types.Field{Name: f.name, Type: f.jsonType(seen)}
			}
			seen[n] = types.Object(fields...)
		}
		return seen[n]
	default:
		if n.clock.layout == instantLayout {
			return types.Time
		}
		return types.String
	}
}

func (n *node) unionType(seen map[*node]*types.Type) *types.Type {
	t := types.Nil
	for _, branch := range n.branches {
		if branch.kind != nullKind {
			t = types.Unify(t, branch.jsonType(seen))
		}
	}
	if t == types.Nil {
		return types.Any
	}
	return t
}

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
