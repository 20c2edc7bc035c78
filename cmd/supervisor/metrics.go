package supervisor

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"github.com/dataflow/dataflow/engine"
)

func init() { metrics.ExposeMetadata(true) }

// WriteMetrics writes every running node's series, and those of reloading, in
// Prometheus' text format.
func (s *Supervisor) WriteMetrics(w io.Writer) {
	var text bytes.Buffer
	for _, r := range s.Pipelines() {
		for _, n := range r.Nodes() {
			n.Stats.Set.WritePrometheus(&text)
			metrics.WriteGaugeUint64(&text, n.Stats.Name("node_faulty"), oneIf(n.Fault != nil))
			metrics.WriteGaugeUint64(&text, n.Stats.Name("node_holding"), oneIf(holding(n)))
		}
	}
	s.mu.Lock()
	config := s.config
	s.mu.Unlock()
	last := cmp.Or(config.Last, &Outcome{OK: true, Time: s.began})
	metrics.WriteGaugeUint64(&text, "dataflow_config_info{"+engine.Labels("hash", config.Hash)+"}", 1)
	metrics.WriteCounterUint64(&text, `dataflow_config_reloads_total{result="success"}`, uint64(config.Reloads-config.Failures))
	metrics.WriteCounterUint64(&text, `dataflow_config_reloads_total{result="failure"}`, uint64(config.Failures))
	metrics.WriteGaugeUint64(&text, "dataflow_config_last_reload_successful", oneIf(last.OK))
	metrics.WriteGaugeUint64(&text, "dataflow_config_last_reload_timestamp_seconds", uint64(last.Time.Unix()))
	writeByFamily(w, text.Bytes())
}

// WriteProcessMetrics writes the usual series of a Go process.
func WriteProcessMetrics(w io.Writer) {
	var text bytes.Buffer
	metrics.WriteProcessMetrics(&text)
	metrics.WriteFDMetrics(&text)
	writeByFamily(w, text.Bytes())
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// writeByFamily regroups series that were written node by node, since the format
// wants each family in one piece.
func writeByFamily(w io.Writer, text []byte) {
	families := map[string]*bytes.Buffer{}
	var family *bytes.Buffer
	for line := range bytes.Lines(text) {
		if declared, ok := bytes.CutPrefix(line, []byte("# TYPE ")); ok {
			name, _, _ := strings.Cut(string(declared), " ")
			if family = families[name]; family == nil {
				family = new(bytes.Buffer)
				fmt.Fprintf(family, "# HELP %s %s\n%s", name, cmp.Or(help[name], "See the node's reference page."), line)
				families[name] = family
			}
		} else if line[0] != '#' {
			family.Write(line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		if help[name] != "" || strings.HasPrefix(name, "dataflow_") {
			_, _ = families[name].WriteTo(w) // a scraper that has gone needs no answer
		}
	}
}
