package dsl

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const (
	quoteTemplateHint = `quote the whole value: "{{ … }}"`
	notHint           = "YAML reads a leading `!` as a tag: write `not` instead, or quote the expression"
)

// syntaxCause is a usual reason for the YAML parser to refuse a line.
type syntaxCause struct {
	// refusal is a part of the parser's message, and the pattern's group is the culprit.
	refusal       string
	pattern       *regexp.Regexp
	message, hint string
}

var syntaxCauses = []syntaxCause{
	{"", regexp.MustCompile(`^ *(\t)`), "a tab is used for indentation", "YAML indents with spaces only"},
	{"", regexp.MustCompile(`(?:^ *|:)(\x{a0})`), "this is a no-break space, which YAML takes for text", "retype it as a plain space"},
	{"", regexp.MustCompile("^(```)"), "a Markdown code fence is not YAML", "remove it, and the one at the end"},
	{"unknown escape", regexp.MustCompile(`"(?:[^"\\]|\\["\\/0abefnrtuvxNLPU_ ])*(\\.)`), "a backslash in double quotes starts an escape, and YAML has no such one", "put a regex or a Windows path in single quotes"},
	{"unknown anchor", regexp.MustCompile(`(\*[\w-]+)`), "there is no anchor of this name", "define it further up with `&name`, or quote a value that starts with `*`"},
	{"", regexp.MustCompile(`(?:^\s*(?:- +)?|: +|[\[,] *)(\{\{)`), "a template must be quoted", quoteTemplateHint},
	{"", regexp.MustCompile(`^\s*[^\s#]+: +(!)`), "YAML tags are not allowed", notHint},
	{"expected ','", regexp.MustCompile(`[\[{](?:[^"']|"[^"]*"|'[^']*')*?(\$\{[^}]*\})`), "a variable inside [ ] or { } must be quoted", `write it like "${NAME}"`},
	{"", regexp.MustCompile("(?:: +|- +|[\\[,] *)([*@`%])\\W?"), "YAML gives this character a meaning at the start of a value", "quote the whole value"},
	{"expected key", regexp.MustCompile(`: +(?:"(?:[^"\\]|\\.)*"|'[^']*'|\[.*?\]) *([^\s#].*)`), "YAML ends the value before this", "put the whole value in quotes, of the kind that it does not hold"},
	{"mapping values", regexp.MustCompile(`^\s*(?:- +)?[^\s:]+: .*?(:)(?: |$)`), "a value that holds `: ` must be quoted", "put the whole value in quotes, or start a new line for the key"},
	{"mapping values", regexp.MustCompile(`^\s*([^\s:]+):`), "this key is indented further than the setting above it", "line it up with its neighbours, and check that the line above has its `:`"},
	{"expected ':'", regexp.MustCompile(`^\s*(\S.*)`), "this line has no `key: value`", "a key needs a colon and then a space"},
	{"expected key", regexp.MustCompile(`^\s*(- |[^\s:]+:)`), "this line is not indented like those around it", "line it up with the keys of the map that it belongs to"},
	{"expected '-'", regexp.MustCompile(`^\s*(\S+)`), "this line is not indented like those around it", "line it up with the text after the `-` above, or start it with its own `-`"},
	{"expected ','", regexp.MustCompile(`^[^\[{]*([\[{].*)`), "a `[` or `{` here is not closed, or a comma is missing", "inside them, quote any value that holds brackets, braces or commas"},
	{"end of stream", regexp.MustCompile(`(["'][^"']*)$`), "this quote is never closed", "close it with the same kind of quote"},
	{"UTF-8", regexp.MustCompile(`(\x{fffd})`), "the file is not UTF-8", "save it as UTF-8"},
	{"control characters", regexp.MustCompile(`([^\t\PC])`), "the file holds a control character", "remove it, and save the file as UTF-8"},
}

var syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// syntaxError reports what the YAML parser refused.
func (d *Document) syntaxError(err error) {
	message, line := err.Error(), 1
	if match := syntaxLine.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		if n, err := strconv.Atoi(match[1]); err == nil {
			line = min(n, len(d.lines))
		}
	}
	// The parser's own limit is far above ours.
	if strings.Contains(message, "max depth") {
		d.report(Error, Position{line, 1}, 1, tooDeep, MaxDepth)
		return
	}
	line = d.refusedLine(line, err)
	// The parser takes such a line for text, and stumbles only on the next.
	if line > 1 && strings.Contains(d.lines[line-2], ":\u00a0") {
		line--
	}
	text := d.lines[line-1]
	for _, cause := range syntaxCauses {
		if !strings.Contains(message, cause.refusal) {
			continue
		}
		if match := cause.pattern.FindStringSubmatchIndex(text); match != nil {
			at := Position{line, utf8.RuneCountInString(text[:match[2]]) + 1}
			d.report(Error, at, utf8.RuneCountInString(text[match[2]:match[3]]), "%s", cause.message).Hint("%s", cause.hint)
			return
		}
	}
	indent := len(text) - len(strings.TrimLeft(text, " "))
	d.report(Error, Position{line, indent + 1}, utf8.RuneCountInString(text)-indent, "not valid YAML: %s", message)
}

// refusedLine finds the line at fault. The parser names at best the start of the
// enclosing block, so this looks for the shortest part of the file that fails alike.
func (d *Document) refusedLine(from int, err error) int {
	const searched = 512 << 10
	to, size := 0, 0
	for ; to < len(d.lines) && size+len(d.lines[to]) < searched; to++ {
		size += len(d.lines[to]) + 1
	}
	line := from + sort.Search(max(to-from+1, 0), func(i int) bool {
		_, refusal := parseDocuments(strings.Join(d.lines[:from+i], "\n") + "\n")
		return refusal != nil && refusal.Error() == err.Error()
	})
	if line > to {
		return from
	}
	return line
}

// parseDocuments returns the first two documents that are not empty.
func parseDocuments(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(documents) < 2; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if document.Content[0].ShortTag() != "!!null" {
			documents = append(documents, document)
		}
	}
	return documents, nil
}
