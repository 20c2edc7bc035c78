package format

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/lineproto"
)

// Points says how events become line protocol.
type Points struct {
	// A part that is nil comes from the event's field of that name, and the time from $meta.
	Measurement, Tags, Fields, Time *exprs.Expr

	Integers lineproto.Integers
	Unit     time.Duration
	// Stamp gives a timestamp to a point that has none.
	Stamp bool
}

// Compile checks that the node's input can give the parts that are missing.
func (p Points) Compile(c *spec.Context) NewEncoder {
	body := c.Port.Body
	asItCame := p.Measurement == nil && p.Tags == nil && p.Fields == nil && p.Time == nil
	ownTags := p.Measurement == nil || p.Fields == nil || slices.Contains(body.Names(), "measurement")
	if p.Measurement == nil || p.Fields == nil {
		c.Needs("a point, as {measurement, tags, fields}", types.ObjectKind)
	}
	p.Measurement = ownPart(c, p.Measurement, "measurement", types.StringKind)
	p.Fields = ownPart(c, p.Fields, "fields", types.ObjectKind)
	if ownTags && body.Field("tags") != nil {
		p.Tags = ownPart(c, p.Tags, "tags", types.ObjectKind)
	}
	isInteger, clock := integerFields(p.Fields), new(lineproto.Clock)
	return func(env *engine.Env) Encoder {
		e := &pointEncoder{
			Points: p, env: env, clock: clock, asItCame: asItCame, wireName: influxWire + p.Unit.String(),
			writer: lineproto.Writer{Integers: p.Integers, IsInteger: isInteger},
		}
		return e.encode
	}
}

// ownPart returns the part that was given, or else the event's own.
func ownPart(c *spec.Context, given *exprs.Expr, name string, kind types.Kind) *exprs.Expr {
	if given != nil || !c.Port.Body.Is(types.ObjectKind) {
		return given
	}
	if t := c.Port.Body.Field(name); t == nil || !t.Is(kind) {
		c.Errorf(nil, "`%s` writes points, but its input has no %s named `%s`", c.Key.Text, kind, name).
			Hint("set `%s` in a `map` before it, or on an `influxdb` sink", name)
		return nil
	}
	return c.Expression(dsl.Expression{Node: &dsl.Node{Kind: dsl.String, Text: name}})
}

// integerFields tells the fields that are integers when they are spelt so. In
// JSON that nothing declares, 5 may be followed by 5.5, and InfluxDB would refuse
// that as a change of type.
func integerFields(fields *exprs.Expr) func(name []byte) bool {
	if fields == nil {
		return nil
	}
	object := fields.Type
	spelt := object == types.Spelt || object.Elem == types.Spelt
	isInteger := func(t *types.Type) bool {
		return t.Kind == types.IntKind || t == types.Spelt || spelt && t.Kind == types.AnyKind
	}
	others, exceptions := spelt || object.Elem != nil && isInteger(object.Elem), map[string]bool{}
	for _, field := range object.Fields {
		if isInteger(field.Type) != others {
			exceptions[field.Name] = true
		}
	}
	return func(name []byte) bool { return others != exceptions[string(name)] }
}

type pointEncoder struct {
	Points
	env      *engine.Env
	clock    *lineproto.Clock
	asItCame bool
	wireName string
	writer   lineproto.Writer
}

func (e *pointEncoder) encode(dst []byte, v *event.View) ([]byte, error) {
	if !e.asItCame || v.Wire == nil || !strings.HasPrefix(v.Wire.Format.Name, influxWire) {
		return e.build(dst, v)
	}
	point, hadTime := lineproto.SplitTime(v.Wire.Bytes)
	if hadTime && v.Wire.Format.Name == e.wireName || !hadTime && !e.Stamp {
		return lineproto.AppendConverted(dst, v.Wire.Bytes, e.Integers), nil
	}
	return e.appendTime(lineproto.AppendConverted(dst, point, e.Integers), v)
}

func (e *pointEncoder) build(dst []byte, v *event.View) (_ []byte, err error) {
	point := lineproto.Point{Unsigned: event.Lookup(v.Extra, unsignedMeta)}
	if point.Measurement, err = e.Measurement.Text(v); err != nil {
		return nil, err
	}
	point.Measurement = event.ValidUTF8(point.Measurement)
	if point.Tags, err = e.Tags.JSON(v); err != nil {
		return nil, err
	}
	if point.Fields, err = e.Fields.JSON(v); err != nil {
		return nil, err
	}
	if dst, err = e.writer.Append(dst, &point); err != nil {
		return nil, err
	}
	return e.appendTime(dst, v)
}

func (e *pointEncoder) appendTime(dst []byte, v *event.View) ([]byte, error) {
	named, err := e.Time.Eval(v)
	if err != nil {
		return nil, err
	}
	var nanos int64
	switch named = named.AsTime(); {
	case named.Type == event.Time:
		nanos = named.Int()
	case !named.IsNil():
		return nil, fmt.Errorf("`time` takes a time between the years 1678 and 2262, not %s: convert it with parse_time", named.Type)
	case v.HasTime:
		nanos = v.Time
	case e.Stamp:
		nanos = e.clock.Next(e.env.Now())
	default:
		return dst, nil
	}
	return strconv.AppendInt(append(dst, ' '), nanos/int64(e.Unit), 10), nil
}
