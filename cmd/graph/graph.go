// Package graph draws compiled pipelines, with the type of the events on each edge.
package graph

import (
	"fmt"
	"strings"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
)

// Formats lists the forms of a drawing.
var Formats = []string{"text", "mermaid", "dot"}

// Draw draws valid pipelines in one of the Formats.
func Draw(pipelines []*compiler.Pipeline, format string) string {
	var out strings.Builder
	map[string]func(*strings.Builder, []*compiler.Pipeline){"text": text, "mermaid": mermaid, "dot": dot}[format](&out, pipelines)
	return out.String()
}

func text(out *strings.Builder, pipelines []*compiler.Pipeline) {
	for i, p := range pipelines {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out, "pipeline", p.Plan.Name)
		for _, n := range p.Nodes {
			fmt.Fprintf(out, "  %s (%s %s)\n", n.Name, n.Type, n.Role)
			for _, input := range n.Inputs {
				fmt.Fprintf(out, "    ← %s: %s\n", input, p.Port(input).Body)
			}
		}
	}
}

// label is an edge's port and type, with a line for each field of a wide object.
func label(p *compiler.Pipeline, input engine.PortRef) (lines []string) {
	const narrow, mostFields = 40, 12
	if input.Port != "" {
		lines = append(lines, "."+input.Port)
	}
	t := p.Port(input).Body
	if whole := t.String(); len(whole) <= narrow || t.Kind != types.ObjectKind {
		return append(lines, whole)
	}
	for _, field := range t.Fields[:min(len(t.Fields), mostFields)] {
		lines = append(lines, field.Name+": "+field.Type.String())
	}
	if len(t.Fields) > mostFields || t.Elem != nil {
		lines = append(lines, "...")
	}
	return lines
}

var (
	mermaidText   = strings.NewReplacer("#", "#35;", `"`, "#quot;", "<", "#lt;", ">", "#gt;", "&", "#amp;", "`", "#96;", "|", "#124;", "\n", "<br>", "\r", " ")
	mermaidShapes = map[engine.Role]string{engine.SourceRole: `(["%s"])`, engine.TransformRole: `["%s"]`, engine.SinkRole: `[("%s")]`}
)

func mermaid(out *strings.Builder, pipelines []*compiler.Pipeline) {
	fmt.Fprintln(out, "flowchart TD")
	for i, p := range pipelines {
		// Numbers stand for names, since some names, such as `end`, are keywords.
		ids := map[string]string{}
		fmt.Fprintf(out, "  subgraph p%d[\"%s\"]\n", i, mermaidText.Replace(p.Plan.Name))
		for j, n := range p.Nodes {
			ids[n.Name] = fmt.Sprintf("p%dn%d", i, j)
			fmt.Fprintf(out, "    %s"+mermaidShapes[n.Role]+"\n", ids[n.Name], mermaidText.Replace(n.Name+"\n"+n.Type))
			for _, input := range n.Inputs {
				arrow := "-->"
				if input.Port == engine.RejectedPort {
					arrow = "-.->"
				}
				fmt.Fprintf(out, "    %s %s|\"%s\"| %s\n", ids[input.Node], arrow, mermaidText.Replace(strings.Join(label(p, input), "\n")), ids[n.Name])
			}
		}
		fmt.Fprintln(out, "  end")
	}
}

var (
	dotText   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", " ")
	dotShapes = map[engine.Role]string{engine.SourceRole: "ellipse", engine.TransformRole: "box", engine.SinkRole: "cylinder"}
)

func dot(out *strings.Builder, pipelines []*compiler.Pipeline) {
	quote := func(text string) string { return `"` + dotText.Replace(text) + `"` }
	for _, p := range pipelines {
		fmt.Fprintf(out, "digraph %s {\n", quote(p.Plan.Name))
		for _, n := range p.Nodes {
			fmt.Fprintf(out, "  %s [label=%s, shape=%s];\n", quote(n.Name), quote(n.Name+"\n"+n.Type), dotShapes[n.Role])
			for _, input := range n.Inputs {
				style := ""
				if input.Port == engine.RejectedPort {
					style = ", style=dashed"
				}
				fmt.Fprintf(out, "  %s -> %s [label=%s%s];\n", quote(input.Node), quote(n.Name), quote(strings.Join(label(p, input), "\n")), style)
			}
		}
		fmt.Fprintln(out, "}")
	}
}
