//go:build e2e && linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
)

var chartTo = flag.String("chart", "", "draw dataflow beside the best peer of each job, in this SVG file")

// writeChart uses colours that read on a light page and on a dark one.
func writeChart() error {
	const left, longest, rowHeight = 130, 440, 48
	var raced []result
	var fastest float64
	for _, r := range results {
		if r.name == "dataflow" && bestPeer(r.job).perCPUSecond > 0 {
			raced, fastest = append(raced, r), max(fastest, r.perCPUSecond)
		}
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="760" height="%d" font-family="sans-serif" font-size="13" fill="#768390">`, 34+rowHeight*len(raced))
	fmt.Fprintf(&svg, "\n"+`<text x="%d" y="16" font-weight="bold">Events per CPU-second, beside the best peer</text>`+"\n", left)
	bar := func(y int, r result, colour, suffix string) {
		width := longest * r.perCPUSecond / fastest
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%s %s%s</text>`+"\n",
			left, y, width, colour, left+width+6, y+13, r.name, thousands(r.perCPUSecond), suffix)
	}
	for i, r := range raced {
		y, peer := 32+i*rowHeight, bestPeer(r.job)
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+21, r.job)
		bar(y, r, "#2f81f7", fmt.Sprintf(" (%.1fx)", r.perCPUSecond/peer.perCPUSecond))
		bar(y+18, peer, "#9aa4ae", "")
	}
	return os.WriteFile(*chartTo, []byte(svg.String()+"</svg>\n"), 0o644)
}
