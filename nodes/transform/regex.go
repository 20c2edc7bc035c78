package transform

import (
	"errors"
	"regexp"
	"slices"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/regex"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// capture is a field that a regex fills.
type capture struct {
	types.Field
	key []byte
	// groups share the name, as the branches of an alternation may.
	groups []int
}

var errNoMatch = errors.New("the regex does not match")

// unknownRegex runs only in a test, where a variable need not be set.
var unknownRegex = parser{result: types.Any, parse: func([]byte, *event.Arena) ([]byte, error) {
	return nil, errors.New("the regex names a variable that is not set")
}}

func (p *Parse) regexParser(c *spec.Context, schema *types.Type) parser {
	written := c.Doc.NodeOf(&p.Regex)
	pattern := c.Doc.Regexp(written, p.Regex)
	if pattern == nil {
		return unknownRegex
	}
	captures := capturesOf(pattern, schema)
	if len(captures) == 0 {
		c.Errorf(&p.Regex, "the regex has no named group, so it gives no field").Hint("name each part to keep: (?P<name>…)")
		return unknownRegex
	}
	result := types.Object()
	for _, capture := range captures {
		result.Fields = append(result.Fields, capture.Field)
	}
	if p.Schema != nil {
		for _, entry := range p.Schema.Entries {
			if result.Field(entry.Key.Text) == nil {
				c.Doc.Errorf(entry.Key, "the regex has no group `%s`", entry.Key.Text).Suggest(entry.Key.Text, result.Names())
			}
		}
	}
	quick := regex.New(pattern)
	return parser{result: result, names: result.Names(), parse: func(text []byte, arena *event.Arena) ([]byte, error) {
		match := quick.Find(text, new(regex.UsualGroups))
		if match == nil {
			return nil, errNoMatch
		}
		return appendCaptures(arena.Alloc(len(text)+32*len(captures)), captures, text, match)
	}}
}

func capturesOf(pattern *regexp.Regexp, schema *types.Type) (captures []capture) {
	for group, name := range pattern.SubexpNames() {
		if i := slices.IndexFunc(captures, func(c capture) bool { return c.Name == name }); i >= 0 {
			captures[i].groups = append(captures[i].groups, group)
		} else if name != "" {
			t := schema.Field(name)
			if t == nil || t == types.Any {
				t = types.String
			}
			captures = append(captures, capture{types.Field{Name: name, Type: t}, event.AppendKey(nil, name), []int{group}})
		}
	}
	return captures
}

// appendCaptures leaves out the groups that took no part in the match.
func appendCaptures(dst []byte, captures []capture, text []byte, match []int) ([]byte, error) {
	dst = append(dst, '{')
	for _, c := range captures {
		i := slices.IndexFunc(c.groups, func(group int) bool { return match[2*group] >= 0 })
		if i < 0 {
			continue
		}
		var ok bool
		group := c.groups[i]
		if dst, ok = c.Type.AppendConverted(append(event.AppendComma(dst), c.key...), text[match[2*group]:match[2*group+1]]); !ok {
			return nil, c.Type.Unconvertible(c.Name)
		}
	}
	return append(dst, '}'), nil
}
