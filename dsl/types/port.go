package types

import "github.com/dataflow/dataflow/engine/event"

// Port is what is known about the events on an edge of the graph.
type Port struct {
	Body    *Type
	Meta    *Type
	Secrets event.Mask
}

// Meta is the metadata that any source may give.
var Meta = Object(
	Field{"time", Time}, Field{"sample_rate", Int},
	Field{"topic", String}, Field{"partition", Int}, Field{"offset", Int}, Field{"timestamp", Time},
	Field{"key", String}, Field{"headers", MapOf(String)},
	Field{"path", String}, Field{"line", Int}, Field{"peer", String},
)

// PortOf is a port with a type of body and the usual metadata.
func PortOf(body *Type) Port { return Port{Body: body, Meta: Meta} }

// Unknown is the port after a node that did not compile. Nothing is wrong on it.
var Unknown = Port{Body: Any, Meta: Any}

// Rejected is every node's rejected port.
var Rejected = PortOf(Object(
	Field{"error", String}, Field{"node", String}, Field{"time", Time}, Field{"payload", String},
	Field{"encoding", String}, Field{"meta", Any}, Field{"masked", Bool}, Field{"truncated", Bool},
))

// Join is the port where two edges meet.
func (p Port) Join(other Port) Port {
	return Port{Unify(p.Body, other.Body), Unify(p.Meta, other.Meta), p.Secrets.With(other.Secrets...)}
}

// Root is the type of $event or $meta, whichever the path starts at.
func (p Port) Root(path event.Path) *Type {
	if path.Meta {
		return p.Meta
	}
	return p.Body
}

func (p Port) withRoot(path event.Path, root *Type) Port {
	if path.Meta {
		p.Meta = root
	} else {
		p.Body = root
	}
	return p
}

// With is the port once a path has been set. A string makes a text body.
func (p Port) With(path event.Path, value *Type) Port {
	switch {
	case value.Kind == NilKind && p.At(path) != nil:
		return p
	case value.Kind == NilKind || value.partsLeft(maxParts) < 0:
		value = Any
	case path.IsBody() && value.Kind == StringKind:
		value = Text
	}
	return p.withRoot(path, p.Root(path).With(path.Keys, value))
}

// Without is the port once a path has been removed.
func (p Port) Without(path event.Path) Port { return p.withRoot(path, p.Root(path).Without(path.Keys)) }

// WithSecrets is the port with further paths that hold secrets.
func (p Port) WithSecrets(paths ...event.Path) Port {
	// Past this many, everything is taken to be one.
	const maxSecrets = 1000
	if p.Secrets = p.Secrets.With(paths...); len(p.Secrets) > maxSecrets {
		p.Secrets = event.Mask{event.BodyPath(), event.MetaPath()}
	}
	return p
}

// At is the type of the value at a path, or nil if an expression may not name it.
func (p Port) At(path event.Path) *Type {
	t := p.Root(path).AsValue()
	for _, key := range path.Keys {
		if t = t.Field(key); t == nil {
			return nil
		}
	}
	return t
}
