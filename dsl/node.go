package dsl

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// Kind is the shape of a Node.
type Kind uint8

// The kinds of Node. The last four are scalars.
const (
	Map Kind = iota
	List
	Null
	Bool
	Number
	String
)

func (k Kind) String() string {
	return [...]string{"a map", "a list", "nothing", "a bool", "a number", "text"}[k]
}

// Node is a YAML value, with aliases and merge keys resolved.
type Node struct {
	Kind Kind
	// Text is a scalar as written, before ${…} is expanded.
	Text    string
	Items   []*Node
	Entries []Entry
	Position

	style yaml.Style
	// size and height are those of the tree below, with aliases expanded.
	size, height int
	// A muted node has been reported as wrong, and gets no further errors. An unknown
	// one names a variable that is not set, and gets none about its value as a whole.
	muted, unknown bool
	// cutShort means that a comment begins inside the scalar's brackets or quotes.
	cutShort bool
	// misspelt lists the settings, in backticks, that were probably meant for the
	// node that this key names. Errors at the key that mention them are left out.
	misspelt []string
	// expanded, if set, is the part of a list variable that the node stands for.
	expanded *string
}

// Position is a place in a file. Both numbers start at 1, and count characters.
type Position struct{ Line, Column int }

// Entry is a key and its value.
type Entry struct{ Key, Value *Node }

// IsScalar reports whether the node is neither a map nor a list.
func (n *Node) IsScalar() bool { return n.Kind >= Null }

// IsBlock reports whether the node is a `|` or `>` scalar.
func (n *Node) IsBlock() bool { return n.style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

// Muted reports whether the node's value is unknown, or has been reported as wrong.
func (n *Node) Muted() bool { return n.muted || n.unknown }

// Get returns the value of a key, or nil.
func (n *Node) Get(key string) *Node {
	for _, entry := range n.Entries {
		if entry.Key.Text == key {
			return entry.Value
		}
	}
	return nil
}

// Digest sums up a map as written, whatever the order of its keys, apart from some of them.
func (n *Node) Digest(except ...string) string {
	sum := sha256.New()
	for _, entry := range slices.SortedFunc(slices.Values(n.Entries), func(a, b Entry) int { return strings.Compare(a.Key.Text, b.Key.Text) }) {
		if !slices.Contains(except, entry.Key.Text) {
			entry.Key.writeTo(sum)
			entry.Value.writeTo(sum)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (n *Node) writeTo(w io.Writer) {
	fmt.Fprintf(w, "%d%q(", n.Kind, n.Text)
	for _, item := range n.Items {
		item.writeTo(w)
	}
	for _, entry := range n.Entries {
		entry.Key.writeTo(w)
		entry.Value.writeTo(w)
	}
	fmt.Fprint(w, ")")
}

// A line above this length is neither searched nor shown, so that the cost of a file
// stays linear even if it is all on one line.
const longLine = 8 << 10

// locate finds a byte of a scalar's Text in the file. It walks the source beside
// the text, passing over the quotes, escapes and indentation that YAML removed.
func (d *Document) locate(n *Node, offset int) Position {
	if n.Line > len(d.lines) || len(d.lines[n.Line-1]) > longLine {
		return n.Position
	}
	c := cursor{lines: d.lines, Position: n.Position}
	c.load()
	if c.peek() == '&' {
		for c.peek() > ' ' {
			c.next()
		}
		for c.peek() == ' ' {
			c.next()
		}
	}
	switch {
	case n.IsBlock():
		c.rest = ""
		c.next()
	case n.style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		c.next()
	}
	double := n.style&yaml.DoubleQuotedStyle != 0
	for i, r := range n.Text {
		if !isBlank(r) {
			for isBlank(c.peek()) || double && c.rest == `\` {
				c.next()
			}
		}
		if i >= offset {
			break
		}
		switch source := c.peek(); {
		case double && source == '\\' && len(c.rest) > 1:
			c.skip(2 + map[byte]int{'x': 2, 'u': 4, 'U': 8}[c.rest[1]])
		case n.style&yaml.SingleQuotedStyle != 0 && source == '\'':
			c.skip(2)
		case !isBlank(r) || isBlank(source):
			c.next()
		}
	}
	if c.Line > len(d.lines) {
		return n.Position
	}
	return c.Position
}

func isBlank(r rune) bool { return r == ' ' || r == '\t' || r == '\n' }

// cursor walks a file's characters. It gives 0 past the end.
type cursor struct {
	Position
	lines []string
	rest  string
}

func (c *cursor) load() {
	if c.rest = ""; c.Line <= len(c.lines) {
		c.rest = c.lines[c.Line-1]
		for range min(c.Column-1, longLine) {
			_, size := utf8.DecodeRuneInString(c.rest)
			c.rest = c.rest[size:]
		}
	}
}

func (c *cursor) peek() rune {
	if c.Line > len(c.lines) {
		return 0
	}
	r, _ := utf8.DecodeRuneInString(c.rest)
	if c.rest == "" {
		return '\n'
	}
	return r
}

func (c *cursor) next() {
	if c.rest == "" {
		c.Position = Position{c.Line + 1, 1}
		c.load()
		return
	}
	_, size := utf8.DecodeRuneInString(c.rest)
	c.rest, c.Column = c.rest[size:], c.Column+1
}

func (c *cursor) skip(n int) {
	for range n {
		c.next()
	}
}

// sourceFrom is the rest of the line at a position.
func (d *Document) sourceFrom(at Position) string {
	c := cursor{lines: d.lines, Position: at}
	c.load()
	return strings.TrimRight(c.rest, " \t")
}
