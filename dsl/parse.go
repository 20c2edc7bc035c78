package dsl

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// The limits on a file.
const (
	MaxFileBytes = 8 << 20
	MaxDepth     = 100
	MaxValues    = 1_000_000 // with aliases expanded
)

// Parse reads a YAML file. What is wrong with it is in the document's diagnostics.
func Parse(path string, content []byte, env Environment) *Document {
	d := newDocument(path, env)
	start := Position{1, 1}
	if len(content) > MaxFileBytes {
		d.report(Error, start, 1, "the file is larger than %s", Size(MaxFileBytes))
		return d
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	d.lines = strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), "\n")

	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			d.syntaxError(err)
			return d
		}
		if body := document.Content[0]; body.ShortTag() == "!!null" {
			continue
		} else if root == nil {
			root = body
			continue
		}
		d.report(Error, Position{document.Line, document.Column}, 3, "the file holds more than one YAML document").
			Hint("one file is one pipeline: move the rest to a file of its own")
		return d
	}
	if root == nil {
		d.report(Error, start, 1, "the file is empty").Hint("`dataflow init` writes a pipeline to start from")
		return d
	}
	c := converter{Document: d, anchored: map[*yaml.Node]*Node{}}
	if converted := c.convert(root, 0); !c.refused {
		d.Root = converted
	}
	return d
}

var (
	syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	bareBraces = regexp.MustCompile(`^\s*(?:- +)?(?:[^\s#"']+: +)?(\{\{)`)
	bareNot    = regexp.MustCompile(`^\s*[^\s#]+: +(!)`)
)

const (
	quoteTemplateHint = `quote the whole value: "{{ … }}"`
	notHint           = "YAML reads a leading `!` as a tag: write `not` instead, or quote the expression"
)

// syntaxError reports what the YAML parser refused. The parser gives only a
// line, at times that of the enclosing block, so the usual causes are looked for
// from there on.
func (d *Document) syntaxError(err error) {
	message, line := err.Error(), 1
	if match := syntaxLine.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		if n, err := strconv.Atoi(match[1]); err == nil {
			line = min(n, len(d.lines))
		}
	}
	for i := line - 1; i < len(d.lines); i++ {
		text := d.lines[i]
		if tab := strings.IndexByte(text, '\t'); tab >= 0 && strings.TrimSpace(text[:tab]) == "" && i <= line {
			d.report(Error, Position{i + 1, tab + 1}, 1, "a tab is used for indentation").Hint("YAML indents with spaces only")
			return
		}
		if match := bareBraces.FindStringSubmatchIndex(text); match != nil {
			d.report(Error, Position{i + 1, match[2] + 1}, 2, "a template must be quoted").Hint(quoteTemplateHint)
			return
		}
		if match := bareNot.FindStringSubmatchIndex(text); match != nil {
			d.report(Error, Position{i + 1, match[2] + 1}, 1, "YAML tags are not allowed").Hint(notHint)
			return
		}
	}
	text := d.lines[line-1]
	indent := len(text) - len(strings.TrimLeft(text, " "))
	problem := d.report(Error, Position{line, indent + 1}, len(text)-indent, "not valid YAML: %s", message)
	if strings.Contains(message, "mapping values are not allowed") {
		problem.Hint("check the indentation, and quote a value that holds `: `")
	}
}

// converter turns the YAML library's tree into Nodes.
type converter struct {
	*Document
	anchored map[*yaml.Node]*Node // nil while the node is being converted
	refused  bool
}

func (c *converter) convert(y *yaml.Node, depth int) *Node {
	n := &Node{Kind: Null, Position: Position{y.Line, y.Column}, style: y.Style, size: 1}
	if y.Kind == yaml.AliasNode {
		if target := c.anchored[y.Alias]; target != nil {
			return target
		}
		return c.refuse(n, "alias `*%s` is inside its own anchor", y.Value)
	}
	if depth > MaxDepth {
		return c.refuse(n, "the file is nested more than %d levels deep", MaxDepth)
	}
	switch y.Kind {
	case yaml.MappingNode:
		c.convertMap(n, y, depth)
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			n.Items = append(n.Items, c.child(n, item, depth))
		}
	default:
		c.convertScalar(n, y)
	}
	if c.tagged(y) {
		c.report(Error, n.Position, 1, "YAML tags are not allowed").Hint(notHint)
		n.muted = true
	}
	if y.Anchor != "" {
		c.anchored[y] = n
	}
	return n
}

// tagged also catches the bare `!`, which the library drops without a trace.
func (c *converter) tagged(y *yaml.Node) bool {
	if y.Style&yaml.TaggedStyle != 0 {
		return true
	}
	if y.Kind != yaml.ScalarNode || y.Line > len(c.lines) {
		return false
	}
	line := c.lines[y.Line-1]
	// A short line holds few values, so looking at each stays linear.
	const longLine = 4096
	return len(line) < longLine && strings.Contains(line, "!") && strings.HasPrefix(c.sourceFrom(Position{y.Line, y.Column}), "!")
}

func (c *converter) child(parent *Node, y *yaml.Node, depth int) *Node {
	if c.refused {
		return &Node{Kind: Null}
	}
	n := c.convert(y, depth+1)
	if parent.size += n.size; parent.size > MaxValues {
		c.refuse(parent, "the file has more than %d values once its aliases are expanded", MaxValues)
	}
	return n
}

func (c *converter) refuse(n *Node, format string, args ...any) *Node {
	if !c.refused {
		c.report(Error, n.Position, 1, format, args...)
	}
	c.refused = true
	return n
}

var smartQuoted = regexp.MustCompile(`^[“”„‘’].*[“”‘’]$`)

func (c *converter) convertScalar(n *Node, y *yaml.Node) {
	n.Text = y.Value
	switch y.ShortTag() {
	case "!!null":
	case "!!bool":
		n.Kind = Bool
	case "!!int", "!!float":
		n.Kind = Number
	default:
		n.Kind = String
	}
	if y.Style == 0 && smartQuoted.MatchString(y.Value) {
		c.Errorf(n, "the value is in typographic quotes, which YAML keeps as part of it").Hint(`use straight quotes: "…"`)
		n.muted = true
	}
}

func (c *converter) convertMap(n *Node, y *yaml.Node, depth int) {
	n.Kind = Map
	seen := make(map[string]*Node, len(y.Content)/2)
	var merged []*Node
	for pair := range slices.Chunk(y.Content, 2) {
		if pair[0].Kind == yaml.MappingNode && y.Style&yaml.FlowStyle != 0 {
			c.report(Error, n.Position, 2, "a template must be quoted").Hint(quoteTemplateHint)
			n.Kind, n.muted = String, true
			return
		}
		key, value := c.child(n, pair[0], depth), c.child(n, pair[1], depth)
		switch first := seen[key.Text]; {
		case pair[0].ShortTag() == "!!merge" && value.Kind == List:
			merged = append(merged, value.Items...)
		case pair[0].ShortTag() == "!!merge":
			merged = append(merged, value)
		case !key.IsScalar():
			c.Errorf(key, "a key must be text, not %s", key.Kind)
		case first != nil && !c.refused:
			c.Errorf(key, "duplicate key `%s`", key.Text).Hint("it is first given on line %d", first.Line)
		default:
			seen[key.Text] = key
			n.Entries = append(n.Entries, Entry{key, value})
		}
	}
	for _, source := range merged {
		if source.Kind != Map && !c.refused {
			c.Errorf(source, "`<<` merges maps, not %s", source.Kind)
		}
		for _, entry := range source.Entries {
			if seen[entry.Key.Text] == nil {
				seen[entry.Key.Text] = entry.Key
				n.Entries = append(n.Entries, entry)
			}
		}
	}
}
