package protobuf

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dataflow/dataflow/dsl/types"
)

// Message is a message type that records can have. It is safe for concurrent use.
type Message struct {
	root    *plan
	indexes []int
}

// Name is the message's full name.
func (m *Message) Name() string { return m.root.name }

// Indexes is the message's place among its siblings, at each level of its file.
func (m *Message) Indexes() []int { return m.indexes }

// Holds reports whether a message type occurs in this one.
func (m *Message) Holds(name string) bool {
	return slices.ContainsFunc(m.plans(), func(p *plan) bool { return p.name == name })
}

// plans lists the message's type and every type within it.
func (m *Message) plans() []*plan {
	plans, seen := []*plan{m.root}, map[*plan]bool{m.root: true, nil: true}
	for i := 0; i < len(plans); i++ {
		for j := range plans[i].fields {
			if inner := plans[i].fields[j].message; !seen[inner] {
				plans, seen[inner] = append(plans, inner), true
			}
		}
	}
	return plans
}

// Fingerprint is equal for messages whose bytes mean the same.
func (m *Message) Fingerprint() string {
	shape := sha256.New()
	for _, p := range m.plans() {
		fmt.Fprintf(shape, "%q{", p.name)
		for i := range p.fields {
			f := &p.fields[i]
			if fmt.Fprintf(shape, "%q%v%q", f.name, []any{f.number, f.kind, f.repeated, f.oneof, f.numbers}, f.absent); f.message != nil {
				fmt.Fprintf(shape, "%q", f.message.name)
			}
		}
	}
	return "protobuf " + hex.EncodeToString(shape.Sum(nil)[:16])
}

// Type describes the JSON that the message's records become.
func (m *Message) Type() *types.Type { return m.root.jsonType(map[*plan]*types.Type{}) }

func (p *plan) jsonType(seen map[*plan]*types.Type) *types.Type {
	switch p.form {
	case timestampForm:
		return types.Time
	case durationForm:
		return types.String
	case decimalForm:
		return types.Float
	case valueForm:
		return types.Any
	case wrapperForm:
		return p.fields[0].jsonType(seen)
	default:
		if seen[p] == nil {
			seen[p] = types.Any // where the message holds itself
			fields := make([]types.Field, len(p.fields))
			for i := range p.fields {
				fields[i] = types.Field{Name: p.fields[i].name, Type: p.fields[i].jsonType(seen)}
			}
			seen[p] = types.Object(fields...)
		}
		return seen[p]
	}
}

func (f *field) jsonType(seen map[*plan]*types.Type) *types.Type {
	if f.isMap() {
		return types.MapOf(f.message.fields[1].jsonType(seen))
	}
	t := types.Int
	switch f.kind {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		t = f.message.jsonType(seen)
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.EnumKind:
		t = types.String
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		t = types.Float
	case protoreflect.BoolKind:
		t = types.Bool
	default:
	}
	if f.repeated {
		return types.ListOf(t)
	}
	return t
}
