package dsl

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a file.
const (
	MaxFileBytes = 8 << 20
	MaxDepth     = 100
	// MaxValues counts with aliases expanded, and long text as several values.
	MaxValues     = 1_000_000
	bytesPerValue = 32
)

const tooDeep = "the file is nested more than %d levels deep"

// Parse reads a YAML file. What is wrong with it is in the document's diagnostics.
func Parse(path string, content []byte, env Environment) *Document {
	d := newDocument(path, env)
	start := Position{1, 1}
	if len(content) > MaxFileBytes {
		d.report(Error, start, 1, "the file is larger than %s", Size(MaxFileBytes))
		return d
	}
	// With no byte order mark, or with one, nothing here can fail.
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	d.lines = strings.Split(lineBreaks.Replace(string(content)), "\n")

	switch documents, err := parseDocuments(string(content)); {
	case err != nil:
		d.syntaxError(string(content), err)
	case len(documents) == 0:
		d.report(Error, start, 1, "the file is empty").Hint("`dataflow init` writes a pipeline and a test to start from")
	case len(documents) > 1:
		d.report(Error, Position{documents[1].Line, documents[1].Column}, 3, "the file holds more than one YAML document").
			Hint("one file is one pipeline: move the rest to a file of its own")
	default:
		c := converter{Document: d, anchored: map[*yaml.Node]*Node{}}
		if converted := c.convert(documents[0].Content[0], 0); !c.refused {
			d.Root = converted
		}
	}
	return d
}

// lineBreaks are all that YAML counts lines by.
var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// converter turns the YAML library's tree into Nodes.
type converter struct {
	*Document
	anchored map[*yaml.Node]*Node // nil while the node is being converted
	refused  bool
}

func (c *converter) convert(y *yaml.Node, depth int) *Node {
	n := &Node{Kind: Null, Position: Position{y.Line, y.Column}, style: y.Style, size: 1 + len(y.Value)/bytesPerValue}
	switch target := c.anchored[y.Alias]; {
	case depth > MaxDepth || target != nil && depth+target.height > MaxDepth:
		return c.refuse(n, tooDeep, MaxDepth)
	case target != nil:
		return target
	case y.Kind == yaml.AliasNode:
		return c.refuse(n, "alias `*%s` is inside its own anchor", y.Value)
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
	return len(line) < longLine && strings.Contains(line, "!") && strings.HasPrefix(c.sourceFrom(Position{y.Line, y.Column}), "!")
}

func (c *converter) child(parent *Node, y *yaml.Node, depth int) *Node {
	if c.refused {
		return &Node{Kind: Null}
	}
	n := c.convert(y, depth+1)
	parent.height = max(parent.height, n.height+1)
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
	n.cutShort = y.Style == 0 && y.LineComment != "" && isLeftOpen(y.Value)
	if y.Style == 0 && smartQuoted.MatchString(y.Value) {
		c.Errorf(n, "the value is in typographic quotes, which YAML keeps as part of it").Hint(`use straight quotes: "…"`)
		n.muted = true
	}
}

func isLeftOpen(text string) bool {
	return strings.Count(text, "(") > strings.Count(text, ")") || strings.Count(text, `"`)%2 == 1 || strings.Count(text, "'")%2 == 1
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
