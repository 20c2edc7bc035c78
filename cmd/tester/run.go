package tester

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// run is one test on its own compile of the pipeline.
type run struct {
	doc      *dsl.Document // the test file
	pipeline *compiler.Pipeline
	now      time.Time
	inputs   []*input
	watches  []*watch
	// rejections holds the first few that the test does not ask about.
	rejections []string
}

func (r *run) clock() time.Time { return r.now }

// read matches a test with the pipeline, and reports what does not fit.
func (r *run) read(t *test) {
	for _, entry := range r.inputsByNode(t.Input) {
		name, portName, _ := strings.Cut(entry.Key.Text, ".")
		node := r.node(entry.Key, name)
		if node == nil {
			continue
		}
		port := slices.IndexFunc(node.Ports, func(p engine.Port) bool { return p.Name == portName })
		if portName != "" && (port < 0 || node.Role != engine.SourceRole) {
			r.doc.Errorf(entry.Key, "an input goes to a node, or to one schema of a source").Hint("write `%s`", name)
		}
		for _, item := range itemsOf(entry.Value) {
			r.inputs = append(r.inputs, readInput(r.doc, item, node, max(port, 0)))
		}
	}
	for _, entry := range t.Expect {
		name, port, _ := strings.Cut(entry.Name, ".")
		node := r.node(entry.Key, name)
		if node == nil {
			continue
		}
		outputs := []string{name, name + "." + engine.RejectedPort}
		for _, output := range node.Outputs {
			if output.Name != "" {
				outputs = append(outputs, name+"."+output.Name)
			}
		}
		if !slices.Contains(outputs, entry.Name) {
			r.doc.Errorf(entry.Key, "`%s` has no output `%s`", name, port).Suggest(entry.Name, outputs[1:])
		}
		r.watches = append(r.watches, readWatch(r.doc, entry, engine.PortRef{Node: name, Port: port}, node.Role == engine.SinkRole && port == ""))
	}
}

// inputsByNode lets a list stand for the input of a pipeline's only source.
func (r *run) inputsByNode(input *dsl.Node) []dsl.Entry {
	if input == nil {
		return nil
	}
	if input.Kind == dsl.Map {
		return input.Entries
	}
	sources := slices.DeleteFunc(slices.Clone(r.pipeline.Nodes), func(n *compiler.Node) bool { return n.Role != engine.SourceRole })
	if input.Kind == dsl.List && len(sources) == 1 {
		return []dsl.Entry{{Key: sources[0].Key, Value: input}}
	}
	r.doc.Errorf(input, "`input` takes events by node, not %s", input.Kind).Hint("write `%s: [...]`", sources[0].Name)
	return nil
}

func (r *run) node(at *dsl.Node, name string) *compiler.Node {
	node := r.pipeline.Node(name)
	if node == nil {
		var names []string
		for _, n := range r.pipeline.Nodes {
			names = append(names, n.Name)
		}
		r.doc.Errorf(at, "the pipeline has no node `%s`", name).Suggest(name, names)
	}
	return node
}

// failures runs the test, and is empty if it passes.
func (r *run) failures(seed uint64) (lines []string) {
	trial := engine.NewTrial(&engine.Host{Log: slog.New(slog.DiscardHandler), Clock: r.clock, Seed: &seed}, r.pipeline.Plan)
	err := r.attach(trial)
	if err == nil {
		err = r.feed(trial)
	}
	if err != nil {
		return []string{err.Error()}
	}
	for _, w := range r.watches {
		lines = append(lines, w.failures(r.doc.Path)...)
	}
	if lines == nil {
		return nil
	}
	lines = append(lines, r.rejections...)
	for _, problem := range r.pipeline.Doc.Diagnostics() {
		if problem.Severity == dsl.Note {
			lines = append(lines, "note: "+problem.Message)
		}
	}
	return lines
}

func (r *run) attach(trial *engine.Trial) error {
	var taps []*engine.Tap
	sinks := map[string]*watch{}
	for _, w := range r.watches {
		if w.port.Port == "" && r.pipeline.Node(w.port.Node).Role == engine.SinkRole {
			sinks[w.port.Node] = w
			continue
		}
		taps = append(taps, &engine.Tap{Port: w.port, Show: func(e *event.Event, _ event.Mask) { w.note(func() *seen { return copyOf(e) }) }})
	}
	trial.Sent = func(sink string, v *event.View, item *engine.Item) {
		if w := sinks[sink]; w != nil {
			w.note(func() *seen { return copyOfSent(v, item, r.pipeline.Node(sink).Rendered) })
		}
	}
	for _, node := range r.pipeline.Nodes {
		port := engine.PortRef{Node: node.Name, Port: engine.RejectedPort}
		if !slices.ContainsFunc(r.watches, func(w *watch) bool { return w.port == port }) {
			taps = append(taps, &engine.Tap{Port: port, Show: func(e *event.Event, _ event.Mask) { r.noteRejection(node.Name, e) }})
		}
	}
	for _, tap := range taps {
		if err := trial.Attach(tap); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) noteRejection(node string, record *event.Event) {
	if len(r.rejections) < maxShown {
		reason := event.ValueOf(event.Lookup(record.Body, "error"), nil).Bytes()
		r.rejections = append(r.rejections, fmt.Sprintf("note: `%s` rejected an event: %s", node, reason))
	}
}

func (r *run) feed(trial *engine.Trial) error {
	for _, in := range r.inputs {
		r.now = r.now.Add(in.Advance)
		for i := 0; i < in.Repeat && in.event != nil; i++ {
			if err := in.feed(trial); err != nil {
				return err
			}
			r.now = r.now.Add(in.Every)
		}
	}
	return nil
}
