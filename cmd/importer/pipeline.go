package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes"
)

// Pipeline is a pipeline file in the making, with what has been found wrong so far.
type Pipeline struct {
	root      Map
	about     []string
	variables []remark
	ignored   []remark
	problems  Problems
}

// remark is a line of the file's opening comment.
type remark struct{ names, text string }

// NewPipeline starts a file. Characters that a pipeline's name cannot have become
// dashes, and an empty name is left out.
func NewPipeline(name string) *Pipeline {
	p := &Pipeline{}
	if name = strings.Trim(keepOnly(name, "-_.", '-'), "-."); name != "" {
		const longest = 100
		p.root.Set("name", Fixed(name[:min(len(name), longest)]))
	}
	for _, section := range []string{"sources", "transforms", "sinks"} {
		p.root.Child(section)
	}
	return p
}

// keepOnly replaces all but ASCII letters, digits and some others.
func keepOnly(text, others string, replacement rune) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(others, r) {
			return r
		}
		return replacement
	}, text)
}

// About adds a paragraph to the file's opening comment.
func (p *Pipeline) About(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.about, text) {
		p.about = append(p.about, text)
	}
}

// Source adds a source, and returns its settings.
func (p *Pipeline) Source(name, kind string) *Map { return p.add("sources", name, kind, nil) }

// Transform adds a transform, and returns its settings.
func (p *Pipeline) Transform(name, kind string, inputs ...string) *Map {
	return p.add("transforms", name, kind, inputs)
}

// Sink adds a sink, and returns its settings.
func (p *Pipeline) Sink(name, kind string, inputs ...string) *Map {
	return p.add("sinks", name, kind, inputs)
}

func (p *Pipeline) add(section, name, kind string, inputs []string) *Map {
	settings := p.root.Child(section).Child(name)
	settings.Set("type", Fixed(kind))
	if inputs != nil {
		settings.Set("inputs", ListOf[Fixed](inputs...))
	}
	return settings
}

// Variable declares a variable that the user must set, such as for a secret, and
// returns its name. That is name in capitals, with a number if another has it.
func (p *Pipeline) Variable(name, meaning string) string {
	base := strings.ToUpper(keepOnly(name, "", '_'))
	if base == "" || base[0] <= '9' {
		base = "_" + base
	}
	for n := 1; ; n++ {
		if name = base; n > 1 {
			name = fmt.Sprint(base, "_", n)
		}
		switch i := slices.IndexFunc(p.variables, func(v remark) bool { return v.names == name }); {
		case i < 0:
			p.variables = append(p.variables, remark{name, meaning})
			return name
		case p.variables[i].text == meaning:
			return name
		}
	}
}

// Secret declares a Variable, and returns its ${…}.
func (p *Pipeline) Secret(name, meaning string) Value {
	return Raw("${" + p.Variable(name, meaning) + "}")
}

// URL is the Fixed text of a property, or a Secret if it holds a login.
func (p *Pipeline) URL(text, variable, property string) Value {
	if HasLogin(text) {
		return p.Secret(variable, "the value of "+property+", which holds a login")
	}
	return Fixed(text)
}

// HasLogin reports whether a URL may hold a password. It need not be well formed.
func HasLogin(url string) bool { return strings.Contains(url, "@") }

// Rejected returns the settings of the pipeline's file of rejected events.
func (p *Pipeline) Rejected() *Map { return p.root.Child("rejected") }

// Ignore says in the opening comment why a property is left out. Properties with
// one reason share a line.
func (p *Pipeline) Ignore(property, why string) {
	if i := slices.IndexFunc(p.ignored, func(r remark) bool { return r.text == why }); i >= 0 {
		p.ignored[i].names += ", " + property
	} else {
		p.ignored = append(p.ignored, remark{property, why})
	}
}

// Refuse records a problem, which makes Render fail. Only a property's first is kept.
func (p *Pipeline) Refuse(property, format string, args ...any) {
	if property == "" || !slices.ContainsFunc(p.problems, func(known Problem) bool { return known.Property == property }) {
		p.problems = append(p.problems, Problem{property, fmt.Sprintf(format, args...)})
	}
}

// Err returns the Problems so far, or nil if there are none.
func (p *Pipeline) Err() error {
	if len(p.problems) == 0 {
		return nil
	}
	return p.problems
}

// Render returns the file, once it has compiled as `dataflow validate` would compile
// it on a machine with no variables and no other files. The error is Problems.
func (p *Pipeline) Render() ([]byte, error) {
	return p.RenderIn(dsl.Environment{
		Lenient:   true,
		LookupEnv: func(string) (string, bool) { return "", false },
		ReadFile:  func(string) ([]byte, error) { return nil, fs.ErrNotExist },
	})
}

// RenderIn is Render for a file that must compile in a given environment.
func (p *Pipeline) RenderIn(env dsl.Environment) ([]byte, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	content, err := p.write()
	if err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	doc := dsl.Parse("imported.yaml", content, env)
	compiler.Compile(doc, compiler.Options{Catalog: nodes.Catalog})
	for _, found := range doc.Diagnostics() {
		if found.Severity == dsl.Error {
			p.Refuse(blame(&p.root, cmp.Or(doc.Root, &dsl.Node{}), dsl.Position{Line: found.Line, Column: found.Column}), "%s", found.Message)
		}
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return content, nil
}

func (p *Pipeline) write() ([]byte, error) {
	var paragraphs []string
	for _, text := range p.about {
		paragraphs = append(paragraphs, comment(text, ""))
	}
	paragraphs = appendRemarks(paragraphs, "Variables to set:", p.variables)
	paragraphs = appendRemarks(paragraphs, "Left out:", p.ignored)
	out := bytes.NewBufferString(strings.Join(paragraphs, "#\n"))
	for _, entry := range p.root.entries {
		if !entry.shown() {
			continue
		}
		if out.Len() > 0 {
			out.WriteByte('\n')
		}
		section := Map{entries: []*Entry{entry}}
		if err := dsl.WriteYAML(out, section.node()); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func appendRemarks(paragraphs []string, title string, remarks []remark) []string {
	if len(remarks) == 0 {
		return paragraphs
	}
	text := comment(title, "")
	for _, r := range remarks {
		text += comment("- "+r.names+": "+r.text, "  ")
	}
	return append(paragraphs, text)
}
