package importer

// Steps are the steps of a `map`, in the making.
type Steps List

// Add appends a step, which always runs if when is empty. It returns the action's entry.
func (s *Steps) Add(action string, value Value, when string) *Entry {
	step := &Map{}
	entry := step.Set(action, value)
	if when != "" {
		step.Set("when", Raw(when))
	}
	*s = append(*s, step)
	return entry
}

// Set appends a step that sets one path to the value of an expression.
func (s *Steps) Set(path, expression, when string) *Entry {
	return s.Add("set", Inline(path, Template(expression)), when)
}

// Map adds a `map` transform with some steps.
func (p *Pipeline) Map(name string, steps Steps, inputs ...string) {
	p.Transform(name, "map", inputs...).Set("steps", List(steps))
}
