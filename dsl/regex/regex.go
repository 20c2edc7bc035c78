// Package regex puts a shortcut in front of the regexp package, for the patterns
// that logs are parsed with.
//
// A regex prefers one way through a text: the longest repeat, the first branch.
// If that way matches it is the answer, and following it needs no backtracking
// and no automaton. Whenever there is doubt, the regexp package decides.
package regex

import (
	"bytes"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
)

// Regex is a compiled pattern. It is safe for concurrent use.
type Regex struct {
	*regexp.Regexp
	shortcut sequence // nil if the pattern has a shape that only Regexp runs
}

// Compile parses a pattern in RE2 syntax.
func Compile(pattern string) (*Regex, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return New(compiled), nil
}

// New adds the shortcut to a pattern from regexp.Compile.
func New(compiled *regexp.Regexp) *Regex {
	r := &Regex{Regexp: compiled}
	if tree, err := syntax.Parse(compiled.String(), syntax.Perl); err == nil {
		r.shortcut = sequenceOf(tree)
	}
	return r
}

// UsualGroups is room for Find's result that most patterns fit in.
type UsualGroups [64]int

// Find is FindSubmatchIndex. It uses scratch for the result where it can.
func (r *Regex) Find(text []byte, scratch *UsualGroups) []int {
	match, sure := r.findFrom(text, 0, scratch)
	if !sure {
		return r.FindSubmatchIndex(text)
	}
	return match
}

// Match reports whether the text holds a match.
func (r *Regex) Match(text []byte) bool {
	var scratch UsualGroups
	match, sure := r.findFrom(text, 0, &scratch)
	return match != nil || !sure && r.Regexp.Match(text)
}

// ErrTooLarge is for a replacement that would outgrow its limit.
var ErrTooLarge = errors.New("memory budget exceeded")

// AppendReplaced appends what ReplaceAll gives, unless that could add more than limit bytes.
func (r *Regex) AppendReplaced(dst, text, template []byte, limit int) ([]byte, error) {
	start, copied, groups := len(dst), 0, bytes.Count(template, []byte("$"))
	replace := func(match []int) bool {
		if len(dst)-start+len(template)+groups*(match[1]-match[0]) > limit {
			return false
		}
		dst = append(dst, text[copied:match[0]]...)
		if copied = match[1]; groups == 0 {
			dst = append(dst, template...)
		} else {
			dst = r.Expand(dst, template, text, slices.Clone(match))
		}
		return true
	}
	for scratch := new(UsualGroups); ; {
		match, sure := r.findFrom(text, copied, scratch)
		if !sure || match != nil && match[0] == match[1] {
			break
		} else if match == nil {
			return append(dst, text[copied:]...), nil
		} else if !replace(match) {
			return nil, ErrTooLarge
		}
	}
	const maxMatches = 1 << 20 // they are all held at once
	dst, copied = dst[:start], 0
	for i, match := range r.FindAllSubmatchIndex(text, maxMatches+1) {
		if i == maxMatches || !replace(match) {
			return nil, ErrTooLarge
		}
	}
	return append(dst, text[copied:]...), nil
}

// findFrom tries the shortcut once, at the first place where a match could start.
func (r *Regex) findFrom(text []byte, from int, scratch *UsualGroups) (match []int, sure bool) {
	size := 2 * (r.NumSubexp() + 1)
	if r.shortcut == nil || size > len(scratch) {
		return nil, false
	}
	start, only := r.shortcut.firstStart(text, from)
	if start < 0 {
		return nil, true
	}
	match = scratch[:size]
	for i := range match {
		match[i] = -1
	}
	end := r.shortcut.match(text, start, match)
	if end < 0 {
		return nil, end == failed && only
	}
	match[0], match[1] = start, end
	return match, true
}
