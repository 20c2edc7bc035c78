package admin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/engine"
)

// Top shows live rates until ctx ends. Where out is no terminal, or if once is
// set, it writes one table.
func (c Client) Top(ctx context.Context, out *os.File, interval time.Duration, once bool) error {
	live := !once && term.IsTerminal(int(out.Fd()))
	before, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if live {
		const otherScreen, firstScreen = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
		fmt.Fprint(out, otherScreen)
		defer fmt.Fprint(out, firstScreen)
	}
	for wait := min(interval, time.Second); engine.Sleep(ctx, wait); wait = interval {
		var frame bytes.Buffer
		now, err := c.Status(ctx)
		if err == nil {
			WriteTop(&frame, before, now)
			before = now
		}
		if !live {
			_, _ = frame.WriteTo(out)
			return err
		}
		if err != nil { // the process may be restarting
			fmt.Fprintln(&frame, holdingMark, Printable(err.Error()))
		}
		paint(out, frame.String())
	}
	return nil
}

const (
	holdingMark = "!"
	faultMark   = "?"
)

// paint draws a frame over the last, cut to the screen, with marked lines in colour.
func paint(out *os.File, frame string) {
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	if _, height, err := term.GetSize(int(out.Fd())); err == nil && height > 1 && len(lines) > height {
		lines = append(lines[:height-1], fmt.Sprintf("  and %d more lines: --once shows them all", len(lines)-height+1))
	}
	for i, line := range lines {
		if colour := map[string]string{holdingMark: "\x1b[1;31m", faultMark: "\x1b[33m"}[line[:min(len(line), 1)]]; colour != "" && os.Getenv("NO_COLOR") == "" {
			lines[i] = colour + line + "\x1b[m"
		}
	}
	const home, noWrap, wrap, clearLine, clearRest = "\x1b[H", "\x1b[?7l", "\x1b[?7h", "\x1b[K", "\x1b[J"
	fmt.Fprint(out, home+noWrap+strings.Join(lines, clearLine+"\n")+clearRest+wrap)
}

// WriteTop writes the rates between two moments. What is wrong comes first, so
// that it is on any screen.
func WriteTop(w io.Writer, before, now supervisor.Status) {
	fmt.Fprintf(w, "dataflow  up %s  config %s\n", now.Time.Sub(now.Began).Round(time.Second), now.Config.Hash)
	if last := now.Config.Last; last != nil && !last.OK {
		reason, _, _ := strings.Cut(last.Error, "\n")
		fmt.Fprintln(w, faultMark, "the last reload failed:", Printable(reason))
	}
	earlier := map[string]supervisor.NodeStatus{}
	for _, pipeline := range before.Pipelines {
		for _, n := range pipeline.Nodes {
			earlier[pipeline.Name+"/"+n.Name] = n
		}
	}
	seconds := now.Time.Sub(before.Time).Seconds()
	rows := [][]string{{" ", "NODE", "TYPE", "IN/s", "OUT/s", "BYTES/s", "FILTERED/s", "REJECTED", "DROPPED", "QUEUE", "OLDEST"}}
	for _, pipeline := range now.Pipelines {
		for _, n := range pipeline.Nodes {
			name := pipeline.Name + "/" + n.Name
			mark, trouble := troubleOf(n, now.Time)
			if trouble != "" {
				fmt.Fprintln(w, mark, name, trouble)
			}
			rows = append(rows, slices.Concat([]string{mark, name, n.Type}, rates(earlier[name], n, seconds), queueCells(n.Queue, now.Time)))
		}
	}
	fmt.Fprintln(w)
	writeTable(w, rows, 3)
}

func troubleOf(n supervisor.NodeStatus, now time.Time) (mark, trouble string) {
	fault := fmt.Sprintf("for %s: %s", now.Sub(n.FaultSince).Round(time.Second), Printable(n.Fault))
	switch {
	case n.Holding && n.Fault != "":
		return holdingMark, "is holding the flow, failing " + fault
	case n.Holding:
		return holdingMark, "is holding the flow: its queue is full, since it sends slower than it receives"
	case n.Fault != "":
		return faultMark, "has been failing " + fault
	default:
		return " ", ""
	}
}

func rates(before, now supervisor.NodeStatus, seconds float64) []string {
	// A counter falls when a node has been removed and put back.
	rate := func(from, to uint64) float64 { return float64(to-min(from, to)) / seconds }
	events := func(from, to uint64) string { return humanize.Comma(int64(rate(from, to) + 0.5)) }
	return []string{
		events(before.In, now.In), events(before.Out, now.Out), humanize.IBytes(uint64(rate(before.BytesOut, now.BytesOut))),
		events(before.Filtered+before.SampledOut, now.Filtered+now.SampledOut),
		humanize.Comma(int64(now.Rejected)), humanize.Comma(int64(now.Dropped)),
	}
}

func queueCells(q *supervisor.QueueStatus, now time.Time) []string {
	if q == nil {
		return nil
	}
	cells := []string{fmt.Sprintf("%d%%", min(100*q.Bytes/max(q.MaxBytes, 1), 100))}
	if q.SpillBytes > 0 {
		cells[0] += " + " + humanize.IBytes(uint64(q.SpillBytes)) + " on disk"
	}
	if !q.Oldest.IsZero() {
		cells = append(cells, max(now.Sub(q.Oldest), 0).Round(100*time.Millisecond).String())
	}
	return cells
}

// writeTable aligns the first columns to the left and the rest to the right,
// which text/tabwriter cannot mix.
func writeTable(w io.Writer, rows [][]string, left int) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			if i < left {
				fmt.Fprintf(w, "%-*s ", widths[i], cell)
			} else {
				fmt.Fprintf(w, " %*s", widths[i]+1, cell)
			}
		}
		fmt.Fprintln(w)
	}
}
