package exprs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

var looksLikePath = regexp.MustCompile(`^[$A-Za-z_][\w.]*$`)

// Template compiles a value that may vary by event: a literal, text with {{ … }}
// in it, or a map or list of such. If kinds are given, the value must be able to
// have one of them. It returns nil if the setting is not given.
func (s Scope) Template(setting dsl.Template, kinds ...types.Kind) *Expr {
	if setting.Node == nil {
		return nil
	}
	e := s.value(setting.Node)
	if len(kinds) == 0 || e.Type.Is(kinds...) {
		return e
	}
	// A variable is text until the setting says what else it is.
	if text := e.constant; text != nil && text.Type == event.String {
		for _, value := range []event.Value{text.AsTime(), literal(strings.TrimSpace(string(text.Bytes())))} {
			if types.OfValue(value).Is(kinds...) {
				return constantExpr(value)
			}
		}
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = (&types.Type{Kind: kind}).Article()
	}
	problem := s.Doc.Errorf(setting.Node, "this setting takes %s, not %s", strings.Join(names, " or "), e.Type.Article())
	if looksLikePath.MatchString(setting.Text) {
		problem.Hint(`to read a field, write "{{ %s }}"`, setting.Text)
	} else if slices.Contains(kinds, types.TimeKind) {
		problem.Hint("convert it with parse_time(value, layout)")
	}
	return broken()
}

func (s Scope) value(n *dsl.Node) *Expr {
	switch n.Kind {
	case dsl.Map, dsl.List:
		return s.composite(n)
	case dsl.Null:
		return constantExpr(event.Value{})
	case dsl.Bool:
		return constantExpr(event.BoolValue(strings.EqualFold(n.Text, "true")))
	case dsl.Number:
		return constantExpr(literal(n.Text))
	default:
		return s.text(n)
	}
}

// literal reads a JSON number or bool. What only YAML takes for a number, such
// as 007 or 0x1F, stays text as written.
func literal(text string) event.Value {
	if raw := []byte(text); event.Validate(raw) == nil {
		if value := event.ValueOf(raw, nil); value.IsNumber() || value.Type == event.Bool {
			return value
		}
	}
	return event.StringValue(text)
}

func (s Scope) text(n *dsl.Node) *Expr {
	pieces := s.Pieces(n)
	if len(pieces) == 1 {
		return pieces[0].Expr
	}
	return Joined(pieces)
}

// closingBraces finds the first `}}` that is outside braces and strings.
func closingBraces(text string, i int) int {
	for depth, quote := 0, byte(0); i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\' && quote != '`':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(text[i:], "}}"):
			return i
		}
	}
	return -1
}

func concatenate(parts []*Expr, sources []string) *Expr {
	e := &Expr{Type: types.String, general: func(v *event.View) (event.Value, error) {
		text := v.Arena.Alloc(128)
		for i, part := range parts {
			value, err := part.Eval(v)
			if err != nil {
				return event.Value{}, err
			}
			if value.IsNil() {
				return event.Value{}, fmt.Errorf("`%s` is nil inside longer text: give it a default with ??", sources[i])
			}
			text = value.AppendText(text)
		}
		return event.TextValue(text), nil
	}}
	// The text is fixed where each of its parts is.
	const maxFixed = 256
	e.fixed = [][]byte{{}}
	for _, part := range parts {
		var longer [][]byte
		for _, start := range e.fixed[:min(len(e.fixed), maxFixed)] {
			for _, rest := range part.fixed {
				longer = append(longer, slices.Concat(start, rest))
			}
		}
		if e.fixed = longer; len(part.secrets) > 0 {
			e.secrets = event.Mask{{}}
		}
	}
	return e.madeOf(parts)
}

// madeOf gives e what its parts read, and computes it now if they are all constant.
func (e *Expr) madeOf(parts []*Expr) *Expr {
	constant := true
	for _, part := range parts {
		e.reads = append(e.reads, part.reads...)
		constant = constant && part.constant != nil
	}
	if constant {
		if value, err := e.general(&event.View{}); err == nil {
			folded := constantExpr(value)
			folded.Type, folded.secrets = e.Type, e.secrets
			return folded
		}
	}
	return e
}

// composite compiles a map or list. A map leaves out the members that are nil.
func (s Scope) composite(n *dsl.Node) *Expr {
	e, brackets, elem := &Expr{Type: types.Object()}, "{}", types.Nil
	var parts []*Expr
	var keys [][]byte
	for _, entry := range n.Entries {
		part := s.value(entry.Value)
		parts, keys = append(parts, part), append(keys, event.AppendKey(nil, entry.Key.Text))
		e.Type.Fields = append(e.Type.Fields, types.Field{Name: entry.Key.Text, Type: storable(part.Type)})
		e.secrets = e.secrets.With(part.SecretsAt(event.BodyPath(entry.Key.Text))...)
	}
	for _, item := range n.Items {
		part := s.value(item)
		parts, keys, elem = append(parts, part), append(keys, nil), types.Unify(elem, part.Type)
		e.secrets = e.secrets.With(part.secrets...)
	}
	if n.Kind == dsl.List {
		e.Type, brackets = types.ListOf(storable(elem)), "[]"
	}
	e.general = func(v *event.View) (event.Value, error) {
		raw := append(v.Arena.Alloc(len(v.Body)+64*len(parts)+2), brackets[0])
		for i, part := range parts {
			value, err := part.JSON(v)
			if err != nil {
				return event.Value{}, err
			}
			if value == nil && keys[i] == nil {
				value = []byte("null")
			}
			if value != nil {
				raw = append(append(event.AppendComma(raw), keys[i]...), value...)
			}
		}
		return event.ValueOf(append(raw, brackets[1]), nil), nil
	}
	return e.madeOf(parts)
}
