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

var help = map[string]string{
	"dataflow_events_in_total":                      "Events that the node read or received.",
	"dataflow_events_out_total":                     "Events that the node passed on or delivered.",
	"dataflow_bytes_in_total":                       "Bytes that the node read or received.",
	"dataflow_bytes_out_total":                      "Bytes that the node passed on or delivered, before compression.",
	"dataflow_events_filtered_total":                "Events that ended at the node on purpose.",
	"dataflow_events_sampled_out_total":             "Events that a sampler left out.",
	"dataflow_events_rejected_total":                "Events that left by the rejected port.",
	"dataflow_events_dropped_total":                 "Events that were lost, by when_full: drop or by the protocol.",
	"dataflow_queue_bytes":                          "Memory that the sink's pending events hold.",
	"dataflow_queue_max_bytes":                      "Size of the sink's queue.",
	"dataflow_oldest_pending_seconds":               "Age of the sink's oldest pending event.",
	"dataflow_request_duration_seconds":             "Time that the sink's requests took.",
	"dataflow_retries_total":                        "Requests that failed and will be sent again.",
	"dataflow_kafka_lag":                            "Records of the partition that have yet to be finished.",
	"dataflow_node_faulty":                          "1 while the node cannot do its work.",
	"dataflow_node_holding":                         "1 while the node keeps its sources waiting.",
	"dataflow_config_info":                          "The hash of the running pipeline files.",
	"dataflow_config_reloads_total":                 "Reloads, by result.",
	"dataflow_config_last_reload_successful":        "0 if the last reload failed, and so the files are not what is running.",
	"dataflow_config_last_reload_timestamp_seconds": "When the last reload was tried, or the process started.",
}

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
		_, _ = families[name].WriteTo(w) // a scraper that has gone needs no answer
	}
}
