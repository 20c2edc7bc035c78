//go:build e2e && linux

package bench

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// result is one run of one program.
type result struct {
	job string
	entrant
	perCPUSecond, perSecond, peakMiB float64
}

var (
	results []result
	// notes holds the figures that are not a race, and what was left out.
	notes []string
)

func note(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }

func thousands(n float64) string { return humanize.Comma(int64(math.Round(n/1000)) * 1000) }

func bestPeer(job string) (best result) {
	for _, r := range results {
		if r.job == job && r.isPeer() && !r.doesLess && r.perCPUSecond > best.perCPUSecond {
			best = r
		}
	}
	return best
}

func printTables() {
	if len(results) > 0 {
		fmt.Println("\n| Job | Program | Events per CPU-second | Of the floor | Times the best peer | Events a second | Peak MiB |\n|---|---|--:|--:|--:|--:|--:|")
	}
	floors := map[string]float64{}
	for _, r := range results {
		if r.program == "floor" {
			floors[r.job] = r.perCPUSecond
		}
	}
	for _, r := range results {
		var share, times string
		if floor := floors[r.job]; floor > 0 {
			share = fmt.Sprintf("%.0f%%", 100*r.perCPUSecond/floor)
		}
		if best := bestPeer(r.job).perCPUSecond; best > 0 && r.program == "dataflow" {
			times = fmt.Sprintf("%.1f", r.perCPUSecond/best)
		}
		fmt.Printf("| %s | %s | %s | %s | %s | %s | %.0f |\n", r.job, r.name, thousands(r.perCPUSecond), share, times, thousands(r.perSecond), r.peakMiB)
	}
	for _, text := range notes {
		fmt.Println("-", text)
	}
}
