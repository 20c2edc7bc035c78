package loader

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

// sourceSchema declares one field of each type. drawEvent gives each a value.
const sourceSchema = "{s: string, i: int, f: float, b: bool, t: time, l: [int], o: {s: string, i: int}}"

var sourceFields = map[string]string{"s": "string", "i": "int", "f": "float", "b": "bool", "t": "time", "l": "list", "o.s": "string", "o.i": "int"}

func drawEvent(t *rapid.T) string {
	small, text := rapid.IntRange(-1000, 1000), rapid.StringN(0, 5, -1)
	line, _ := json.Marshal(map[string]any{
		"s": text.Draw(t, "s"), "i": small.Draw(t, "i"), "f": float64(small.Draw(t, "f")) / 2, "b": rapid.Bool().Draw(t, "b"),
		"t": "2025-01-31T12:00:00+01:00", "l": rapid.SliceOfN(small, 1, 3).Draw(t, "l"),
		"o": map[string]any{"s": text.Draw(t, "o.s"), "i": small.Draw(t, "o.i")}, "undeclared": true,
	})
	return string(line)
}

// forms lists ways to make a value of each type. <type> stands for a smaller expression.
// None can be slipped into a conversion of text or a choice between two types, whose
// outcome depends on the value by design.
var forms = map[string][]string{
	"string": {`"x"`, "upper(<string>)", "(<string> + <string>)", "string(<int>)", "sha256(<string>)", `(<bool> ? lower(<string>) : "y")`, "toJSON(<list>)"},
	"int":    {"7", "(<int> + <int>)", "(<int> % 5)", "len(<string>)", "len(<list>)", "(<list>)[0]", "int(<float> * 2)", "(<time>).Year()", "((<int> % 9) ?? 0)", "abs(<int>)"},
	"float":  {"1.5", "(<float> * <int>)", "(<int> / 4)", "float(<int> * 2)", "round(<float>)", "(<float> - <float>)"},
	"bool": {
		"true", "(<int> > <float>)", "(<int> == <int>)", "(<string> < <string>)", "(<string> contains <string>)", "(<int> in <list>)",
		"(<bool> and <bool>)", "(not <bool>)", "(<time> <= <time>)", "any(<list>, # > <int>)", `(<string> matches "^a")`,
	},
	"time": {"now()", `(<time> + duration("1h"))`},
	"list": {"[1, 2]", "[<int>]", "map(<list>, # + 1)"},
}

// author writes a pipeline, keeping track of the fields. Now and then it slips.
type author struct {
	*rapid.T
	fields map[string]string
}

func (a *author) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(a.T, "choice")
}

func (a *author) anyType() string { return a.pick(slices.Sorted(maps.Keys(forms))...) }

func (a *author) anyField() string { return a.pick(slices.Sorted(maps.Keys(a.fields))...) }

func (a *author) expression(want string, depth int) string {
	if rapid.IntRange(0, 40).Draw(a.T, "slip") == 20 {
		want = a.anyType()
	}
	choices := []string{forms[want][0]}
	for _, name := range slices.Sorted(maps.Keys(a.fields)) {
		if a.fields[name] == want {
			choices = slices.Insert(choices, 0, name)
		}
	}
	if depth > 0 {
		choices = slices.Concat(forms[want][1:], choices)
	}
	text := a.pick(choices...)
	for _, name := range slices.Sorted(maps.Keys(forms)) {
		for strings.Contains(text, "<"+name+">") {
			text = strings.Replace(text, "<"+name+">", a.expression(name, depth-1), 1)
		}
	}
	return text
}

func (a *author) transform() string {
	name, field := a.pick("p", "q", "o.r", "$meta.m"), a.anyField()
	switch a.pick("set", "set", "filter", "update", "rename", "remove", "split", "parse") {
	case "set":
		t := a.anyType()
		value := a.expression(t, 2)
		a.fields[name] = t
		return fmt.Sprintf("type: map, steps: [set: {%s: '{{ %s }}'}]", name, value)
	case "update":
		// A slip here would give the field two types, which makes it `any`.
		return fmt.Sprintf("type: map, steps: [{when: '%s', set: {%s: '{{ %s }}'}}]", a.expression("bool", 2), field, field)
	case "rename":
		t := a.fields[field]
		delete(a.fields, field)
		a.fields[name] = t
		return fmt.Sprintf("type: map, steps: [rename: {%s: %s}]", field, name)
	case "remove":
		delete(a.fields, field)
		return fmt.Sprintf("type: map, steps: [remove: %s]", field)
	case "split":
		delete(a.fields, "l")
		a.fields["e"] = "int"
		return "type: split, field: l, into: e"
	case "parse":
		number := a.expression("int", 1)
		a.fields["n"] = "int"
		return fmt.Sprintf("type: map, steps: [set: {line: 'n={{ 0 + %s %% 9 }}'}, parse: {field: line, format: logfmt, schema: {n: int}}]", number)
	default:
		return fmt.Sprintf("type: filter, when: '%s'", a.expression("bool", 3))
	}
}

func drawPipeline(t *rapid.T) string {
	a := &author{t, maps.Clone(sourceFields)}
	text, count := "sources:\n  n0: {type: stdin, schema: "+sourceSchema+"}\ntransforms:\n", rapid.IntRange(1, 6).Draw(t, "nodes")
	for i := range count {
		text += fmt.Sprintf("  n%d: {inputs: n%d, %s}\n", i+1, i, a.transform())
	}
	return text + fmt.Sprintf("  by: {type: route, inputs: n%d, routes: {one: '%s'}}\nsinks:\n  out: {type: stdout, inputs: [by.one, by.rest], format: %s}\n",
		count, a.expression("bool", 2), a.pick("json", "logfmt"))
}

func TestWhatValidatesStartsAndMeetsNoTypeError(t *testing.T) {
	var valid, invalid int
	generator := rapid.Custom(func(t *rapid.T) []string {
		return append([]string{drawPipeline(t)}, rapid.SliceOfN(rapid.Custom(drawEvent), 5, 5).Draw(t, "events")...)
	})
	for seed := range 300 {
		example := generator.Example(seed)
		if offline.Compile("p.yaml", []byte(example[0])).Doc.Errors() > 0 {
			invalid++
			continue
		}
		valid++
		rig := pipetest.New(t)
		rig.Run(example[0], example[1:]...)
		if rejected := rig.Rejected(); len(rejected) > 0 {
			t.Errorf("seed %d: %s rejected %s: %s\n%s", seed, rejected[0].Node, rejected[0].Payload, rejected[0].Error, example[0])
		}
	}
	if valid < 150 || invalid < 20 {
		t.Errorf("%d pipelines were valid and %d not, which tests too little of one kind", valid, invalid)
	}
}
