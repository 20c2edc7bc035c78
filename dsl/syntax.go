package dsl

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

const (
	quoteTemplateHint = `quote the whole value: "{{ … }}"`
	notHint           = "YAML reads a leading `!` as a tag: write `not` instead, or quote the expression"
)

// Parts of the parser's messages.
const (
	openQuote    = "end of stream"
	openBracket  = "expected ','"
	missingColon = "expected ':'"
	missingKey   = "expected key"
	strayColon   = "mapping values"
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
	{openBracket, regexp.MustCompile(`[\[{](?:[^"']|"[^"]*"|'[^']*')*?(\$\{[^}]*\})`), "a variable inside [ ] or { } must be quoted", `write it like "${NAME}"`},
	{"", regexp.MustCompile("(?:: +|- +|[\\[,] *)([*@`%])\\W?"), "YAML gives this character a meaning at the start of a value", "quote the whole value"},
	{missingKey, regexp.MustCompile(`: +(?:"(?:[^"\\]|\\.)*"|'[^']*'|\[.*?\]) *([^\s#].*)`), "YAML ends the value before this", "put the whole value in quotes, of the kind that it does not hold"},
	{strayColon, regexp.MustCompile(`^\s*(?:- +)?[^\s:]+: .*?(:)(?: |$)`), "a value that holds `: ` must be quoted", "put the whole value in quotes, or start a new line for the key"},
	{strayColon, regexp.MustCompile(`^\s*([^\s:]+):`), "this key is indented further than the setting above it", "line it up with its neighbours"},
	{missingColon, regexp.MustCompile(`^\s*(\S.*)`), "this line has no `key: value`", "a key needs a colon and then a space"},
	{missingKey, regexp.MustCompile(`^\s*(- |[^\s:]+:)`), "this line is not indented like those around it", "line it up with the keys of the map that it belongs to"},
	{"expected '-'", regexp.MustCompile(`^\s*(\S+)`), "this line is not indented like those around it", "line it up with the text after the `-` above, or start it with its own `-`"},
	{openBracket, regexp.MustCompile(`^[^\[{]*([\[{].*)`), "a `[` or `{` here is not closed, or a comma is missing", "inside them, quote any value that holds brackets, braces or commas"},
	{openQuote, regexp.MustCompile(`(?:^|[\s\[{,])("(?:[^"\\]|\\.)*|'(?:[^']|'')*)$`), "this quote is never closed", "close it with the same kind of quote"},
	{"UTF-8", regexp.MustCompile(`(\x{fffd})`), "the file is not UTF-8", "save it as UTF-8"},
	{"control characters", regexp.MustCompile(`([^\t\PC])`), "the file holds a control character", "remove it, and save the file as UTF-8"},
}

var (
	hasContent = regexp.MustCompile(`^\s*[^\s#]`)
	hasKey     = regexp.MustCompile(`:(\s|$)`)
)

// refusal returns the parser's message and the line that it names.
func (d *Document) refusal(content string, err error) (message string, line int) {
	refused, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err.Error(), 1
	}
	switch message = refused.Message; {
	case refused.Stage == yaml.ReaderStage: // which knows only the offset
		line = 1 + strings.Count(lineBreaks.Replace(content[:min(refused.Mark.Index, len(content))]), "\n")
	case strings.Contains(message, openQuote), strings.Contains(message, openBracket), strings.Contains(message, missingColon):
		line = refused.ContextMark.Line // where the construct began
	default:
		line = refused.Mark.Line
	}
	return message, min(max(line, 1), len(d.lines))
}

// traceBack finds the mistakes that the parser reads on from, to stumble only on a later line.
func (d *Document) traceBack(message string, line int) (string, int) {
	if open, ok := d.quoteOpenAt(line); ok {
		return openQuote, open
	}
	text := d.lines[line-1]
	if above, ok := d.lineAbove(line, hasContent.MatchString); ok && lacksColon(d.lines[above-1], text, message) {
		return missingColon, above
	}
	if strings.Contains(message, "expected node content") && !opensBracket(text) {
		if above, ok := d.lineAbove(line, opensBracket); ok && d.refusalAbove(line) != nil {
			return openBracket, above
		}
	}
	if line > 1 && strings.Contains(d.lines[line-2], ":\u00a0") {
		line--
	}
	return message, line
}

// quoteOpenAt returns the line of a quote that runs on to a line, or to the one before it: the
// next quote in the file closes it, and the text after that can take one more line to fail.
func (d *Document) quoteOpenAt(line int) (open int, ok bool) {
	for range 2 {
		err := d.refusalAbove(line)
		if err == nil {
			break
		}
		var message string
		if message, line = d.refusal("", err); strings.Contains(message, openQuote) {
			return line, true
		}
	}
	return 0, false
}

// refusalAbove parses only what comes before a line.
func (d *Document) refusalAbove(line int) error {
	_, err := parseDocuments(strings.Join(d.lines[:line-1], "\n"))
	return err
}

func (d *Document) lineAbove(line int, matches func(text string) bool) (above int, ok bool) {
	for i, text := range slices.Backward(d.lines[:line-1]) {
		if matches(text) {
			return i + 1, true
		}
	}
	return 0, false
}

// lacksColon reports whether a line was taken for text, so that the key on the next was refused.
func lacksColon(text, next, message string) bool {
	if hasKey.MatchString(text) || indentOf(text) > indentOf(next) {
		return false
	}
	return strings.Contains(message, strayColon) || strings.Contains(message, missingKey) && unicode.IsLetter(rune(text[indentOf(text)]))
}

func indentOf(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

func opensBracket(text string) bool {
	return strings.Count(text, "[")+strings.Count(text, "{") > strings.Count(text, "]")+strings.Count(text, "}")
}

// syntaxError reports what the YAML parser refused.
func (d *Document) syntaxError(content string, err error) {
	message, line := d.refusal(content, err)
	// The parser's own limit is far above ours.
	if strings.Contains(message, "max depth") {
		d.report(Error, Position{line, 1}, 1, tooDeep, MaxDepth)
		return
	}
	if refused, ok := errors.AsType[*yaml.LoadError](err); ok && refused.Stage != yaml.ReaderStage {
		message, line = d.traceBack(message, line)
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
	indent := indentOf(text)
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
