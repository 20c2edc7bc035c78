package admin

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dataflow/dataflow/cmd/supervisor"
)

// Printable keeps text that may quote an event from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		default:
			return r
		}
	}, text)
}

// WriteReport says what a reload did.
func WriteReport(w io.Writer, report supervisor.Report) {
	fmt.Fprintln(w, "reloaded")
	for i, names := range [][]string{report.Added, report.Changed, report.Removed, report.Kept} {
		if len(names) > 0 {
			fmt.Fprintf(w, "  %-8s %s\n", []string{"added:", "changed:", "removed:", "kept:"}[i], strings.Join(names, ", "))
		}
	}
}

// WriteListings writes a table of rejected events.
func WriteListings(w io.Writer, listings []Listing) error {
	if !slices.ContainsFunc(listings, func(l Listing) bool { return len(l.Groups) > 0 }) {
		_, err := fmt.Fprintln(w, "no rejected events")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PIPELINE\tNODE\tCOUNT\tFIRST\tLAST\tREASON")
	for _, listing := range listings {
		for _, g := range listing.Groups {
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n", Printable(listing.Pipeline), Printable(g.Node), g.Count,
				g.First.Format(time.RFC3339), g.Last.Format(time.RFC3339), Printable(g.Reason))
		}
	}
	return table.Flush()
}

// WriteEdits says what a replay or discard did, and reports whether that was all
// that it was asked to.
func WriteEdits(w io.Writer, verb string, edits []Edit) (complete bool) {
	complete = true
	for _, edit := range edits {
		fmt.Fprintf(w, "%s: %d %s\n", edit.Pipeline, edit.Removed, verb)
		for _, why := range slices.Sorted(maps.Keys(edit.Kept)) {
			fmt.Fprintf(w, "  %d kept: %s\n", edit.Kept[why], Printable(why))
		}
		if edit.Error != "" {
			fmt.Fprintf(w, "  error: %s\n", Printable(edit.Error))
		}
		complete = complete && edit.Error == "" && len(edit.Kept) == 0
	}
	return complete
}
