package format

import (
	"bytes"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/lineproto"
)

// InfluxSettings set up the influx format.
type InfluxSettings struct {
	// Precision is the unit of the timestamps in `influx` lines.
	Precision string `yaml:"precision" enum:"ns,us,ms,s"`
	// oneLine is set for a node that separates records by line breaks.
	oneLine bool
}

// SetDefaults implements dsl.Defaulter.
func (s *InfluxSettings) SetDefaults() { *s = InfluxSettings{Precision: "ns", oneLine: true} }

func (s *InfluxSettings) check(c *spec.Context, format string) {
	if format != "influx" {
		c.NoEffect("unless `format` is `influx`", &s.Precision)
	}
}

func (s *InfluxSettings) unit() time.Duration {
	if unit, err := time.ParseDuration("1" + s.Precision); err == nil {
		return unit
	}
	return time.Nanosecond
}

var influxFormat = definition{decoder: influxDecoder, encoder: influxEncoder}

// influxWire starts the name of the format's wire bytes, and their unit ends it.
const influxWire = "influx/"

// unsignedMeta names the list of a point's unsigned fields, which JSON cannot tell
// from other integers.
const unsignedMeta = "unsigned"

func influxDecoder(_ *spec.Context, s *Settings) spec.Transform {
	port := types.PortOf(types.Object(
		types.Field{Name: "measurement", Type: types.String},
		types.Field{Name: "tags", Type: types.MapOf(types.String)},
		types.Field{Name: "fields", Type: types.MapOf(types.Spelt)},
	)).With(event.MetaPath(unsignedMeta), types.ListOf(types.String))
	wire, clock := &event.WireFormat{Name: influxWire + s.unit().String(), AppendJSON: lineproto.AppendJSON}, new(lineproto.Clock)
	return spec.Transform{Ports: spec.MainPort(port), NewProcessor: func(env *engine.Env) engine.Processor {
		return &pointDecoder{env: env, unit: s.unit(), clock: clock, wire: event.Wire{Format: wire}}
	}}
}

type pointDecoder struct {
	env   *engine.Env
	unit  time.Duration
	clock *lineproto.Clock
	wire  event.Wire
}

func (d *pointDecoder) Process(v *event.View, out engine.Output) error {
	text := lineproto.SkipBlank(event.ValidUTF8(bytes.TrimPrefix(v.Body, []byte("\ufeff"))))
	if len(text) == 0 {
		return engine.ErrFiltered
	}
	record := v.Event
	for n := 0; len(text) > 0; n++ {
		line, rest, err := lineproto.Scan(text, d.unit)
		if text = lineproto.SkipBlank(rest); err != nil {
			bad := record
			bad.Body = line.Bytes
			out.Reject(&bad, err)
			continue
		}
		if !line.HasTime {
			line.Time = d.timeFor(&record, n)
		}
		if v.Extra = record.Extra; line.HasUnsigned {
			names := lineproto.AppendUnsigned(v.Arena.Alloc(len(line.Bytes)), line.Bytes)
			v.Extra, _ = event.AppendSet(v.Arena.Alloc(len(v.Extra)+len(names)+16), v.Extra, []string{unsignedMeta}, names)
		}
		d.wire.Bytes = line.Bytes
		v.SetWire(&d.wire, nil)
		v.SetTime(line.Time)
		out.Emit(0, v)
	}
	d.wire.Bytes = nil
	return nil
}

// timeFor gives a time to a record's nth line, which has none.
func (d *pointDecoder) timeFor(record *event.Event, n int) int64 {
	if record.Timestamp == 0 || record.Origin == nil {
		return d.clock.Next(d.env.Now())
	}
	return record.Timestamp + lineproto.Spread(record.Origin.Partition, record.Offset, n)
}

func influxEncoder(c *spec.Context, s *Settings) NewEncoder {
	newEncoder := Points{Integers: lineproto.Keep, Unit: s.unit()}.Compile(c)
	return func(env *engine.Env) Encoder {
		encode := newEncoder(env)
		return func(dst []byte, v *event.View) ([]byte, error) {
			record, err := encode(dst, v)
			if err == nil && s.oneLine && bytes.IndexByte(record[len(dst):], '\n') >= 0 {
				// Only a string field can hold one, and it would split the point for a reader of lines.
				record = append(record[:len(dst)], bytes.ReplaceAll(record[len(dst):], []byte("\n"), []byte(`\n`))...)
			}
			return record, err
		}
	}
}
