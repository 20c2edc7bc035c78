// Package dryrun makes a pipeline print what it would send.
package dryrun

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Disarm replaces every sink of a pipeline, and its rejects files, with one that
// writes a line of JSON for each event to standard output:
//
//	{"pipeline":"p","sink":"out","settings":{"topic":"logs"},"body":{"a":1}}
//
// Where the sink's encoding is binary, the line has the "event" in place of a "body".
func Disarm(p *compiler.Pipeline) {
	for _, n := range p.Nodes {
		if n.Role == engine.SinkRole {
			replace(n.Node, n.Rendered, p.Plan.Redact)
		}
	}
	replace(p.Plan.Rejects, nil, p.Plan.Redact)
	// The originals of masked rejections are never shown.
	p.Plan.Unmasked.Sink.Open = func(*engine.Env) (engine.Sink, error) { return printer{io.Discard}, nil }
}

func replace(n *engine.Node, settings []spec.Rendered, redact func(string) string) {
	armed := n.Sink
	n.Sink = &engine.SinkPlan{
		Index: armed.Index,
		Delivery: engine.Delivery{
			BatchEvents: 1000, BatchBytes: 1 << 20, QueueBytes: 4 << 20, WhenFull: engine.Block, Concurrency: 1,
		},
		Open: func(env *engine.Env) (engine.Sink, error) { return printer{env.Stdout}, nil },
		NewEncoder: func(env *engine.Env) engine.Encoder {
			return &describer{env: env, inner: armed.NewEncoder(env), mask: n.Mask, settings: settings, redact: redact}
		},
	}
}

type printer struct{ out io.Writer }

func (p printer) Send(_ context.Context, r *engine.Request) engine.Result {
	if _, err := p.out.Write(r.Body); err != nil {
		return engine.Fail(fmt.Errorf("cannot write to standard output: %w", err))
	}
	return engine.Delivered()
}

func (printer) Close() error { return nil }

// describer puts a sink's own encoding of an event into a line for people.
type describer struct {
	env      *engine.Env
	inner    engine.Encoder
	mask     event.Mask
	settings []spec.Rendered
	redact   func(string) string
}

func (d *describer) Encode(v *event.View, item *engine.Item) error {
	// The real event decides whether the sink would reject it.
	var encoded engine.Item
	if err := d.inner.Encode(v, &encoded); err != nil {
		return err
	}
	safe, encodes := d.mask.Apply(&v.Event), true
	if len(safe.Hidden) > 0 {
		masked := event.Event{Kind: safe.Kind, Body: safe.Body}
		if err := masked.RestoreMeta(safe.Meta); err != nil {
			masked = event.Event{Kind: safe.Kind, Body: safe.Body}
		}
		v.Load(&masked)
		encoded = engine.Item{}
		// Stars may not do where the sink needs a number.
		encodes = d.inner.Encode(v, &encoded) == nil
	}

	line := event.AppendString(append(item.Body, `{"pipeline":`...), []byte(d.env.Pipeline))
	line = event.AppendString(append(line, `,"sink":`...), []byte(d.env.Node))
	line = d.appendSettings(line, v)
	if body := encoded.Body; encodes && isText(body) {
		line = d.appendValue(append(line, `,"body":`...), bytes.TrimSuffix(body, []byte("\n")))
	} else {
		line = d.appendValue(append(line, `,"event":`...), v.AppendJSON(nil))
	}
	item.Body = append(line, "}\n"...)
	return nil
}

func (d *describer) appendSettings(line []byte, v *event.View) []byte {
	if len(d.settings) == 0 {
		return line
	}
	line = append(line, `,"settings":{`...)
	for _, setting := range d.settings {
		// The encoder has had the real values, so only stars can make this fail.
		value, err := setting.Expr.JSON(v)
		if value == nil && err == nil {
			continue
		}
		if setting.Secret || err != nil {
			value = []byte(event.Masked)
		}
		line = d.appendValue(event.AppendKey(event.AppendComma(line), setting.Name), value)
	}
	return append(line, '}')
}

func isText(body []byte) bool {
	return len(body) > 0 && utf8.Valid(body) && !bytes.ContainsFunc(body, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// appendValue appends JSON as it is, and other text as a string.
func (d *describer) appendValue(dst, text []byte) []byte {
	text = []byte(d.redact(string(text)))
	if trimmed := event.TrimJSON(text); event.Validate(trimmed) == nil {
		return event.AppendCompact(dst, trimmed)
	}
	return event.AppendString(dst, text)
}
