package exprs

import (
	"fmt"

	"github.com/expr-lang/expr/ast"

	"github.com/dataflow/dataflow/dsl/regex"
	"github.com/dataflow/dataflow/engine/event"
)

// bindRegexExtract binds regex_extract(text, pattern[, group]). It gives a group
// of the first match, or nil. What is not a string is searched as its text, so
// `$event` works whatever the format.
func bindRegexExtract(c *compilation, args []ast.Node) call {
	patternOf := prepared(c, args, 1, regex.Compile)
	if len(args) > 2 {
		checkGroup(c, args[1], args[2])
	}
	return nilToNil(func(arena *event.Arena, value, pattern, group event.Value) (event.Value, error) {
		if pattern.Type != event.String {
			return event.Value{}, fmt.Errorf("the pattern of regex_extract must be a string, not %s", pattern.Type)
		}
		compiled, err := patternOf(pattern)
		if err != nil {
			return event.Value{}, err
		}
		i, err := groupIndex(compiled, group)
		if err != nil {
			return event.Value{}, err
		}
		text := value.Text(arena)
		if match := compiled.Find(text, new(regex.UsualGroups)); match != nil && match[2*i] >= 0 {
			return event.TextValue(text[match[2*i]:match[2*i+1]]), nil
		}
		return event.Value{}, nil
	})
}

// checkGroup reports a constant group that a constant pattern lacks.
func checkGroup(c *compilation, pattern, group ast.Node) {
	var value event.Value
	if name, ok := stringConstant(group); ok {
		value = event.StringValue(name)
	} else if number, ok := group.(*ast.IntegerNode); ok {
		value = event.IntValue(int64(number.Value))
	}
	source, constant := stringConstant(pattern)
	if compiled, err := regex.Compile(source); constant && err == nil {
		if _, err := groupIndex(compiled, value); err != nil {
			c.errorf(group, "%v", err)
		}
	}
}

// groupIndex finds a group by name or number. By default it is the first, or the
// whole match if there is none.
func groupIndex(pattern *regex.Regex, group event.Value) (int, error) {
	i := -1
	switch {
	case group.IsNil():
		i = min(pattern.NumSubexp(), 1)
	case group.Type == event.String:
		i = pattern.SubexpIndex(event.Borrow(group.Bytes()))
	case group.Type == event.Int && group.Int() <= int64(pattern.NumSubexp()):
		i = int(group.Int())
	}
	if i < 0 {
		return 0, fmt.Errorf("the pattern has no group `%s`", group.Text(nil))
	}
	return i, nil
}
