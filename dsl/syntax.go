package dsl

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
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

// leftOpen matches the refusals whose cause is where a construct began, not where the parser gave up.
var leftOpen = regexp.MustCompile(`expected ','|expected ':'|end of stream`)

// syntaxError reports what the YAML parser refused.
func (d *Document) syntaxError(content []byte, err error) {
	message, line := err.Error(), 1
	if refusal, ok := errors.AsType[*yaml.LoadError](err); ok {
		message, line = refusal.Message, refusal.Mark.Line
		if refusal.Stage == yaml.ReaderStage { // which knows only the offset
			line = 1 + strings.Count(lineBreaks.Replace(string(content[:min(refusal.Mark.Index, len(content))])), "\n")
		} else if leftOpen.MatchString(message) {
			line = refusal.ContextMark.Line
		}
		line = min(max(line, 1), len(d.lines))
	}
	// The parser's own limit is far above ours.
	if strings.Contains(message, "max depth") {
		d.report(Error, Position{line, 1}, 1, tooDeep, MaxDepth)
		return
	}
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
