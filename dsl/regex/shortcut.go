package regex

import (
	"bytes"
	"math"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Matching gives an offset, or one of these.
const (
	failed = -1 // no way through matches
	unsure = -2 // the preferred way does not, but another might
)

type kind uint8

const (
	literal kind = iota
	run          // a repeat of one class of characters
	mark         // either end of a group
	choice
	textStart
	textEnd
)

// step is one element of a pattern.
type step struct {
	kind kind
	// text is a literal, or for a run the literal that follows it, if one does.
	text  []byte
	class *[256]membership
	// stop is the only byte that the class lacks, as in [^"], or else -1.
	stop     int
	min, max int
	lazy     bool
	// settled says that a run cannot give anything back to what follows.
	settled  bool
	slot     int
	branches []sequence
}

type sequence []step

type membership = byte

const (
	outside membership = iota
	inside
	unknown // part of a wider character, which may be either
)

// sequenceOf returns nil if any part has a shape that the shortcut does not run.
func sequenceOf(tree *syntax.Regexp) sequence {
	s, ok := sequence{}.with(tree)
	if !ok {
		return nil
	}
	for i := range s {
		next := slices.IndexFunc(s[i+1:], func(next step) bool { return next.kind != mark })
		if st := &s[i]; st.kind == run {
			if next >= 0 && s[i+1+next].kind == literal {
				st.text = s[i+1+next].text
			} else if st.lazy {
				return nil
			}
			st.settled = st.min == st.max || st.text != nil && st.class[st.text[0]] == outside
		}
	}
	return s
}

func (s sequence) with(tree *syntax.Regexp) (_ sequence, ok bool) {
	lazy := tree.Flags&syntax.NonGreedy != 0
	switch tree.Op {
	case syntax.OpEmptyMatch:
		return s, true
	case syntax.OpBeginText:
		return append(s, step{kind: textStart}), true
	case syntax.OpEndText:
		return append(s, step{kind: textEnd}), true
	case syntax.OpLiteral:
		// U+FFFD also matches invalid bytes.
		plain := !slices.ContainsFunc(tree.Rune, func(r rune) bool { return r == utf8.RuneError || !utf8.ValidRune(r) })
		return append(s, step{kind: literal, text: []byte(string(tree.Rune))}), plain && tree.Flags&syntax.FoldCase == 0
	case syntax.OpCapture:
		s, ok = append(s, step{kind: mark, slot: 2 * tree.Cap}).with(tree.Sub[0])
		return append(s, step{kind: mark, slot: 2*tree.Cap + 1}), ok
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if s, ok = s.with(part); !ok {
				break
			}
		}
		return s, ok
	case syntax.OpAlternate:
		return s.withChoice(tree.Sub...)
	case syntax.OpQuest:
		s, ok = s.withChoice(tree.Sub[0], &syntax.Regexp{Op: syntax.OpEmptyMatch})
		return s, ok && !lazy
	case syntax.OpStar:
		return s.withRun(tree.Sub[0], 0, -1, lazy)
	case syntax.OpPlus:
		return s.withRun(tree.Sub[0], 1, -1, lazy)
	case syntax.OpRepeat:
		return s.withRun(tree.Sub[0], tree.Min, tree.Max, lazy)
	default:
		return s.withRun(tree, 1, 1, false)
	}
}

func (s sequence) withChoice(trees ...*syntax.Regexp) (sequence, bool) {
	branches := make([]sequence, len(trees))
	for i, tree := range trees {
		if branches[i] = sequenceOf(tree); branches[i] == nil {
			return nil, false
		}
	}
	return append(s, step{kind: choice, branches: branches}), true
}

// withRun takes a most of -1 for no limit.
func (s sequence) withRun(of *syntax.Regexp, least, most int, lazy bool) (sequence, bool) {
	var ranges []rune
	switch {
	case of.Op == syntax.OpCharClass:
		ranges = of.Rune
	case of.Op == syntax.OpAnyChar:
		ranges = []rune{0, unicode.MaxRune}
	case of.Op == syntax.OpAnyCharNotNL:
		ranges = []rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune}
	case of.Op == syntax.OpLiteral && len(of.Rune) == 1 && of.Flags&syntax.FoldCase == 0:
		ranges = []rune{of.Rune[0], of.Rune[0]}
	default:
		return nil, false
	}
	class, wide := new([256]membership), outside
	for bounds := range slices.Chunk(ranges, 2) {
		for c := bounds[0]; c <= min(bounds[1], unicode.MaxASCII); c++ {
			class[c] = inside
		}
		// Bytes can stand for characters only where they are all in, and not counted.
		if bounds[0] <= utf8.RuneSelf && bounds[1] == unicode.MaxRune && least <= 1 && most < 0 {
			wide = inside
		} else if bounds[1] >= utf8.RuneSelf {
			wide = unknown
		}
	}
	for c := utf8.RuneSelf; c < len(class); c++ {
		class[c] = wide
	}
	if most < 0 {
		most = math.MaxInt
	}
	stop := slices.Index(class[:], outside)
	if bytes.Count(class[:], []byte{inside}) != len(class)-1 {
		stop = -1
	}
	return append(s, step{kind: run, class: class, stop: stop, min: least, max: most, lazy: lazy}), true
}

// firstStart returns the first offset at which a match could start, or -1, and
// whether it is the only one.
func (s sequence) firstStart(text []byte, from int) (start int, only bool) {
	first := slices.IndexFunc(s, func(st step) bool { return st.kind != mark })
	if first < 0 {
		return from, false
	}
	var skipped int
	switch st := &s[first]; {
	case st.kind == textStart:
		return from, true
	case st.kind == literal:
		skipped = bytes.Index(text[from:], st.text)
	case st.kind == run && st.min > 0:
		skipped = slices.IndexFunc(text[from:], func(c byte) bool { return st.class[c] != outside })
	}
	if skipped < 0 {
		return -1, true
	}
	return from + skipped, false
}

// match follows the preferred way from an offset, and notes its groups.
func (s sequence) match(text []byte, at int, groups []int) int {
	// Once a step has passed up an alternative, a failure proves nothing.
	failure := failed
	for i := range s {
		switch st := &s[i]; st.kind {
		case mark:
			groups[st.slot] = at
		case literal:
			if !hasAt(text, at, st.text) {
				return failure
			}
			at += len(st.text)
		case textStart, textEnd:
			if st.kind == textStart && at > 0 || st.kind == textEnd && at < len(text) {
				return failure
			}
		case run, choice:
			if st.kind == run {
				at = st.runFrom(text, at)
			} else {
				at = st.choose(text, at, groups)
			}
			if at < 0 {
				return min(at, failure)
			} else if !st.settled {
				failure = unsure
			}
		}
	}
	return at
}

func hasAt(text []byte, at int, literal []byte) bool {
	return at < len(text) && text[at] == literal[0] && (len(literal) == 1 || bytes.HasPrefix(text[at:], literal))
}

// runFrom finds the preferred end of a run that the next literal allows.
func (st *step) runFrom(text []byte, start int) int {
	end, limit, class := start, start+min(st.max, len(text)-start), st.class
	if st.stop >= 0 && !st.lazy {
		if end += bytes.IndexByte(text[start:limit], byte(st.stop)); end < start {
			end = limit
		}
	}
	for rest := text[:limit]; end < len(rest) && class[rest[end]] == inside; end++ {
		if st.lazy && end-start >= st.min && hasAt(text, end, st.text) {
			return end
		}
	}
	if end < limit && class[text[end]] == unknown {
		return unsure
	}
	for ; end-start >= st.min; end-- {
		if st.text == nil || st.settled || hasAt(text, end, st.text) {
			return end
		}
	}
	return failed
}

func (st *step) choose(text []byte, at int, groups []int) int {
	for _, branch := range st.branches {
		if end := branch.match(text, at, groups); end != failed {
			return end
		}
		branch.forget(groups)
	}
	return failed
}

func (s sequence) forget(groups []int) {
	for i := range s {
		if s[i].kind == mark {
			groups[s[i].slot] = -1
		}
		for _, branch := range s[i].branches {
			branch.forget(groups)
		}
	}
}
