package service

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/rejects"
)

// totals is what became of a pipeline's events.
type totals struct {
	read, delivered, filtered, sampledOut, rejected, dropped, pending uint64
	// stored counts the rejections that went to the rejects file.
	stored     uint64
	spillBytes uint64
}

func totalsOf(pipeline supervisor.PipelineStatus) (t totals) {
	for _, n := range pipeline.Nodes {
		t.filtered, t.sampledOut = t.filtered+n.Filtered, t.sampledOut+n.SampledOut
		t.rejected, t.dropped = t.rejected+n.Rejected, t.dropped+n.Dropped
		switch {
		case n.Role == engine.SourceRole:
			t.read += n.In
		case n.Name == rejects.File:
			t.stored = n.Out
		case n.Role == engine.SinkRole && !n.BuiltIn:
			t.delivered, t.pending = t.delivered+n.Out, t.pending+uint64(n.Queue.Events)
			t.spillBytes += uint64(n.Queue.SpillBytes)
		}
	}
	return t
}

// summarise says what became of each pipeline's events.
func (s *Service) summarise() {
	if s.stderr.end(); s.quiet {
		return
	}
	status := s.Status()
	took := status.Time.Sub(status.Began).Round(time.Millisecond)
	for _, pipeline := range status.Pipelines {
		t := totalsOf(pipeline)
		if s.options.JSONLogs {
			s.Log.Info("summary", "pipeline", pipeline.Name, "read", t.read, "delivered", t.delivered, "filtered", t.filtered,
				"sampled_out", t.sampledOut, "rejected", t.rejected, "dropped", t.dropped, "pending", t.pending,
				"spill_bytes", t.spillBytes, "took", took, "dry_run", status.DryRun)
			continue
		}
		fmt.Fprintf(s.stderr, "%s: %s in %s\n", pipeline.Name, t.spell(status.DryRun), took)
		if t.stored > 0 && !status.DryRun {
			fmt.Fprintf(s.stderr, "  rejected events are in %s: see `dataflow rejected`\n", filepath.Join(s.options.DataDir, pipeline.Name, rejects.File))
		}
	}
}

func (t totals) spell(dryRun bool) string {
	delivered := "delivered"
	if dryRun {
		delivered = "printed and not sent"
	}
	parts := []string{fmt.Sprintf("%d read, %d %s", t.read, t.delivered, delivered)}
	add := func(count uint64, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", what))
		}
	}
	add(t.filtered, "filtered")
	add(t.sampledOut, "sampled out")
	add(t.rejected, "rejected")
	add(t.dropped, "dropped")
	add(t.pending, "still pending")
	if t.spillBytes > 0 {
		parts = append(parts, humanize.IBytes(t.spillBytes)+" spilled for the next run")
	}
	return strings.Join(parts, ", ")
}
