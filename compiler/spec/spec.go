// Package spec is how a node declares itself: a commented config struct with a
// Compile method. Decoding, validation, the JSON Schema and the reference pages
// all come from that struct; see dsl.Setting for its tags.
//
// Compile does no I/O beyond Context.ReadFile. So that every problem is reported
// at once, it is also called when settings are missing or wrong, and must not
// assume that a required one is there. What it returns is then not used.
package spec

import (
	"context"
	"reflect"

	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
)

// Node is an entry of the catalog.
type Node struct {
	Type string
	Role engine.Role
	// Config is the config struct.
	Config reflect.Type
	// Compile takes a pointer to a decoded Config.
	Compile func(config any, c *Context) Compiled
}

// Catalog lists the nodes that pipelines can use.
type Catalog []Node

// Compiled is what any node compiles to. Nodes return a Source, Transform or Sink.
type Compiled struct {
	Ports        []Port
	OpenSource   func(*engine.Env) (engine.Source, error)
	NewProcessor func(*engine.Env) engine.Processor
	Sink         *engine.SinkPlan
	Probe        Probe
}

// Probe checks that a node's servers answer and accept it, without writing data.
type Probe func(ctx context.Context, env *engine.Env) error

// Port is an output and the type of its events. The main port has an empty name.
type Port struct {
	Name string
	types.Port
	// Subset means that the port's events also leave by the first port.
	Subset bool
	// Optional means that it is usual for nothing to read the port.
	Optional bool
}

// MainPort is the ports of a node with one output.
func MainPort(port types.Port) []Port { return []Port{{Port: port}} }

// Transform is a compiled transform, or the decoder of a source.
type Transform struct {
	Ports        []Port
	NewProcessor func(*engine.Env) engine.Processor
}

// Source is a compiled source. See engine.Node for Open.
type Source struct {
	Decoder Transform
	Open    func(*engine.Env) (engine.Source, error)
	Probe   Probe
}

// Sink is a compiled sink. See engine.SinkPlan for Open and NewEncoder.
type Sink struct {
	Delivery   engine.Delivery
	NewEncoder func(*engine.Env) engine.Encoder
	Open       func(*engine.Env) (engine.Sink, error)
	Probe      Probe
}

type compiler[Config, Result any] interface {
	*Config
	Compile(*Context) Result
}

func declare[Config, Result any, P compiler[Config, Result]](name string, role engine.Role, convert func(Result, *Context) Compiled) Node {
	return Node{Type: name, Role: role, Config: reflect.TypeFor[Config](), Compile: func(config any, c *Context) Compiled {
		if sink, ok := config.(interface{ checkQueue(*Context) }); ok {
			sink.checkQueue(c)
		}
		return convert(config.(P).Compile(c), c)
	}}
}

// DeclareSource makes the catalog entry of a source.
func DeclareSource[Config any, P compiler[Config, Source]](name string) Node {
	return declare[Config, Source, P](name, engine.SourceRole, func(s Source, _ *Context) Compiled {
		return Compiled{Ports: s.Decoder.Ports, NewProcessor: s.Decoder.NewProcessor, OpenSource: s.Open, Probe: s.Probe}
	})
}

// DeclareTransform makes the catalog entry of a transform.
func DeclareTransform[Config any, P compiler[Config, Transform]](name string) Node {
	return declare[Config, Transform, P](name, engine.TransformRole, func(t Transform, _ *Context) Compiled {
		return Compiled{Ports: t.Ports, NewProcessor: t.NewProcessor}
	})
}

// DeclareSink makes the catalog entry of a sink.
func DeclareSink[Config any, P compiler[Config, Sink]](name string) Node {
	return declare[Config, Sink, P](name, engine.SinkRole, func(s Sink, c *Context) Compiled {
		return Compiled{Sink: &engine.SinkPlan{Open: s.Open, NewEncoder: s.NewEncoder, Index: c.Index, Delivery: s.Delivery}, Probe: s.Probe}
	})
}

// Stateless is the NewProcessor of a node whose workers need no scratch state.
func Stateless(f engine.ProcessorFunc) func(*engine.Env) engine.Processor {
	return func(*engine.Env) engine.Processor { return f }
}
