package honeykaf

import (
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/engine/event"
)

// withExponent spells the digits in s as Go's %v spells a float of a million or more.
const withExponent = "trimSuffix(regex_replace(s, '^(.)(.*?)0*$', '$1.$2'), '.') + (len(s) > 10 ? 'e+' : 'e+0') + string(len(s) - 1)"

// addEdits keeps honeykaf's order: drop, scrub, add, shape.
func (o *options) addEdits(p *importer.Pipeline) {
	var steps importer.Steps
	steps.Add("reject", importer.Text("the message has no `data` object"), "type(data) != 'map'")
	steps.Set("$meta.sample_rate", "count_or_nil(meta.presamplerate)", "")
	steps.Set("$meta.time", "parse_time(meta.timestamp, 'rfc3339') ?? now()", "")

	var dropped importer.List
	for _, name := range o.DropFields {
		refuseComment(p, "--drop_field", name)
		dropped = append(dropped, importer.Raw(importer.Path(inData(name))))
	}
	if len(dropped) > 0 {
		steps.Add("remove", dropped, "").From("--drop_field")
	}

	for _, name := range o.ScrubFields {
		refuseComment(p, "--scrub_field", name)
		path, value := importer.Path(inData(name)), importer.Field(inData(name))
		steps.Set(path, "let s = string("+value+"); "+withExponent, "type("+value+") == 'int' and "+value+" >= 1000000").
			Note("honeykaf hashed 1234567 as 1.234567e+06. For strings, this step can go.")
		steps.Set(path, "sha256("+value+")", "").From("--scrub_field")
	}

	added := &importer.Map{}
	for _, pair := range o.AddFields {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			p.Refuse("--add_field", "%q is not name=value", pair)
		}
		added.Set(importer.Path(inData(name)), importer.Text(value))
	}
	if !added.Empty() {
		steps.Add("set", added, "").From("--add_field")
	}

	arguments := o.shapeArguments(p)
	for _, name := range o.RequestShape {
		prefix := name + "_"
		if o.ShapePrefix != "" {
			prefix = o.ShapePrefix + "_" + prefix
		}
		shape := "url_shape(" + importer.Field(inData(name)) + arguments + ")"
		steps.Set("data", "merge(data, "+shape+", "+importer.Quote(prefix)+")", "").From("--request_shape")
	}
	p.Map("edited", steps, "messages")
}

// refuseComment catches a mistake that would send a private field in the clear.
func refuseComment(p *importer.Pipeline, flag, name string) {
	if strings.Contains(name, " #") || strings.Contains(name, " ;") {
		p.Refuse(flag, "%q names no field: honeykaf takes a comment only on a line of its own", name)
	}
}

// shapeArguments are those of url_shape after the first, each with its comma.
func (o *options) shapeArguments(p *importer.Pipeline) string {
	for _, pattern := range o.RequestPattern {
		// honeykaf let these through to a regular expression.
		if len(o.RequestShape) > 0 && (strings.ContainsAny(strings.TrimSuffix(pattern, "*"), `\+*?()[]{}|^$`) || strings.HasSuffix(pattern, ".*")) {
			p.Refuse("--request_pattern", "%q is a regular expression, and a pattern can hold only :name and a last *", pattern)
		}
	}
	patterns := ", " + listOf(o.RequestPattern)
	switch {
	case o.RequestParseQuery == "all":
		return patterns + ", 'all'"
	case o.RequestParseQuery != "whitelist":
		p.Refuse("--request_parse_query", "%q is neither whitelist nor all", o.RequestParseQuery)
	case len(o.RequestQueryKeys) > 0:
		return patterns + ", " + listOf(o.RequestQueryKeys)
	case len(o.RequestPattern) > 0:
		return patterns
	}
	return ""
}

// inData is the path of a top-level field of `data`. A dot is part of its name.
func inData(name string) event.Path { return event.Path{Keys: []string{"data", name}} }
