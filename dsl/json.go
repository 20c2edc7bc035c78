package dsl

import (
	"strings"

	"github.com/dataflow/dataflow/engine/event"
)

// AppendJSON appends the node as plain data, with nothing expanded. A number
// keeps its spelling; what only YAML takes for one, such as 007, is a string.
func (n *Node) AppendJSON(dst []byte) []byte {
	switch {
	case n.Kind == Map:
		dst = append(dst, '{')
		for _, entry := range n.Entries {
			dst = entry.Value.AppendJSON(event.AppendKey(event.AppendComma(dst), entry.Key.Text))
		}
		return append(dst, '}')
	case n.Kind == List:
		dst = append(dst, '[')
		for _, item := range n.Items {
			dst = item.AppendJSON(event.AppendComma(dst))
		}
		return append(dst, ']')
	case n.Kind == Null:
		return append(dst, "null"...)
	case n.Kind == Bool:
		return append(dst, strings.ToLower(n.Text)...)
	case n.Kind == Number && event.Validate([]byte(n.Text)) == nil:
		return append(dst, n.Text...)
	default:
		return event.AppendString(dst, []byte(n.Text))
	}
}

// AnchorKeys lists a map's x-* keys, which are only a place for anchors.
func (n *Node) AnchorKeys() (keys []string) {
	for _, entry := range n.Entries {
		if strings.HasPrefix(entry.Key.Text, "x-") {
			keys = append(keys, entry.Key.Text)
		}
	}
	return keys
}
