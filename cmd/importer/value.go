package importer

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/dataflow/dataflow/engine/event"
)

// Value is a part of a pipeline file. Text from a user may go into Text, Fixed,
// Quote, Field, a key or a comment, where it cannot become syntax.
type Value interface{ node() *yaml.Node }

// Text is literal text, for a setting that may vary by event or a value of `set`.
// In any other setting, text that holds `{{` fails to compile: use Fixed there.
type Text string

func (t Text) node() *yaml.Node {
	if strings.Contains(string(t), "{{") {
		return Template(Quote(string(t))).node()
	}
	return Fixed(t).node()
}

// Fixed is literal text, for a setting that cannot vary by event.
type Fixed string

func (f Fixed) node() *yaml.Node { return Raw(strings.ReplaceAll(string(f), "${", "$${")).node() }

// Template is an expression, which is written between {{ and }}.
type Template string

func (t Template) node() *yaml.Node { return Raw("{{ " + t + " }}").node() }

// Raw is a string that the pipeline reads as syntax: a bare expression, a path or a ${…}.
type Raw string

func (r Raw) node() *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(string(r), "\ufffd")}
	// The library would choose single quotes, and double each of an expression's own.
	switch awkward := strings.HasPrefix(n.Value, "{{") || strings.Contains(n.Value, ": "); {
	case n.Value == "<<" || strings.ContainsFunc(n.Value, func(r rune) bool { return !unicode.IsPrint(r) }):
		n.Style = yaml.DoubleQuotedStyle
	case awkward && strings.HasPrefix(n.Value, "{{") && strings.ContainsAny(n.Value, `"\`):
		n.Style = yaml.LiteralStyle
	case awkward && !strings.ContainsAny(n.Value, `"\`):
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// Int is a whole number.
type Int int64

func (i Int) node() *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatInt(int64(i), 10)}
}

// Bool is true or false.
type Bool bool

func (b Bool) node() *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(bool(b))}
}

// Duration is a length of time.
type Duration time.Duration

func (d Duration) node() *yaml.Node {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	return Raw(text).node()
}

// List is a list, which takes one line unless it holds a Map.
type List []Value

func (l List) node() *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range l {
		child := item.node()
		if child.Kind == yaml.MappingNode {
			n.Style = 0
			if len(child.Content) > 0 { // a note goes above the dash
				child.HeadComment, child.Content[0].HeadComment = child.Content[0].HeadComment, ""
			}
		}
		n.Content = append(n.Content, child)
	}
	return n
}

// ListOf makes a List of strings, as in ListOf[Fixed](topics...).
func ListOf[T interface {
	~string
	Value
}](items ...string) List {
	list := make(List, len(items))
	for i, item := range items {
		list[i] = T(item)
	}
	return list
}

// Quote spells text as a string in an expression.
func Quote(text string) string {
	if strings.Contains(text, `\`) && strconv.CanBackquote(text) && !likeVariable.MatchString(text) {
		return "`" + text + "`"
	}
	inner := strconv.Quote(strings.ToValidUTF8(text, "\ufffd"))
	inner = strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(inner[1 : len(inner)-1])
	return "'" + likeVariable.ReplaceAllString(inner, `$$\u007b$1`) + "'"
}

// likeVariable matches what an expression refuses as a misplaced ${NAME}.
var likeVariable = regexp.MustCompile(`\$\{([A-Z])`)

// Field spells a path for an expression. Where a setting takes a path, use Path.
func Field(path event.Path) string {
	root, dotted := "$event", !path.Meta
	if path.Meta {
		root = "$meta"
	}
	text := root
	for i, key := range path.Keys {
		switch {
		case !isName(key):
			text += "[" + Quote(key) + "]"
		case i == 0 && dotted:
			text = key
		default:
			text += "." + key
		}
	}
	return text
}

// Path spells a path for a setting that takes one, or for a key of `set` or `rename`.
func Path(path event.Path) string {
	return strings.NewReplacer("${", `$\u007b`, "{{", `{\u007b`).Replace(path.String())
}

// isName reports whether an expression can hold a key without quotes.
func isName(key string) bool {
	const reserved = " and or not in matches contains startsWith endsWith let if else true false nil null "
	for i, r := range key {
		if r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return key != "" && !strings.Contains(reserved, " "+key+" ")
}
