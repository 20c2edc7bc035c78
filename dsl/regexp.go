package dsl

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
)

var lookaround = regexp.MustCompile(`^\(\?<?[=!]`)

// Regexp compiles the pattern that a node holds. If it is wrong or unknown here,
// the result is nil, and the part at fault has been reported.
func (d *Document) Regexp(n *Node, pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	if n.Muted() {
		return nil
	}
	if wrong, ok := errors.AsType[*syntax.Error](err); ok {
		at := n.Whole()
		if i := strings.Index(n.Text, wrong.Expr); i >= 0 && wrong.Expr != "" {
			at.From, at.To = i, i+len(wrong.Expr)
		}
		if around := lookaround.FindString(wrong.Expr); around != "" {
			at.To = min(at.From+len(around), at.To)
			d.Report(Error, at, "bad regex: RE2 has no lookahead or lookbehind").Hint("match the text around it, and name the part to keep")
		} else {
			d.Report(Error, at, "bad regex: %s", wrong.Code)
		}
	}
	return compiled
}
