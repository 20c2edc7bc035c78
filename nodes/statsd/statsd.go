// Package statsd holds the sink that turns events into statsd metrics.
package statsd

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSink[Sink]("statsd")}

// Sink sends a metric for each event to a statsd server over UDP. Counters, gauges
// and sets are aggregated first.
type Sink struct {
	// Address is the server's host:port.
	Address dsl.HostPort `yaml:"address"`
	// Name is the metric's name. In text from the event, all but letters, digits
	// and `_-./` becomes `_`.
	Name dsl.Template `yaml:"name" required:"true"`
	// Metric is the kind of metric.
	Metric string `yaml:"metric" enum:"counter,gauge,timer,histogram,distribution,set"`
	// Value is a number, or for a set any text. A counter's is 1 by default. An
	// event whose value is nil sends nothing, and counts as filtered.
	Value dsl.Template `yaml:"value"`
	// Tags label the metric. One that is nil or empty is left out.
	Tags []dsl.Named[dsl.Template] `yaml:"tags"`
	// TagStyle is how tags are written: `datadog` is name:1|c|#a:b, `influx` is
	// name,a=b:1|c and `graphite` is name;a=b:1|c.
	TagStyle string `yaml:"tag_style" enum:"datadog,influx,graphite"`
	// Interval is how long metrics are aggregated.
	Interval time.Duration `yaml:"interval" min:"1ms"`
	// MaxPacketBytes is the size up to which metrics share a datagram.
	MaxPacketBytes dsl.Size `yaml:"max_packet_bytes" min:"1"`
	spec.Buffering
}

// SetDefaults implements dsl.Defaulter.
func (s *Sink) SetDefaults() {
	s.Address, s.Metric, s.TagStyle = "localhost:8125", "counter", "datadog"
	// With its headers, such a datagram fits an Ethernet frame.
	s.Interval, s.MaxPacketBytes = time.Second, 1432
}

// maxLineBytes is the longest metric, and the most that servers read at once by default.
const maxLineBytes = 8192

var typeCodes = map[string]string{"counter": "|c", "gauge": "|g", "timer": "|ms", "histogram": "|h", "distribution": "|d", "set": "|s"}

// encoder writes an event as one line of the protocol.
type encoder struct {
	*Sink
	name, value *exprs.Expr
	tags        []tag
	typeCode    string
}

type tag struct {
	name  string
	value *exprs.Expr
}

// Compile implements the node.
func (s *Sink) Compile(c *spec.Context) spec.Sink {
	e := &encoder{Sink: s, name: s.compileName(c), typeCode: typeCodes[s.Metric]}
	if s.Metric == "set" {
		e.value = c.Setting("value", s.Value)
	} else {
		e.value = c.Setting("value", s.Value, types.FloatKind)
	}
	if e.value == nil && s.Metric != "counter" {
		c.Errorf(&s.Metric, "a %s needs a `value`", s.Metric)
	}
	for _, t := range s.Tags {
		if t.Name == "" || sanitize(t.Name) != t.Name {
			c.Doc.Errorf(t.Key, "a tag's name can hold only letters, digits and `_-./`")
		}
		e.tags = append(e.tags, tag{t.Name, c.Setting("tags."+t.Name, t.Value)})
	}
	if s.MaxPacketBytes > 65_000 {
		c.Errorf(&s.MaxPacketBytes, "`max_packet_bytes` can be at most 65000")
	}
	return spec.Sink{
		Delivery:   s.Delivery(),
		NewEncoder: func(*engine.Env) engine.Encoder { return e },
		Open:       func(env *engine.Env) (engine.Sink, error) { return newAggregator(s, env), nil },
		Probe:      s.probe,
	}
}

func (s *Sink) compileName(c *spec.Context) *exprs.Expr {
	if s.Name.Node == nil {
		return nil
	}
	if !s.Name.IsScalar() {
		c.Errorf(&s.Name, "`name` takes one value, not %s", s.Name.Kind)
		return nil
	}
	pieces := c.Pieces(s.Name.Node)
	for i, piece := range pieces {
		if value, fixed := piece.Constant(); !fixed {
			pieces[i] = piece.Escaped(sanitize)
		} else if strings.ContainsAny(string(value.Text(nil)), ":|\r\n") {
			c.Errorf(&s.Name, "a metric's name cannot hold `:`, `|` or a line break")
		}
	}
	name := exprs.Joined(pieces)
	c.Rendered = append(c.Rendered, spec.Rendered{Name: "name", Expr: name, Secret: len(name.SecretsAt(event.Path{})) > 0})
	return name
}

// sanitize leaves only what means nothing in any dialect of the protocol.
func sanitize(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' || r == '.' || r == '/' {
			return r
		}
		return '_'
	}, text)
}

func (e *encoder) Encode(v *event.View, item *engine.Item) error {
	name, err := e.name.Text(v)
	if err != nil {
		return err
	}
	if len(name) == 0 {
		return errors.New("the metric's `name` is empty")
	}
	line := append(item.Body, name...)
	switch e.TagStyle {
	case "influx":
		line, err = e.appendTags(line, v, ",", ",", '=')
	case "graphite":
		line, err = e.appendTags(line, v, ";", ";", '=')
	}
	if err == nil {
		line, err = e.appendValue(append(line, ':'), v)
	}
	if err == nil && e.TagStyle == "datadog" {
		line, err = e.appendTags(line, v, "|#", ",", ':')
	}
	if len(line) > maxLineBytes {
		return fmt.Errorf("the metric has %d bytes, over the limit of %d", len(line), maxLineBytes)
	}
	item.Body = append(line, '\n')
	return err
}

func (e *encoder) appendTags(dst []byte, v *event.View, separator, next string, equals byte) ([]byte, error) {
	for _, t := range e.tags {
		value, err := t.value.Text(v)
		if err != nil {
			return dst, fmt.Errorf("tag %s: %w", t.name, err)
		}
		if len(value) > 0 {
			dst = append(append(append(dst, separator...), t.name...), equals)
			dst, separator = append(dst, sanitize(event.Borrow(value))...), next
		}
	}
	return dst, nil
}

// appendValue writes the value and type. An event that a sampler kept counts for
// those that it dropped: a counter by its value, and a timing by its rate.
func (e *encoder) appendValue(dst []byte, v *event.View) ([]byte, error) {
	value, weight := event.IntValue(1), v.Weight()
	if e.value != nil {
		var err error
		if value, err = e.value.Eval(v); err != nil {
			return dst, err
		}
	}
	switch {
	case value.IsNil():
		return dst, engine.ErrFiltered
	case e.Metric == "set":
		return append(append(dst, sanitize(event.Borrow(value.Text(v.Arena)))...), e.typeCode...), nil
	case !value.IsNumber():
		return dst, fmt.Errorf("the metric's `value` must be a number, not %s", value.Type)
	}
	number := value.Float()
	if e.Metric == "counter" {
		number *= float64(weight)
	}
	switch {
	case math.IsInf(number, 0) || math.IsNaN(number):
		return dst, errors.New("the metric's `value` is not finite")
	case value.Type == event.Int && number == value.Float():
		dst = strconv.AppendInt(dst, value.Int(), 10)
	default:
		dst = appendDecimal(dst, number)
	}
	dst = append(dst, e.typeCode...)
	if weight > 1 && e.Metric != "counter" && e.Metric != "gauge" {
		dst = appendDecimal(append(dst, "|@"...), 1/float64(weight))
	}
	return dst, nil
}

// appendDecimal writes no exponent, which not every server reads.
func appendDecimal(dst []byte, f float64) []byte { return strconv.AppendFloat(dst, f, 'f', -1, 64) }
