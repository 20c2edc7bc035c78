// Package selfmetrics turns the process's own metrics into events.
package selfmetrics

import (
	"bytes"
	"context"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSource[Source]("metrics")}

// Source reads the dataflow_ series of /metrics, for every pipeline in the process.
// Each becomes {name, labels, value, delta}, where delta is the change since the
// last reading. Of a histogram it gives the _sum and the _count. It never ends.
type Source struct {
	// Interval is the time between readings.
	Interval time.Duration `yaml:"interval" min:"10ms"`
	format.Declared
}

// SetDefaults implements dsl.Defaulter.
func (s *Source) SetDefaults() { s.Interval = 10 * time.Second }

var readingType = types.Object(
	types.Field{Name: "name", Type: types.String}, types.Field{Name: "labels", Type: types.MapOf(types.String)},
	types.Field{Name: "value", Type: types.Float}, types.Field{Name: "delta", Type: types.Float},
)

// Compile implements the node.
func (s *Source) Compile(c *spec.Context) spec.Source {
	return spec.Source{
		Decoder: s.Apply(c, spec.Transform{Ports: spec.MainPort(types.PortOf(readingType)), NewProcessor: spec.Stateless(format.DecodeJSON)}),
		Open: func(env *engine.Env) (engine.Source, error) {
			// The last readings outlive a reload, or its first deltas would count everything again.
			last, release, err := engine.Share(env.Host, "metrics "+env.Pipeline+"/"+env.Node, func() (*readings, error) { return &readings{}, nil })
			return &reader{env, s.Interval, last, release}, err
		},
	}
}

// readings holds values by their series. The engine runs one source of a name at a time.
type readings struct{ values map[string]float64 }

func (*readings) Close() error { return nil }

type reader struct {
	env      *engine.Env
	interval time.Duration
	last     *readings
	release  func() error
}

func (r *reader) Run(ctx context.Context, out engine.Outlet) error {
	write := r.env.WriteMetrics
	if write == nil {
		write = r.env.Stats.Set.WritePrometheus
	}
	ticker := time.NewTicker(r.interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		var text bytes.Buffer
		write(&text)
		events, values := read(text.String(), r.last.values, r.env.Now())
		if err := out.Send(ctx, &engine.Batch{Events: events}); err != nil {
			return err
		}
		r.last.values = values
	}
}

func (r *reader) Close() error { return r.release() }

var (
	sampleLine = regexp.MustCompile(`^((\w+)(\{.*\})?) (\S+)\n$`)
	label      = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`)
	unescaper  = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")
)

// read makes an event of each sample in Prometheus' text format.
func read(text string, last map[string]float64, now time.Time) (events []event.Event, values map[string]float64) {
	values = make(map[string]float64, len(last))
	for line := range strings.Lines(text) {
		match := sampleLine.FindStringSubmatch(line)
		if match == nil || strings.HasSuffix(match[2], "_bucket") {
			continue
		}
		series, name, labels := match[1], match[2], match[3]
		value, err := strconv.ParseFloat(match[4], 64)
		delta := value - last[series]
		if err != nil || math.IsNaN(delta) || math.IsInf(delta, 0) {
			continue
		}
		// A counter starts again when its node has been removed and put back.
		if delta < 0 && isCounter(name) {
			delta = value
		}
		values[series] = value

		body := append(event.AppendString([]byte(`{"name":`), []byte(name)), `,"labels":{`...)
		for _, pair := range label.FindAllStringSubmatch(labels, -1) {
			body = event.AppendString(event.AppendKey(event.AppendComma(body), pair[1]), []byte(unescaper.Replace(pair[2])))
		}
		body = strconv.AppendFloat(append(body, `},"value":`...), value, 'f', -1, 64)
		body = strconv.AppendFloat(append(body, `,"delta":`...), delta, 'f', -1, 64)
		events = append(events, event.Event{Body: append(body, '}'), Time: now.UnixNano(), HasTime: true})
	}
	return events, values
}

func isCounter(name string) bool {
	return strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_sum") || strings.HasSuffix(name, "_count")
}
