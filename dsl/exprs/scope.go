package exprs

import (
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// Scope compiles expressions for the events on one port. Problems go to the
// document, and what is returned after one must not be run.
type Scope struct {
	Doc   *dsl.Document
	Port  types.Port
	Index *event.Index
	// Now is the clock of now().
	Now func() time.Time
	// Pending lists the paths that the step being compiled sets, but cannot yet read.
	Pending []event.Path
}

// Expression compiles a bare expression. It returns nil if there is none.
func (s Scope) Expression(setting dsl.Expression) *Expr {
	n := setting.Node
	if n == nil {
		return nil
	}
	if !n.IsScalar() {
		return broken()
	}
	if text := strings.TrimSpace(n.Text); strings.HasPrefix(text, "{{") && strings.HasSuffix(text, "}}") {
		s.Doc.Errorf(n, "this setting takes a bare expression").Hint("leave out the `{{` and `}}`")
		return broken()
	}
	return s.compile(dsl.Span{Node: n, To: len(n.Text)})
}

// Condition compiles a bare expression that must be a bool.
func (s Scope) Condition(setting dsl.Expression) *Expr {
	e := s.Expression(setting)
	if e != nil && !e.Type.Is(types.BoolKind) {
		problem := s.Doc.Errorf(setting.Node, "a condition must be a bool, but this is %s", e.Type.Article())
		if e.field != nil {
			problem.Hint("compare it with something, such as `%s != nil`", e.field.Path)
		}
		problem.Hint("compare it with something, by `==`, `>` or `in`")
	}
	return e
}

// broken stands in for what did not compile. Its type hides follow-on errors.
func broken() *Expr {
	return &Expr{Type: types.Any, quick: func(*event.View) event.Value { return event.Value{} }}
}

// Read registers a path that a setting reads, and returns its type. A setting
// that is left out is $event.
func (s Scope) Read(setting dsl.Field) (*event.Field, *types.Type) {
	if setting.Node == nil {
		return s.Index.Field(setting.Path), s.Port.Body.AsValue()
	}
	at := dsl.Span{Node: setting.Node, To: len(setting.Node.Text)}
	return s.Index.Field(setting.Path), s.typeAt(setting.Path, func(depth int) dsl.Span {
		key := setting.Path.Keys[depth]
		if i := strings.LastIndex(at.Node.Text, key); i >= 0 && key != "" {
			return dsl.Span{Node: at.Node, From: i, To: i + len(key)}
		}
		return at
	})
}

// Write registers a path that a setting sets, and checks that it can hold a type.
func (s Scope) Write(setting dsl.Field, value *types.Type) *event.Field {
	path := setting.Path
	for depth := range path.Keys {
		parent := event.Path{Meta: path.Meta, Keys: path.Keys[:depth]}
		if t := s.Port.At(parent); t != nil && !t.Is(types.ObjectKind) {
			problem := s.Doc.Errorf(setting.Node, "cannot set `%s`: `%s` is %s, not an object", path, parent, s.declared(parent).Article())
			if parent.IsBody() {
				problem.Hint("`parse` it first, or wrap it: set: {$event: {message: \"{{ $event }}\"}}")
			}
			break
		}
	}
	switch {
	case path.Equal(event.MetaPath("time")) && !value.Is(types.TimeKind):
		s.Doc.Errorf(setting.Node, "`$meta.time` takes a time, not %s", value.Article()).Hint("convert it with parse_time(value, layout)")
	case path.Equal(event.MetaPath("sample_rate")) && !value.Is(types.FloatKind):
		s.Doc.Errorf(setting.Node, "`$meta.sample_rate` takes an int, not %s", value.Article())
	case path.Equal(event.MetaPath()) && !value.Is(types.ObjectKind):
		s.Doc.Errorf(setting.Node, "`$meta` takes an object, not %s", value.Article())
	}
	return s.Index.Field(path)
}

func (s Scope) declared(path event.Path) *types.Type {
	if path.IsBody() {
		return s.Port.Body
	}
	return s.Port.At(path)
}

// typeAt returns the type at a path, and reports the first key that cannot be there.
func (s Scope) typeAt(path event.Path, spanOfKey func(depth int) dsl.Span) *types.Type {
	t := s.Port.Root(path)
	for depth, key := range path.Keys {
		next := t.Field(key)
		if next == nil {
			s.reportMissing(t, event.Path{Meta: path.Meta, Keys: path.Keys[:depth]}, key, spanOfKey(depth))
			return types.Any
		}
		t = next
	}
	return t.AsValue()
}

func (s Scope) reportMissing(parent *types.Type, at event.Path, key string, span dsl.Span) {
	path := at.Child(key)
	_, misspelt := dsl.Closest(key, parent.Names())
	dotted := slices.IndexFunc(parent.Fields, func(f types.Field) bool { return strings.HasPrefix(f.Name, key+".") })
	switch {
	case parent.Kind != types.ObjectKind && at.IsBody():
		s.Doc.Report(dsl.Error, span, "the event is %s, so it has no field `%s`", parent.Article(), key).
			Hint("`$event` is the whole of it; a `parse` step turns it into fields")
	case parent.Kind != types.ObjectKind:
		s.Doc.Report(dsl.Error, span, "`%s` is %s, so it has no field `%s`", at, parent.Article(), key)
	case slices.Contains(parent.Removed, key):
		s.Doc.Report(dsl.Error, span, "`%s` has been removed by then", path).Hint("read it before the step that removes it, renames it or does not keep it")
	case slices.ContainsFunc(s.Pending, path.Contains) && !at.Meta:
		s.Doc.Report(dsl.Error, span, "`%s` is not set yet", path).Hint("a `set` reads the event from before its step: use a second step")
	case dotted >= 0:
		s.Doc.Report(dsl.Error, span, "unknown field `%s`", path).
			Hint("`%s` is one name with a dot in it: read it as %s, or nest it in the `schema`", parent.Fields[dotted].Name, at.Child(parent.Fields[dotted].Name))
	case at.IsBody() && (key == "meta" || key == "event"):
		s.Doc.Report(dsl.Error, span, "unknown field `%s`", path).Hint("did you mean `$%s`?", key)
	case at.Meta && !misspelt:
		s.Doc.Report(dsl.Warning, span, "nothing sets `%s`, so it is always nil", path).Suggest(key, parent.Names())
	case at.Meta || misspelt:
		s.Doc.Report(dsl.Error, span, "unknown field `%s`", path).Suggest(key, parent.Names())
	default:
		problem := s.Doc.Report(dsl.Error, span, "unknown field `%s`", path)
		if names := parent.Names(); len(names) > 0 && len(names) <= 12 {
			problem.Hint("declare it in the `schema`; the fields here are `%s`", strings.Join(names, "`, `"))
		}
		problem.Hint("declare it in the `schema`")
	}
}
