package engine

import (
	"fmt"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"github.com/dataflow/dataflow/engine/event"
)

// Stats holds a node's metrics. They last as long as its name and role do.
//
// For a source, In counts records read; for a sink, Out counts events delivered.
// What came in has left by exactly one of the other counters, or is still
// pending, except where one event becomes several.
type Stats struct {
	Set *metrics.Set

	In, Out, BytesIn, BytesOut              *metrics.Counter
	Filtered, SampledOut, Rejected, Dropped *metrics.Counter

	labels string
}

func newStats(pipeline string, n *Node) *Stats {
	s := &Stats{Set: metrics.NewSet(), labels: Labels("pipeline", pipeline, "node", n.Name, "role", string(n.Role))}
	s.In, s.Out = s.Counter("events_in_total"), s.Counter("events_out_total")
	s.BytesIn, s.BytesOut = s.Counter("bytes_in_total"), s.Counter("bytes_out_total")
	s.Filtered, s.SampledOut = s.Counter("events_filtered_total"), s.Counter("events_sampled_out_total")
	s.Rejected, s.Dropped = s.Counter("events_rejected_total"), s.Counter("events_dropped_total")
	return s
}

// Name is the full name of one of the node's series, with further labels given
// as names and values in turn.
func (s *Stats) Name(name string, labels ...string) string {
	if len(labels) == 0 {
		return "dataflow_" + name + "{" + s.labels + "}"
	}
	return "dataflow_" + name + "{" + s.labels + "," + Labels(labels...) + "}"
}

// Counter returns one of the node's counters, and makes it the first time.
func (s *Stats) Counter(name string, labels ...string) *metrics.Counter {
	return s.Set.GetOrCreateCounter(s.Name(name, labels...))
}

// Gauge returns one of the node's gauges, and makes it the first time.
func (s *Stats) Gauge(name string, labels ...string) *metrics.Gauge {
	return s.Set.GetOrCreateGauge(s.Name(name, labels...), nil)
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Labels spells names and values, given in turn, as Prometheus labels.
func Labels(pairs ...string) string {
	labels := make([]string, len(pairs)/2)
	for i := range labels {
		labels[i] = fmt.Sprintf(`%s="%s"`, pairs[2*i], labelEscaper.Replace(string(event.ValidUTF8([]byte(pairs[2*i+1])))))
	}
	return strings.Join(labels, ",")
}

// tally is one batch's share of a node's counters. It is added to them only
// once the batch has been admitted, so a batch that is run again counts once.
type tally struct {
	stats                          *Stats
	in, out, bytesIn, bytesOut     int
	filtered, sampledOut, rejected int
}

func (t *tally) commit() {
	t.stats.In.Add(t.in)
	t.stats.Out.Add(t.out)
	t.stats.BytesIn.Add(t.bytesIn)
	t.stats.BytesOut.Add(t.bytesOut)
	t.stats.Filtered.Add(t.filtered)
	t.stats.SampledOut.Add(t.sampledOut)
	t.stats.Rejected.Add(t.rejected)
}
