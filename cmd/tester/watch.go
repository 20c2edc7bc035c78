package tester

import (
	"fmt"
	"strings"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
)

// maxShown is how many wrong events of one port, or rejections, a failure lists.
const maxShown = 5

// watch is one entry of `expect`, and what has come out by its port.
type watch struct {
	port engine.PortRef
	key  *dsl.Node
	// Either count or want is set.
	count *count
	want  []*expected

	total int
	got   []*seen
}

func readWatch(doc *dsl.Document, entry dsl.Named[*dsl.Node], port engine.PortRef, sink bool) *watch {
	w := &watch{port: port, key: entry.Key}
	switch n := entry.Value; {
	case n.Kind == dsl.List:
		for _, item := range n.Items {
			w.want = append(w.want, readExpected(doc, item, sink))
		}
	case n.Get("count") != nil || n.Get("at_least") != nil || n.Get("at_most") != nil:
		w.count = new(count)
		doc.Decode(n, entry.Key, "a count", w.count)
	default:
		doc.Errorf(entry.Key, "`%s` takes a list of events, not %s", entry.Name, n.Kind).Hint("write [] for none, or {count: 3} for only their number")
	}
	return w
}

// note counts an event, and copies it unless there are far too many to show.
func (w *watch) note(copyEvent func() *seen) {
	const surplus = 1000
	if w.total++; w.count == nil && len(w.got) < len(w.want)+surplus {
		w.got = append(w.got, copyEvent())
	}
}

// failures describes what is not as expected.
func (w *watch) failures(path string) (lines []string) {
	addf := func(at *dsl.Node, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("%s:%d:%d: ", path, at.Line, at.Column)+fmt.Sprintf(format, args...))
	}
	if w.count != nil {
		if !w.count.allows(w.total) {
			addf(w.key, "`%s` gave %s, expected %s", w.port, dsl.Count(w.total, "event"), w.count)
		}
		return lines
	}
	if w.total != len(w.want) {
		addf(w.key, "`%s` gave %s, expected %d", w.port, dsl.Count(w.total, "event"), len(w.want))
	}
	differ := func(i, j int) differences { return w.want[i].differences(w.got[j], w.port.Port == engine.RejectedPort) }
	// Setting the matching end aside keeps one missing event from failing all after it.
	wanted, got := len(w.want), len(w.got)
	for wanted > 0 && got > 0 && len(differ(wanted-1, got-1)) == 0 {
		wanted, got = wanted-1, got-1
	}
	for i := range max(wanted, got) {
		switch {
		case len(lines) > maxShown:
			return append(lines, "…")
		case i >= got:
			addf(w.want[i].at, "`%s` did not give %s", w.port, show(w.want[i].at.AppendJSON(nil)))
		case i >= wanted:
			addf(w.key, "event %d of `%s` is not expected: %s", i+1, w.port, show(w.got[i].body))
		default:
			if d := differ(i, i); len(d) > 0 {
				addf(w.want[i].at, "event %d of `%s` differs\n%s", i+1, w.port, indent(strings.Join(d, "\n")))
			}
		}
	}
	return lines
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
