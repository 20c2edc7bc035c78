// Package compiler turns a pipeline file into an immutable, typed engine plan.
// It touches no network, and is the one compile that validate, run, test and
// reload share.
package compiler

import (
	"path/filepath"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/engine/rejects"
)

// File is the top level of a pipeline file.
type File struct {
	// Name names the pipeline in logs, metrics and the data folder. By default it is
	// the file's name without its extension.
	Name string `yaml:"name"`
	// Sources read events, by node name.
	Sources []dsl.Named[*dsl.Node] `yaml:"sources" required:"true"`
	// Transforms filter, route and change events, by node name.
	Transforms []dsl.Named[*dsl.Node] `yaml:"transforms"`
	// Sinks deliver events, by node name.
	Sinks []dsl.Named[*dsl.Node] `yaml:"sinks" required:"true"`
	// Rejected sets up the file that takes rejected events whose port is not wired.
	Rejected Rejected `yaml:"rejected"`
}

// Rejected sets up rejected.ndjson.
type Rejected struct {
	// MaxBytes caps the file.
	MaxBytes dsl.Size `yaml:"max_bytes" min:"1"`
	// WhenFull says what happens at the cap: `block` holds the flow, and `drop`
	// discards and counts further rejections.
	WhenFull engine.WhenFull `yaml:"when_full" enum:"block,drop"`
}

// SetDefaults implements dsl.Defaulter.
func (r *Rejected) SetDefaults() { *r = Rejected{MaxBytes: 1 << 30, WhenFull: engine.Block} }

// Pipeline is a compiled file. It may run only if its document has no errors.
type Pipeline struct {
	Doc  *dsl.Document
	Plan *engine.Plan
	// Nodes matches Plan.Nodes, with what only the compiler knows.
	Nodes []*Node

	byName map[string]*Node
}

// Node returns the node with a name, or nil.
func (p *Pipeline) Node(name string) *Node { return p.byName[name] }

// Port is the type of a node's output.
func (p *Pipeline) Port(ref engine.PortRef) types.Port {
	port, _ := p.byName[ref.Node].output(ref.Port)
	return port
}

// Node is a compiled node with its types.
type Node struct {
	*engine.Node
	Key      *dsl.Node
	Input    types.Port
	Outputs  []spec.Port
	Rendered []spec.Rendered
	Claims   []spec.Claim
	Probe    spec.Probe
	// Format is the node's `format`, if the file gives one.
	Format string

	settings   *dsl.Node
	inputsList *dsl.Node
	edges      []edge
	entry      *spec.Node // nil if the type is unknown
}

func (n *Node) output(name string) (port types.Port, ok bool) {
	if name == engine.RejectedPort {
		return types.Rejected, true
	}
	for _, output := range n.Outputs {
		if output.Name == name {
			return output.Port, true
		}
	}
	// Nothing is known of a node that did not compile.
	return types.Unknown, n.Outputs == nil && n.Role != engine.SinkRole
}

// Options are what a compile depends on besides the file.
type Options struct {
	Catalog spec.Catalog
	// Now is the clock of now(). It defaults to the real one.
	Now func() time.Time
}

// Compile compiles a parsed file, and reports what is wrong to its document.
func Compile(doc *dsl.Document, options Options) *Pipeline {
	p := &Pipeline{Doc: doc, Plan: &engine.Plan{Index: event.NewIndex(), Redact: doc.Secrets.Redact}}
	if options.Now == nil {
		options.Now = time.Now
	}
	var file File
	earlier := doc.Errors()
	if doc.Root != nil {
		doc.Decode(doc.Root, doc.Root, "a pipeline", &file, doc.Root.AnchorKeys()...)
	}
	g := newGraph(doc, options.Catalog)
	g.incomplete = doc.Errors() > earlier
	p.Plan.Name = pipelineName(doc, &file)
	p.Plan.Rejects = rejects.Node(rejects.File, int64(file.Rejected.MaxBytes), file.Rejected.WhenFull)
	p.Plan.Unmasked = rejects.Node(rejects.UnmaskedFile, int64(file.Rejected.MaxBytes), file.Rejected.WhenFull)

	g.declare(engine.SourceRole, file.Sources)
	g.declare(engine.TransformRole, file.Transforms)
	g.declare(engine.SinkRole, file.Sinks)
	g.connect()
	p.Nodes, p.byName = g.sorted(), g.byName
	for _, n := range p.Nodes {
		p.compileNode(n, g.inputOf(n), options)
		p.Plan.Nodes = append(p.Plan.Nodes, n.Node)
	}
	g.checkDeadEnds()
	return p
}

// A pipeline's name is also the name of its folder.
func isSafeName(name string) bool {
	const longest = 200
	return name != "" && name[0] != '.' && len(name) <= longest && !strings.ContainsAny(name, `/\:*?"<>|`) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func pipelineName(doc *dsl.Document, file *File) string {
	if n := doc.NodeOf(&file.Name); n != nil {
		if !isSafeName(file.Name) {
			doc.Errorf(n, "`%s` cannot be a pipeline's name", file.Name).Hint("it names a folder: use letters, digits, `-` and `_`")
		}
		return file.Name
	}
	base := filepath.Base(doc.Path)
	name := strings.TrimLeft(strings.TrimSuffix(base, filepath.Ext(base)), ".")
	if !isSafeName(name) && doc.Root != nil {
		doc.Errorf(doc.Root, "the file's name cannot be a pipeline's name").Hint("give it one with `name:`")
	}
	return name
}

func (p *Pipeline) compileNode(n *Node, input types.Port, options Options) {
	if n.Input = input; n.entry == nil {
		return
	}
	c := &spec.Context{
		Doc: p.Doc, Port: input, Index: p.Plan.Index, Now: options.Now,
		Key: n.Key, Inputs: n.inputsList, Type: n.Type,
	}
	if n.Role == engine.SinkRole {
		// A sink reads its fields later, from the queue, and only its own.
		c.Index = event.NewIndex()
	}
	p.Doc.TakeReads() // those were for others
	config := reflect.New(n.entry.Config).Interface()
	p.Doc.Decode(n.settings, n.Key, n.Type+" "+string(n.Role)+" `"+n.Name+"`", config, "type", "inputs")
	compiled := n.entry.Compile(config, c)
	if format := n.settings.Get("format"); format != nil {
		n.Format = strings.ToLower(p.Doc.Expand(format))
	}

	// The settings left out here belong to the program, so changing them keeps a
	// source's connections and a sink's requests.
	n.Fingerprint = n.settings.Digest("inputs", "schema", "secrets") + p.Doc.TakeReads()
	n.Written = n.settings.Digest("inputs")
	n.OpenSource, n.NewProcessor, n.Sink = compiled.OpenSource, compiled.NewProcessor, compiled.Sink
	n.Outputs, n.Probe, n.Rendered, n.Claims = compiled.Ports, compiled.Probe, c.Rendered, c.Claims
	n.Mask = c.Port.Secrets
	for _, port := range compiled.Ports {
		n.Ports = append(n.Ports, engine.Port{Name: port.Name, Mask: port.Secrets, Subset: port.Subset})
		if n.Role == engine.SourceRole {
			n.Mask = n.Mask.With(port.Secrets...)
		}
	}
}
