// Package avro converts between Avro's binary encoding and JSON. A schema is
// compiled once into a tree of nodes, and a record is then transcoded from bytes
// to bytes with nothing built in between.
package avro

import (
	"crypto/sha256"
	"encoding/hex"
	"math/big"

	"github.com/twmb/avro"

	"github.com/dataflow/dataflow/dsl/types"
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
