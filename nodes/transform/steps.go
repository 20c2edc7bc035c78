package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// A step with no more assignments than this reads their values without allocating.
const usualAssignments = 8

// keyAsField reads a map's key as a path.
func keyAsField(s *exprs.Scope, key *dsl.Node) dsl.Field {
	path, err := event.ParsePath(key.Text)
	if err == nil && strings.Contains(key.Text, "{{") && !strings.Contains(key.Text, "[") {
		err = errors.New("a path cannot vary by event")
	}
	if err != nil {
		s.Doc.Errorf(key, "%v", err)
		path = event.BodyPath(key.Text)
	}
	return dsl.Field{Path: path, Node: key}
}

// assignment is a value that has been read, on its way to a field. The body's
// fields take JSON, which keeps its spelling; $event and $meta take typed values.
type assignment struct {
	raw   []byte
	value event.Value
}

func takesJSON(target *event.Field) bool { return !target.Path.Meta && len(target.Path.Keys) > 0 }

func (a assignment) store(v *event.View, target *event.Field) error {
	switch {
	case a.raw != nil:
		return v.SetRaw(target, a.raw)
	case !a.value.IsNil():
		return v.Set(target, a.value)
	default:
		return nil
	}
}

func (step *Step) set(s *exprs.Scope) edit {
	targets, values := make([]*event.Field, len(step.Set)), make([]*exprs.Expr, len(step.Set))
	fields, before := make([]dsl.Field, len(step.Set)), *s
	for i, entry := range step.Set {
		fields[i], values[i] = keyAsField(s, entry.Key), before.Template(entry.Value)
		before.Pending = append(before.Pending, fields[i].Path)
	}
	for i, target := range fields {
		targets[i] = s.Write(target, values[i].Type)
		s.Port = s.Port.With(target.Path, values[i].Type).WithSecrets(values[i].SecretsAt(target.Path)...)
	}
	return func(v *event.View) (err error) {
		read := make([]assignment, 0, usualAssignments)
		for i, target := range targets {
			var a assignment
			if takesJSON(target) {
				a.raw, err = values[i].JSON(v)
			} else if a.value, err = values[i].Eval(v); err == nil && a.value.IsNil() && target.Path.IsBody() {
				err = errors.New("the value for $event is nil")
			}
			if err != nil {
				return err
			}
			read = append(read, a)
		}
		return storeAll(v, targets, read)
	}
}

func storeAll(v *event.View, targets []*event.Field, read []assignment) error {
	for i, a := range read {
		if err := a.store(v, targets[i]); err != nil {
			return err
		}
	}
	return nil
}

// take registers a path that a step removes, keeps or renames. Undeclared fields
// pass through a schema, so these steps may name them; one that looks like a
// misspelling of a declared field gets a warning.
func take(s *exprs.Scope, field dsl.Field) (*event.Field, *types.Type) {
	if field.Node == nil {
		return nil, types.Any
	}
	t := s.Port.Root(field.Path)
	for _, key := range field.Path.Keys {
		if t.Field(key) != nil || t.Kind != types.ObjectKind || slices.Contains(t.Removed, key) {
			if t = t.Field(key); t == nil {
				break
			}
			continue
		}
		if closest, ok := dsl.Closest(key, t.Names()); ok {
			s.Doc.Warnf(field.Node, "`%s` is not a declared field", field.Path).Hint("did you mean `%s`?", closest)
		}
		return s.Index.Field(field.Path), types.Any
	}
	return s.Read(field)
}

func (step *Step) remove(s *exprs.Scope) edit {
	fields := make([]*event.Field, len(step.Remove))
	for i, field := range step.Remove {
		fields[i], _ = take(s, field)
		s.Port = s.Port.Without(field.Path)
	}
	return func(v *event.View) error {
		for _, field := range fields {
			v.Remove(field)
		}
		return nil
	}
}

func (step *Step) keep(s *exprs.Scope) edit {
	selected, kept, whole := event.Selection{}, types.Object(), false
	for _, field := range step.Keep {
		_, t := take(s, field)
		switch {
		case field.Node == nil || field.Path.Meta: // metadata is always kept
		case field.Path.IsBody():
			whole = true
		default:
			selected.Add(field.Path.Keys)
			kept = kept.With(field.Path.Keys, t)
		}
	}
	if whole {
		return func(*event.View) error { return nil }
	}
	s.Port.Body = kept.Lacking(s.Port.Body)
	return func(v *event.View) error {
		body := v.Structured()
		if !event.IsObject(body) {
			return errors.New("`keep` needs the event to be an object")
		}
		v.SetBody(event.JSON, event.AppendKeep(v.Arena.Alloc(len(body)), body, selected))
		return nil
	}
}

func (step *Step) rename(s *exprs.Scope) edit {
	n, before := len(step.Rename), s.Port
	sources, targets, moved := make([]*event.Field, n), make([]*event.Field, n), make([]*types.Type, n)
	for i, entry := range step.Rename {
		sources[i], moved[i] = take(s, keyAsField(s, entry.Key))
	}
	for _, source := range sources {
		s.Port = s.Port.Without(source.Path)
	}
	for i, entry := range step.Rename {
		if target := entry.Value; target.Node != nil {
			targets[i] = s.Write(target, moved[i])
			s.Port = s.Port.With(target.Path, moved[i]).WithSecrets(before.Secrets.Moved(sources[i].Path, target.Path)...)
		}
	}
	return func(v *event.View) error {
		read := make([]assignment, 0, usualAssignments)
		for i, source := range sources {
			switch {
			case takesJSON(targets[i]):
				read = append(read, assignment{raw: v.Raw(source)})
			case moved[i].Kind == types.TimeKind:
				read = append(read, assignment{value: v.Get(source).AsTime()})
			default:
				read = append(read, assignment{value: v.Get(source)})
			}
		}
		for _, source := range sources {
			v.Remove(source)
		}
		return storeAll(v, targets, read)
	}
}

func (step *Step) merge(s *exprs.Scope) edit {
	var overlay *exprs.Expr
	if n := step.Merge.Node; n.Kind == dsl.String && !strings.Contains(n.Text, "{{") {
		overlay = s.Expression(dsl.Expression{Node: n})
	} else {
		overlay = s.Template(step.Merge)
	}
	if !overlay.Type.Is(types.ObjectKind) || !s.Port.Body.Is(types.ObjectKind) {
		s.Doc.Errorf(step.Merge.Node, "`merge` puts an object into an object, not %s into %s", overlay.Type.Article(), s.Port.Body.Article()).
			Hint("a `parse` step turns a string into fields")
	}
	s.Port.Body = s.Port.Body.Merged(overlay.Type)
	s.Port = s.Port.WithSecrets(overlay.SecretsAt(event.Path{})...)
	return func(v *event.View) error {
		raw, err := overlay.JSON(v)
		if err != nil || event.IsNull(raw) {
			return err
		}
		return mergeInto(v, raw)
	}
}

func mergeInto(v *event.View, overlay []byte) error {
	body := v.Structured()
	if !event.IsObject(overlay) {
		return fmt.Errorf("cannot merge a value of type %s, which is not an object", event.ValueOf(overlay, nil).Type)
	}
	if !event.IsObject(body) {
		return errors.New("cannot merge into an event that is not an object")
	}
	v.SetBody(event.JSON, event.AppendMerge(v.Arena.Alloc(len(body)+len(overlay)), body, overlay))
	return nil
}

func (step *Step) reject(s *exprs.Scope) edit {
	message := s.Template(step.Reject)
	return func(v *event.View) error {
		text, err := message.Text(v)
		if err != nil {
			return err
		}
		if len(text) == 0 {
			return errors.New("rejected by a step")
		}
		return errors.New(string(text))
	}
}
