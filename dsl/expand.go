package dsl

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
)

var (
	reference    = regexp.MustCompile(`^\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?|file:([^}]+))\}`)
	loneVariable = regexp.MustCompile(`^\$\{[^}]*\}$`)
)

// Expand returns a scalar's text with each ${…} replaced, once.
func (d *Document) Expand(n *Node) string {
	if n.expanded != nil {
		return *n.expanded
	}
	return d.ExpandSpan(n.Whole())
}

// ExpandSpan is Expand for a part of a scalar. A reference whose value cannot
// be had is reported, and stays as written.
func (d *Document) ExpandSpan(span Span) string {
	text := span.Node.Text[:span.To]
	var out strings.Builder
	for i := span.From; ; {
		found := strings.Index(text[i:], "${")
		if found < 0 {
			return out.String() + text[i:]
		}
		start := i + found
		out.WriteString(text[i:start])
		if found > 0 && text[start-1] == '$' {
			out.WriteByte('{')
			i = start + 2
			continue
		}
		match := reference.FindStringSubmatch(text[start:])
		if match == nil {
			d.Report(Error, Span{span.Node, start, start + 2}, "`${` does not start a variable").
				Hint("write ${NAME}, ${NAME:-default} or ${file:PATH}, or `$${` for the characters themselves")
			span.Node.muted = true
			return text[span.From:]
		}
		i = start + len(match[0])
		out.WriteString(d.resolve(Span{span.Node, start, i}, match))
	}
}

func (d *Document) resolve(at Span, match []string) string {
	name, fallback, file := match[1], match[2], match[3]
	if fallback != "" {
		if value, _ := d.LookupEnv(name); value != "" {
			return value
		}
		return fallback[len(":-"):]
	}
	if file != "" {
		name = "file:" + file
	}
	if value, ok := d.Require(at, name); ok {
		return value
	}
	at.Node.unknown = true
	return match[0]
}

// Require returns a variable, or for file:PATH a file's content without its last
// line break, which is a secret. If there is none it reports so.
func (d *Document) Require(at Span, name string) (value string, ok bool) {
	path, isFile := strings.CutPrefix(name, "file:")
	if !isFile {
		if value, ok = d.LookupEnv(name); !ok {
			d.reportAbsent(at, "the variable %s is not set", name).Hint("set it where the pipeline runs")
		}
		return value, ok
	}
	content, err := d.ReadFile(d.Resolve(path))
	if err != nil {
		d.reportAbsent(at, "cannot read %s: %v", path, Cause(err))
		return "", false
	}
	value = strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	d.Secrets.Add(value)
	return value, true
}

// reportAbsent is heard even if an earlier problem has muted the scalar.
func (d *Document) reportAbsent(at Span, format string, args ...any) *Diagnostic {
	audible := *at.Node
	audible.muted, audible.unknown, at.Node = false, false, &audible
	return d.Report(d.EnvironmentSeverity(), at, format, args...)
}

// ReadSetting reads the file that a setting names. Like a variable, the file
// belongs to the environment, so its absence may be only a note.
func (d *Document) ReadSetting(n *Node, path string) (content []byte, ok bool) {
	content, err := d.ReadFile(path)
	if err != nil && !n.Muted() {
		d.Report(d.EnvironmentSeverity(), n.Whole(), "cannot read %s: %v", path, Cause(err))
		n.muted = true
	}
	return content, err == nil
}

// EnvironmentSeverity is that of a problem which may not be one where the file runs.
func (d *Document) EnvironmentSeverity() Severity {
	if d.env.Lenient {
		return Note
	}
	return Error
}

// Cause strips the operation and path from a file error, for a message that
// names the path itself.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
