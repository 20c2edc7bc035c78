// Package generate makes up events.
package generate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSource[Source]("generate")}

// Source makes up the request logs of a web shop, for trying a pipeline out. Each
// has id, ts, level, service, host, trace_id, duration_ms, http (method, path,
// status, user_agent), user (id, email) and message.
type Source struct {
	// Count is how many events to make before ending. 0 is no limit.
	Count int64 `yaml:"count" min:"0"`
	// PerSecond is how many events to make in a second. By default, as many as the pipeline takes.
	PerSecond float64 `yaml:"per_second" min:"0.001"`
	// Seed chooses the events. Apart from their times, one seed always gives the same.
	Seed int64 `yaml:"seed"`
	format.Declared
}

// SetDefaults implements dsl.Defaulter.
func (s *Source) SetDefaults() { s.Count, s.Seed = 20, 1 }

func field(name string, t *types.Type) types.Field { return types.Field{Name: name, Type: t} }

var logType = types.Object(
	field("id", types.Int), field("ts", types.Time), field("level", types.String), field("service", types.String),
	field("host", types.String), field("trace_id", types.String), field("duration_ms", types.Float),
	field("http", types.Object(field("method", types.String), field("path", types.String), field("status", types.Int), field("user_agent", types.String))),
	field("user", types.Object(field("id", types.Int), field("email", types.String))), field("message", types.String),
)

// Compile implements the node.
func (s *Source) Compile(c *spec.Context) spec.Source {
	return spec.Source{
		Decoder: s.Apply(c, spec.Transform{Ports: spec.MainPort(types.PortOf(logType)), NewProcessor: spec.Stateless(format.DecodeJSON)}),
		Open:    func(env *engine.Env) (engine.Source, error) { return generator{s, env}, nil },
	}
}

type generator struct {
	*Source
	env *engine.Env
}

func (g generator) Run(ctx context.Context, out engine.Outlet) error {
	const batchEvents = 500
	random, start := rand.New(rand.NewPCG(uint64(g.Seed), 0)), time.Now()
	var batch engine.Batch
	var buffer []byte
	for made := int64(0); g.Count == 0 || made < g.Count; {
		due := made + batchEvents
		if g.PerSecond > 0 {
			engine.Sleep(ctx, time.Until(start.Add(time.Duration(float64(made)/g.PerSecond*float64(time.Second)))))
			due = min(due, int64(time.Since(start).Seconds()*g.PerSecond)+1)
		}
		if g.Count > 0 {
			due = min(due, g.Count)
		}
		batch, buffer = engine.Batch{Events: batch.Events[:0], More: g.PerSecond == 0}, buffer[:0]
		for now := g.env.Now(); made < due; made++ {
			from := len(buffer)
			buffer = AppendLog(buffer, random, made+1, now)
			batch.Events = append(batch.Events, event.Event{Body: buffer[from:], Time: now.UnixNano(), HasTime: true})
		}
		if err := out.Send(ctx, &batch); err != nil {
			return err
		}
	}
	return nil
}

func (generator) Close() error { return nil }

var (
	levels   = []string{"DEBUG", "DEBUG", "DEBUG", "INFO", "INFO", "INFO", "INFO", "INFO", "WARN", "ERROR"}
	services = []string{"checkout", "billing", "search", "catalog", "accounts", "shipping"}
	methods  = []string{"GET", "GET", "GET", "POST", "PUT", "DELETE"}
	paths    = []string{"/api/v2/orders", "/api/v2/carts", "/api/v1/products", "/static/images", "/account/settings"}
	statuses = []int{200, 200, 200, 200, 200, 201, 204, 304, 404, 429}
	agents   = []string{
		"Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
		"shop-android/7.12.0 (Android 15; okhttp/4.12.0)", "curl/8.11.0",
	}
	messages = []string{
		"request finished, with the response served from the regional cache",
		`upstream answered after a \"slow start\" and one retry on a fresh connection`,
		"the cart was recalculated because a price changed during checkout: total 49,90 €",
		`query plan changed\n\tfrom: index scan\n\tto: sequential scan on order_items`,
	}
)

// AppendLog appends one made-up event of about 450 bytes.
func AppendLog(dst []byte, random *rand.Rand, id int64, now time.Time) []byte {
	pick := func(choices []string) string { return choices[random.IntN(len(choices))] }
	level, status, user := pick(levels), statuses[random.IntN(len(statuses))], random.IntN(1_000_000)
	if level == "ERROR" {
		status = 500 + random.IntN(4)
	}
	return fmt.Appendf(dst,
		`{"id":%d,"ts":"%s","level":"%s","service":"%s","host":"web-%02d.example.com","trace_id":"%016x%016x","duration_ms":%.2f,`+
			`"http":{"method":"%s","path":"%s/%d","status":%d,"user_agent":"%s"},"user":{"id":%d,"email":"user%[14]d@example.com"},"message":"%s"}`,
		id, now.UTC().Format("2006-01-02T15:04:05.000000Z"), level, pick(services), random.IntN(40), random.Uint64(), random.Uint64(),
		random.ExpFloat64()*200, pick(methods), pick(paths), random.IntN(100_000), status, pick(agents), user, pick(messages))
}
