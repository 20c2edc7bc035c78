package spec

import (
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
)

// Context is what a node is compiled with. Its Scope holds the type of the
// node's input. A "setting" below is a pointer to a field of the decoded config.
type Context struct {
	exprs.Scope
	// Key is the node's name in the file, and Inputs its list of inputs, if any.
	Key, Inputs *dsl.Node
	Type        string

	// Rendered and Claims are filled by Setting and Claim.
	Rendered []Rendered
	Claims   []Claim
}

// Rendered is a setting of a sink that can vary by event.
type Rendered struct {
	Name   string
	Expr   *exprs.Expr
	Secret bool
}

// Claim is something that only one node in a process can have.
type Claim struct {
	Resource string
	At       *dsl.Node
}

// IsSet reports whether the file gives a setting.
func (c *Context) IsSet(setting any) bool { return c.Doc.NodeOf(setting) != nil }

// IsKnown reports whether a setting is left out or has a usable value. It does
// not if it was wrong, or names a variable that is not set here.
func (c *Context) IsKnown(setting any) bool {
	n := c.Doc.NodeOf(setting)
	return n == nil || !n.Muted()
}

func (c *Context) at(setting any) *dsl.Node {
	if n := c.Doc.NodeOf(setting); n != nil {
		return n
	}
	return c.Key
}

// Errorf reports an error at a setting, or at the node if the file does not give it.
func (c *Context) Errorf(setting any, format string, args ...any) *dsl.Diagnostic {
	return c.Doc.Errorf(c.at(setting), format, args...)
}

// Warnf is Errorf for something that is allowed, but hardly meant.
func (c *Context) Warnf(setting any, format string, args ...any) *dsl.Diagnostic {
	return c.Doc.Warnf(c.at(setting), format, args...)
}

// NoEffect reports those of the settings that the file gives. because completes
// the sentence "`x` has no effect …".
func (c *Context) NoEffect(because string, settings ...any) {
	for _, setting := range settings {
		if key := c.Doc.KeyOf(setting); key != nil {
			c.Doc.Errorf(key, "`%s` has no effect %s", key.Text, because).Hint("remove it")
		}
	}
}

// Needs checks that the node's input can be of one of the kinds.
func (c *Context) Needs(what string, kinds ...types.Kind) {
	if c.Inputs != nil && !c.Port.Body.Is(kinds...) {
		c.Doc.Errorf(c.Inputs, "`%s` needs %s, but its input is %s", c.Key.Text, what, c.Port.Body).
			Hint("give the source another `format`, or put a `map` with a `parse` or `set` step between them")
	}
}

// Setting compiles a sink's template, and lets tests and dry runs show its value.
func (c *Context) Setting(name string, setting dsl.Template, kinds ...types.Kind) *exprs.Expr {
	e := c.Template(setting, kinds...)
	if e != nil {
		c.Rendered = append(c.Rendered, Rendered{Name: name, Expr: e, Secret: len(e.SecretsAt(event.Path{})) > 0})
	}
	return e
}

// SecretSetting is Setting for a credential. Its constants are kept out of
// messages, and the fields that it reads are masked in the sink's rejections.
func (c *Context) SecretSetting(name string, setting dsl.Template) *exprs.Expr {
	e := c.Setting(name, setting)
	if e != nil {
		c.Rendered[len(c.Rendered)-1].Secret = true
		c.Port = c.Port.WithSecrets(e.Reads()...)
		for _, fixed := range e.Fixed() {
			c.Doc.AddSecret(setting.Node, string(fixed))
		}
	}
	return e
}

// ReadFile reads the file that a setting names, so that a reload notices when it
// changes. It reports false if the setting is left out or the file is missing.
func (c *Context) ReadFile(setting *dsl.File) (content []byte, ok bool) {
	if *setting == "" {
		return nil, false
	}
	return c.Doc.ReadSetting(c.at(setting), string(*setting))
}

// Claim says that the node needs a resource, such as "udp://0.0.0.0:514", to itself.
func (c *Context) Claim(setting any, resource string) {
	if c.IsKnown(setting) {
		c.Claims = append(c.Claims, Claim{resource, c.at(setting)})
	}
}
