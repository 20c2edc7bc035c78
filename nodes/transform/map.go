package transform

import (
	"slices"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Map changes events, step by step. What it does not change leaves as it came.
type Map struct {
	// Steps run in order. Each does one thing.
	Steps []Step `yaml:"steps" required:"true"`
}

// Step is one change. Any path in it may be $event, $meta.x or a["b.c"].
type Step struct {
	// When limits the step to the events for which a condition holds.
	When dsl.Expression `yaml:"when"`
	// Set maps paths to values, which all read the event from before the step. A
	// value that comes out as nil leaves its path as it was.
	Set []dsl.Named[dsl.Template] `yaml:"set"`
	// Remove lists the paths to delete.
	Remove []dsl.Field `yaml:"remove"`
	// Keep lists the paths to keep, and deletes the rest of the body.
	Keep []dsl.Field `yaml:"keep"`
	// Rename maps old paths to new ones.
	Rename []dsl.Named[dsl.Field] `yaml:"rename"`
	// Merge is an object, or the path of one, whose fields overwrite the body's own.
	Merge dsl.Template `yaml:"merge"`
	// Parse reads JSON, logfmt or the groups of a regex out of a string.
	Parse *Parse `yaml:"parse"`
	// Reject rejects the event, with this message.
	Reject dsl.Template `yaml:"reject"`
}

// edit changes the event in a view. It is safe for concurrent use.
type edit func(*event.View) error

type compiledStep struct {
	when *exprs.Expr
	edit edit
}

// Compile implements the node.
func (m *Map) Compile(c *spec.Context) spec.Transform {
	scope := c.Scope
	steps := make([]compiledStep, len(m.Steps))
	for i := range m.Steps {
		before := scope.Port
		steps[i].when = scope.Condition(m.Steps[i].When)
		steps[i].edit = m.Steps[i].compile(c, &scope)
		if steps[i].when != nil {
			scope.Port = before.Join(scope.Port)
		}
	}
	return mapping(scope.Port, steps...)
}

func mapping(output types.Port, steps ...compiledStep) spec.Transform {
	return spec.Transform{Ports: spec.MainPort(output), NewProcessor: func(*engine.Env) engine.Processor {
		return &mapper{steps: steps}
	}}
}

// compile also moves the scope on to the type that the step leaves.
func (step *Step) compile(c *spec.Context, scope *exprs.Scope) (compiled edit) {
	actions := []struct {
		setting any
		compile func(*exprs.Scope) edit
	}{
		{&step.Set, step.set}, {&step.Remove, step.remove}, {&step.Keep, step.keep}, {&step.Rename, step.rename}, {&step.Merge, step.merge},
		{&step.Parse, func(scope *exprs.Scope) edit { return step.Parse.compile(c, scope) }}, {&step.Reject, step.reject},
	}
	var given []string
	for _, action := range actions {
		if key := c.Doc.KeyOf(action.setting); key != nil {
			given, compiled = append(given, key.Text), action.compile(scope)
		}
	}
	if len(given) > 1 {
		c.Errorf(step, "a step does one thing, but this one has `%s`", strings.Join(given, "` and `")).Hint("start each with its own `-`")
	} else if len(given) == 0 && !slices.ContainsFunc(c.Doc.NodeOf(step).Entries, isMisspeltAction) {
		c.Errorf(step, "the step does nothing").Hint("give it one of set, remove, keep, rename, merge, parse or reject")
	}
	return compiled
}

// isMisspeltAction is for a step with no action, where such a key has been reported.
func isMisspeltAction(entry dsl.Entry) bool {
	return entry.Key.Text != "when" && entry.Value.Kind != dsl.Null
}

type mapper struct {
	steps []compiledStep
	view  *event.View
}

func (m *mapper) Process(in *event.View, out engine.Output) error {
	if m.view == nil {
		m.view = in.Sibling()
	}
	m.view.CopyFrom(in)
	for _, step := range m.steps {
		applies, err := step.when.Test(m.view)
		if applies {
			err = step.edit(m.view)
		}
		if err != nil {
			return err
		}
	}
	out.Emit(0, m.view)
	return nil
}
