package compiler

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
)

// MaxNodes is the most nodes in one pipeline.
const MaxNodes = 10_000

// With this many errors a file is a wreck, and working out more of them only costs time.
const wrecked = 100

// edge is one input of a node.
type edge struct {
	from *Node
	port string
	at   *dsl.Node
}

// graph checks the shape of a pipeline.
type graph struct {
	doc     *dsl.Document
	catalog spec.Catalog
	nodes   []*Node
	byName  map[string]*Node
	read    map[engine.PortRef]bool
	// miswired means that an input is wrong, which may be why a node has no reader.
	miswired bool
	// incomplete means that a section is wrong, which may be why a node is not there.
	incomplete bool
}

func newGraph(doc *dsl.Document, catalog spec.Catalog) *graph {
	return &graph{doc: doc, catalog: catalog, byName: map[string]*Node{}, read: map[engine.PortRef]bool{}}
}

var nodeName = regexp.MustCompile(`^[\pL\d_][\pL\d_-]*$`)

func (g *graph) declare(role engine.Role, section []dsl.Named[*dsl.Node]) {
	for _, named := range section {
		if first := g.byName[named.Name]; first != nil {
			g.doc.Errorf(named.Key, "there is already a %s named `%s`", first.Role, named.Name).Hint("it is on line %d", first.Key.Line)
			g.miswired = true
			continue
		}
		if len(g.nodes) == MaxNodes {
			g.doc.Errorf(named.Key, "a pipeline can have at most %d nodes", MaxNodes)
			g.miswired = true
			return
		}
		if named.Value.Kind != dsl.Map && named.Value.Kind != dsl.Null {
			g.doc.Errorf(named.Key, "`%s` is taken for a node's name, but has no settings under it", named.Name).
				Hint("each %s has a name of its own, with `type` and the rest indented under it", role)
			g.incomplete = true
			continue
		}
		if !nodeName.MatchString(named.Name) {
			g.incomplete = true
			g.doc.Errorf(named.Key, "`%s` cannot be a node's name", named.Name).Hint("use letters, digits, `-` and `_`")
		}
		n := &Node{Node: &engine.Node{Name: named.Name, Role: role}, Key: named.Key, settings: named.Value}
		g.findType(n)
		g.nodes, g.byName[n.Name] = append(g.nodes, n), n
	}
}

func (g *graph) findType(n *Node) {
	var choices []string
	for _, entry := range g.catalog {
		if entry.Role == n.Role {
			choices = append(choices, entry.Type)
		}
	}
	written := n.settings.Get("type")
	if written == nil || written.Kind != dsl.String {
		g.doc.Errorf(n.Key, "%s `%s` needs a `type`", n.Role, n.Name).Suggest("", choices)
		return
	}
	n.Type = strings.ToLower(g.expand(n, written))
	var elsewhere engine.Role
	for i, entry := range g.catalog {
		if entry.Type == n.Type && entry.Role == n.Role {
			n.entry = &g.catalog[i]
			return
		} else if entry.Type == n.Type {
			elsewhere = entry.Role
		}
	}
	problem := g.doc.Errorf(written, "unknown %s type `%s`", n.Role, n.Type)
	if elsewhere != "" {
		problem.Hint("`%s` is a %s: move the node under `%[2]ss`", n.Type, elsewhere)
	}
	problem.Suggest(n.Type, choices)
}

// expand reads a type or an input. Nothing can be checked without them, so here a
// variable that is not set is never only a note.
func (g *graph) expand(n *Node, setting *dsl.Node) string {
	text := g.doc.Expand(setting)
	if setting.Muted() && g.doc.Errors() == 0 {
		g.doc.Errorf(n.Key, "the `type` and `inputs` of `%s` must be known to check it", n.Name).Hint("give the variable a default: ${NAME:-default}")
	}
	return text
}

// connect resolves every node's inputs. Their ports are checked by inputOf.
func (g *graph) connect() {
	for _, n := range g.nodes {
		list := n.settings.Get("inputs")
		switch {
		case n.Role == engine.SourceRole && list != nil:
			g.doc.Errorf(list, "a source takes no `inputs`")
		case n.Role == engine.SourceRole:
		case list == nil || list.Kind == dsl.Null || !list.IsScalar() && len(list.Items) == 0:
			g.miswired = true
			// A misspelt key is reported as such.
			if n.settings.Get("input") == nil {
				g.doc.Errorf(n.Key, "%s `%s` needs `inputs`", n.Role, n.Name).Hint("list the nodes that it reads: inputs: [name]")
			}
		case list.IsScalar():
			g.addEdges(n, list, list)
		default:
			g.addEdges(n, list, list.Items...)
		}
	}
}

func (g *graph) addEdges(to *Node, list *dsl.Node, items ...*dsl.Node) {
	to.inputsList, items = list, g.doc.SplitLoneVariables(items)
	if len(items) == 0 {
		g.doc.Errorf(list, "`inputs` is empty")
		g.miswired = true
	}
	for _, item := range items {
		g.addEdge(to, item)
	}
}

func (g *graph) addEdge(to *Node, at *dsl.Node) {
	if !at.IsScalar() {
		g.doc.Errorf(at, "an input is a node's name, not %s", at.Kind)
		g.miswired = true
		return
	}
	name, port, _ := strings.Cut(g.expand(to, at), ".")
	ref, from := engine.PortRef{Node: name, Port: port}, g.byName[name]
	switch {
	case from == nil:
		if g.miswired = true; !g.incomplete {
			g.suggestInput(g.doc.Errorf(at, "unknown input `%s`", name), to, ref)
		}
	case g.repeats(to, ref):
		g.doc.Errorf(at, "`%s` is listed twice, which would repeat every event", ref)
	default:
		to.edges, to.Inputs, g.read[ref] = append(to.edges, edge{from, port, at}), append(to.Inputs, ref), true
	}
}

func (g *graph) suggestInput(problem *dsl.Diagnostic, to *Node, ref engine.PortRef) {
	if g.doc.Errors() >= wrecked {
		return
	}
	var choices []string
	for _, n := range g.nodes {
		if routes := n.settings.Get("routes"); routes != nil && routes.Get(ref.Node) != nil {
			problem.Hint("did you mean `%s.%s`?", n.Name, ref.Node)
		}
		if n != to && (n.Role != engine.SinkRole || ref.Port != "") {
			choices = append(choices, n.Name)
		}
	}
	problem.Suggest(ref.Node, choices)
}

func (g *graph) repeats(to *Node, ref engine.PortRef) bool {
	return g.read[ref] && slices.Contains(to.Inputs, ref)
}

// sorted returns each node after its inputs, and reports cycles.
func (g *graph) sorted() (order []*Node) {
	const visiting, done = 1, 2
	state := map[*Node]int{}
	var trail []edge
	var visit func(*Node)
	visit = func(n *Node) {
		state[n] = visiting
		for _, e := range n.edges {
			trail = append(trail, e)
			if state[e.from] == visiting {
				g.reportCycle(trail)
			} else if state[e.from] != done {
				visit(e.from)
			}
			trail = trail[:len(trail)-1]
		}
		state[n], order = done, append(order, n)
	}
	for _, n := range g.nodes {
		if state[n] != done {
			visit(n)
		}
	}
	return order
}

// reportCycle takes a trail of edges, against the flow, whose last closes a cycle.
func (g *graph) reportCycle(trail []edge) {
	closing := trail[len(trail)-1]
	if g.miswired = true; g.doc.Errors() >= wrecked {
		return
	}
	var chain []string
	for i, e := range slices.Backward(trail) {
		if e.from == closing.from && i < len(trail)-1 {
			break
		}
		chain = append(chain, engine.PortRef{Node: e.from.Name, Port: e.port}.String())
	}
	g.doc.Errorf(closing.at, "the pipeline has a cycle: %s → %s", strings.Join(chain, " → "), closing.from.Name).
		Hint("events must flow one way, rejected ones too")
}

// inputOf joins the types of a node's inputs, which have been compiled.
func (g *graph) inputOf(n *Node) types.Port {
	if n.Role == engine.SourceRole {
		return types.PortOf(types.Bytes)
	}
	input := types.Unknown
	for i, e := range n.edges {
		if port := g.portOf(e); i == 0 {
			input = port
		} else {
			input = input.Join(port)
		}
	}
	return input
}

func (g *graph) portOf(e edge) types.Port {
	if port, ok := e.from.output(e.port); ok {
		return port
	}
	var choices []string
	for _, port := range e.from.Outputs {
		choices = append(choices, engine.PortRef{Node: e.from.Name, Port: port.Name}.String())
	}
	choices = append(choices, e.from.Name+"."+engine.RejectedPort)
	g.miswired = true
	switch {
	case e.port == "" && e.from.Role == engine.SinkRole:
		g.doc.Errorf(e.at, "`%s` is a sink, so nothing comes out of it", e.from.Name).Hint("its rejected events are `%s`", choices[0])
	case e.port == "":
		g.doc.Errorf(e.at, "`%s` has several outputs: name one", e.from.Name).Suggest("", choices)
	default:
		span := dsl.Span{Node: e.at, From: strings.Index(e.at.Text, ".") + 1, To: len(e.at.Text)}
		problem := g.doc.Report(dsl.Error, span, "`%s` has no output `%s`", e.from.Name, e.port)
		ports := make([]string, len(choices))
		for i, choice := range choices {
			_, ports[i], _ = strings.Cut(choice, ".")
		}
		if closest, ok := dsl.Closest(e.port, ports); ok && closest != "" {
			problem.Hint("did you mean `%s.%s`?", e.from.Name, closest)
		}
		problem.Suggest("", choices)
	}
	return types.Unknown
}

// checkDeadEnds reports events that would silently go nowhere.
func (g *graph) checkDeadEnds() {
	if g.miswired || g.incomplete || !slices.ContainsFunc(g.nodes, func(n *Node) bool { return n.Role == engine.SinkRole }) {
		return
	}
	for _, n := range g.nodes {
		isRead := func(port string) bool { return g.read[engine.PortRef{Node: n.Name, Port: port}] }
		used := isRead(engine.RejectedPort) || slices.ContainsFunc(n.Outputs, func(port spec.Port) bool { return isRead(port.Name) })
		if !used && n.Outputs != nil {
			g.doc.Errorf(n.Key, "`%s` leads nowhere", n.Name).Hint("add it to the `inputs` of another node, or remove it")
			continue
		}
		// Subsets share out the first port's events, so it is enough to read either.
		divided := slices.ContainsFunc(n.Outputs, func(port spec.Port) bool { return port.Subset })
		for i, port := range n.Outputs {
			needed := !port.Optional
			if divided {
				needed = i > 0 && !isRead(n.Outputs[0].Name)
			}
			if needed && !isRead(port.Name) {
				g.doc.Warnf(n.Key, "nothing reads `%s`, so its events are discarded", engine.PortRef{Node: n.Name, Port: port.Name}).
					Hint("if that is meant, send them to a `discard` sink")
			}
		}
	}
}
