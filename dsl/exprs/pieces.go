package exprs

import (
	"fmt"
	"strings"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine/event"
)

// Piece is a stretch of a template: literal text, or one {{ … }}.
type Piece struct {
	*Expr
	// Source is what stands between the braces. It is empty for literal text.
	Source string
}

// Pieces compiles a scalar template piece by piece, for a setting that must
// treat the event's text differently from the file's.
func (s Scope) Pieces(n *dsl.Node) []Piece {
	var pieces []Piece
	for i := 0; i < len(n.Text) || len(pieces) == 0; {
		// A block scalar's last line break does not turn a lone {{ … }} into text.
		if len(pieces) == 1 && n.IsBlock() && n.Text[i:] == "\n" {
			break
		}
		literal, _, opens := strings.Cut(n.Text[i:], "{{")
		open := i + len(literal)
		if literal != "" || n.Text == "" {
			part := constantExpr(event.StringValue(s.Doc.ExpandSpan(dsl.Span{Node: n, From: i, To: open})))
			if strings.Contains(literal, "${file:") {
				part.secrets = event.Mask{{}}
			}
			pieces = append(pieces, Piece{Expr: part})
		}
		if !opens {
			break
		}
		end := closingBraces(n.Text, open+2)
		if end < 0 {
			s.Doc.Report(dsl.Error, dsl.Span{Node: n, From: open, To: open + 2}, "this `{{` is never closed").
				Hint("close it with `}}`; for the characters themselves, write {{ '{{' }}")
			return []Piece{{Expr: broken()}}
		}
		pieces = append(pieces, Piece{s.compile(dsl.Span{Node: n, From: open + 2, To: end}), strings.TrimSpace(n.Text[open+2 : end])})
		i = end + 2
	}
	return pieces
}

// Joined is the text of some pieces, end to end.
func Joined(pieces []Piece) *Expr {
	parts, sources := make([]*Expr, len(pieces)), make([]string, len(pieces))
	for i, piece := range pieces {
		parts[i], sources[i] = piece.Expr, piece.Source
	}
	return concatenate(parts, sources)
}

// Escaped is the piece with its text passed through escape.
func (p Piece) Escaped(escape func(string) string) Piece {
	escaped := &Expr{Type: p.Type, reads: p.reads, secrets: p.secrets, general: func(v *event.View) (event.Value, error) {
		text, err := p.Text(v)
		if err != nil {
			return event.Value{}, fmt.Errorf("`%s`: %w", p.Source, err)
		}
		if text == nil {
			return event.Value{}, nil
		}
		return event.StringValue(escape(event.Borrow(text))), nil
	}}
	for _, fixed := range p.fixed {
		escaped.fixed = append(escaped.fixed, []byte(escape(string(fixed))))
	}
	return Piece{escaped, p.Source}
}
