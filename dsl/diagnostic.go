package dsl

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
)

// Severity says how much a Diagnostic matters. Only an Error stops a run.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Diagnostic is one problem, at one place.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Column   int      `json:"column"`
	// Width is how many characters the problem spans.
	Width      int    `json:"width"`
	Message    string `json:"message"`
	Suggestion string `json:"suggestion,omitempty"`
	// Source is the line, with any secret on it masked.
	Source string `json:"source"`
}

// Hint adds a suggestion, unless there is one already.
func (p *Diagnostic) Hint(format string, args ...any) *Diagnostic {
	if p.Suggestion == "" {
		p.Suggestion = fmt.Sprintf(format, args...)
	}
	return p
}

// String is the diagnostic with its source line, a caret and its suggestion.
func (p Diagnostic) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s:%d:%d: ", p.File, p.Line, p.Column)
	if p.Severity != Error {
		fmt.Fprintf(&out, "%s: ", p.Severity)
	}
	fmt.Fprintln(&out, p.Message)
	gutter := strings.Repeat(" ", len(fmt.Sprint(p.Line)))
	if p.Source != "" {
		// A long line is cut to the part around the caret.
		const before, after = 80, 80
		line := []rune(strings.ReplaceAll(p.Source, "\t", " "))
		caret := min(p.Column-1, len(line))
		from, to := max(caret-before, 0), min(caret+after, len(line))
		fmt.Fprintf(&out, "  %d | %s\n", p.Line, string(line[from:to]))
		fmt.Fprintf(&out, "  %s | %s%s\n", gutter, strings.Repeat(" ", caret-from), strings.Repeat("^", max(min(p.Width, to-caret), 1)))
	}
	if p.Suggestion != "" {
		fmt.Fprintf(&out, "  %s = help: %s\n", gutter, p.Suggestion)
	}
	return out.String()
}

// Diagnostics is a list of problems. As an error, it is all of them in full.
type Diagnostics []Diagnostic

// Failed reports whether any of them is an Error.
func (list Diagnostics) Failed() bool {
	return slices.ContainsFunc(list, func(p Diagnostic) bool { return p.Severity == Error })
}

func (list Diagnostics) Error() string {
	texts := make([]string, len(list))
	for i, p := range list {
		texts[i] = p.String()
	}
	return strings.Join(texts, "\n")
}

// Span is a part of a scalar's Text, in bytes.
type Span struct {
	Node     *Node
	From, To int
}

// Whole is the span of the whole node.
func (n *Node) Whole() Span { return Span{n, 0, len(n.Text)} }

// Errorf reports an error at a node.
func (d *Document) Errorf(n *Node, format string, args ...any) *Diagnostic {
	return d.Report(Error, n.Whole(), format, args...)
}

// Warnf reports something at a node that is allowed, but hardly meant.
func (d *Document) Warnf(n *Node, format string, args ...any) *Diagnostic {
	return d.Report(Warning, n.Whole(), format, args...)
}

// Report reports a problem with a part of a scalar.
func (d *Document) Report(severity Severity, at Span, format string, args ...any) *Diagnostic {
	if severity != Note && at.follows(fmt.Sprintf(format, args...)) || d.counts[severity] > maxDiagnostics {
		return &Diagnostic{}
	}
	from, width := at.Node.Position, 1
	if at.Node.Text != "" {
		from = d.locate(at.Node, at.From)
		_, last := utf8.DecodeLastRuneInString(at.Node.Text[:min(at.To, len(at.Node.Text))])
		if to := d.locate(at.Node, at.To-last); to.Line == from.Line {
			width = to.Column - from.Column + 1
		} else {
			width = utf8.RuneCountInString(d.sourceFrom(from))
		}
	}
	problem := d.report(severity, from, width, format, args...)
	if at.Node.cutShort && severity == Error {
		problem.Hint("YAML takes ` #` for the start of a comment: put the whole value in quotes")
	}
	return problem
}

// follows reports whether a problem here only follows from an earlier one.
func (at Span) follows(message string) bool {
	n := at.Node
	return n.muted || n.unknown && at == n.Whole() ||
		slices.ContainsFunc(n.misspelt, func(name string) bool { return strings.Contains(message, "needs") && strings.Contains(message, name) })
}

// maxDiagnostics is the most problems of one severity that are reported for a file.
const maxDiagnostics = 1000

func (d *Document) report(severity Severity, at Position, width int, format string, args ...any) *Diagnostic {
	p := &Diagnostic{
		Severity: severity, File: d.Path, Line: at.Line, Column: at.Column, Width: max(width, 1),
		Message: fmt.Sprintf(format, args...),
	}
	switch d.counts[severity]++; {
	case d.counts[severity] <= maxDiagnostics:
		d.diagnostics = append(d.diagnostics, p)
	case d.counts[severity] == maxDiagnostics+1:
		d.diagnostics = append(d.diagnostics, &Diagnostic{
			Severity: Note, File: d.Path, Line: at.Line, Column: at.Column, Width: 1,
			Message: fmt.Sprintf("only the first %d %ss are shown", maxDiagnostics, severity),
		})
	}
	return p
}

// Errors is the number of errors so far.
func (d *Document) Errors() int { return d.counts[Error] }

// A file that does not parse has had no secrets read, so they are also told by
// the keys that they stand behind.
const secretKeys = `(?i)(?:token|password|passphrase|secret|api[_-]?key|secret_access_key|authorization)`

var (
	secretKey = regexp.MustCompile(secretKeys + `$`)
	// The second group is the value. A variable or template is not one, but a default is.
	secretsInSource = []*regexp.Regexp{
		regexp.MustCompile(`(` + secretKeys + `["']?\s*:\s*["']?\$\{\w+:-)([^}]+)`),
		regexp.MustCompile(`(` + secretKeys + `["']?\s*:\s*["'])((?:[^"'${]|\$[^{])[^"']*)`),
		regexp.MustCompile(`(` + secretKeys + `["']?\s*:\s*)((?:[^\s"'${\[,}]|\$[^{])(?:[^,}]|[,}]\S)*)`),
		regexp.MustCompile(`(://[^\s:/@]+:)([^\s/$][^\s/]*)(@)`),
	}
)

// Diagnostics returns the problems in the file's order, each once and free of secrets.
func (d *Document) Diagnostics() Diagnostics {
	list := make(Diagnostics, len(d.diagnostics))
	for i, p := range d.diagnostics {
		list[i] = *p
		list[i].Message, list[i].Suggestion = d.Secrets.Redact(p.Message), d.Secrets.Redact(p.Suggestion)
		if p.Line <= len(d.lines) && len(d.lines[p.Line-1]) <= longLine {
			list[i].Source = d.maskLine(d.lines[p.Line-1])
		}
	}
	slices.SortStableFunc(list, func(a, b Diagnostic) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return slices.Compact(list)
}

// maskLine keeps the line's width, so that the caret stays in place.
func (d *Document) maskLine(line string) string {
	stars := func(secret string) string { return strings.Repeat("*", utf8.RuneCountInString(secret)) }
	line = d.Secrets.replace(strings.Map(printable, line), stars)
	for _, pattern := range secretsInSource {
		line = pattern.ReplaceAllStringFunc(line, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			return parts[1] + stars(parts[2]) + strings.Join(parts[3:], "")
		})
	}
	return line
}

// printable keeps a file's control characters away from the terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return utf8.RuneError
	}
	return r
}

// Count spells a number of things: "1 error", "2 errors".
func Count(n int, noun string) string { return english.Plural(n, noun, "") }
