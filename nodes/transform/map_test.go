package transform_test

import (
	"log/slog"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

func TestSet(t *testing.T) {
	runExamples(t, []example{
		{"literals keep their spelling", "", steps(`set: {a: 1.0, b: 007, c: true, d: null, e: "1", f: 12345678901234567890}`), `{}`, `{"a":1.0,"b":"007","c":true,"d":null,"e":"1","f":12345678901234567890}`},
		{"in place", "", steps(`set: {b: x}`), `{"a":1,"b":2,"c":3}`, `{"a":1,"b":"x","c":3}`},
		{"reads the event from before", "", steps(`set: {a: "{{ b }}", b: "{{ a }}"}`), `{"a":1.50,"b":[2]}`, `{"a":[2],"b":1.50}`},
		{"nil leaves the target", "", steps(`set: {a: "{{ nope }}", b: "{{ nope }}"}`), `{"a":1}`, `{"a":1}`},
		{"nil in longer text", "", steps(`set: {a: "x{{ nope }}"}`), `{}`, "!`nope` is nil inside longer text: give it a default with ??"},
		{"nil body", "", steps(`set: {$event: "{{ nope }}"}`), `{}`, `!the value for $event is nil`},
		{"makes the way", "", steps(`set: {a.b.c: 1, 'x["y.z"]': 2}`), `{"a":null}`, `{"a":{"b":{"c":1}},"x":{"y.z":2}}`},
		{"something in the way", "", steps(`set: {a.b: 1}`), `{"a":"s"}`, `!cannot set a.b: a value on the way to it is not an object`},
		{"every duplicate", "", steps(`set: {a: "{{ a + 1 }}"}`), `{"a":1,"\u0061":2}`, `{"a":3,"\u0061":3}`},
		{"maps and lists", "", steps(`set: {o: {z: "{{ n }}", gone: "{{ nope }}", l: [1, "{{ nope }}"]}}`), `{"n":1e3}`, `{"n":1e3,"o":{"z":1e3,"l":[1,null]}}`},
		{"wraps text", "format: text", steps(`set: {$event: {message: "{{ $event }}"}}`), `a "b"`, `{"message":"a \"b\""}`},
		{"metadata", "", steps(`set: {$meta.a.b: "{{ n }}"}, set: {m: "{{ $meta.a }}", line: "{{ $meta.line }}"}`), `{"n":1}`, `{"n":1,"m":{"b":1},"line":1}`},
		{"time", "schema: {ts: time}", steps(`set: {$meta.time: "{{ ts }}"}, set: {$event: "{{ $meta.time }}!"}`), `{"ts":"2025-01-01T02:00:00+02:00"}`, `"2025-01-01T00:00:00Z!"`},
		{"null is nil", "", steps(`set: {b: "{{ a == null }}"}`), `{}`, `{"b":true}`},
	})
}

func TestOtherSteps(t *testing.T) {
	runExamples(t, []example{
		{"remove", "", steps(`remove: [a, b.c, nope.x]`), `{"a":1,"b":{"c":2,"d":3},"a":4}`, `{"b":{"d":3}}`},
		{"remove an undeclared field", "schema: {a: int}", steps(`remove: other`), `{"a":1,"other":2}`, `{"a":1}`},
		{"keep", "", steps(`keep: [z, b.c, nope.x]`), `{"a":1,"b":{"c":2.0,"d":3},"z":null}`, `{"b":{"c":2.0},"z":null}`},
		{"keep needs an object", "", steps(`keep: a`), `[1]`, "!`keep` needs the event to be an object"},
		{"rename", "", steps(`rename: {a: x.y, nope: z, n: m}`), `{"a":1.0,"n":null}`, `{"x":{"y":1.0},"m":null}`},
		{"rename swaps", "", steps(`rename: {a: b, b: a}`), `{"a":1,"b":2}`, `{"b":1,"a":2}`},
		{"rename lifts", "", steps(`rename: {a: $event}`), `{"a":{"b":1},"c":2}`, `{"b":1}`},
		{"rename lifts nothing", "", steps(`rename: {a: $event}`), `{"c":2}`, `{"c":2}`},
		{"rename wraps text", "format: text", steps(`rename: {$event: message}`), `hi`, `{"message":"hi"}`},
		{"rename through metadata", "", steps(`rename: {a: $meta.a}, rename: {$meta.a: b}`), `{"a":[1]}`, `{"b":[1]}`},
		{"merge is shallow", "", steps(`merge: o`), `{"a":{"x":1},"o":{"a":{"y":2},"b":3}}`, `{"a":{"y":2},"o":{"a":{"y":2},"b":3},"b":3}`},
		{"merge a map", "", steps(`merge: {b: "{{ a }}"}`), `{"a":1}`, `{"a":1,"b":1}`},
		{"merge nothing", "", steps(`merge: o`), `{"a":1}`, `{"a":1}`},
		{"merge a scalar", "", steps(`merge: a`), `{"a":1}`, `!cannot merge a value of type int, which is not an object`},
		{"reject", "", steps(`{reject: "too big: {{ a }}", when: a > 1}`), `{"a":2}`, `!too big: 2`},
		{"when is false", "", steps(`{reject: no, when: a > 1}, {remove: a, when: nope}`), `{"a":1}`, `{"a":1}`},
		{"when is not a bool", "", steps(`{remove: a, when: a}`), `{"a":1}`, `!the condition gave a value of type int, not a bool`},
	})
}

func TestSchema(t *testing.T) {
	const schema, all = "schema: {n: int, f: float, t: time, o: {l: [string]}}", "type: filter, when: true"
	runExamples(t, []example{
		{"absent, null and undeclared", schema, all, `{"n":null,"f":1,"o":null,"x":[]}`, `{"n":null,"f":1,"o":null,"x":[]}`},
		{"a float is no int", schema, all, `{"n":1.5}`, `!stdin, line 1: n is declared as int, but is 1.5`},
		{"not a time", schema, all, `{"t":"noon"}`, `!stdin, line 1: t is declared as time, but is "noon"`},
		{"inside a list", schema, all, `{"o":{"l":["a",2]}}`, `!stdin, line 1: o.l[1] is declared as string, but is a value of type int`},
		{"logfmt is converted", "format: logfmt, " + schema, "type: filter, when: n > 1", `n=2 f=3 x=4`, `{"n":2,"f":3,"x":"4"}`},
	})
}

func TestDigitsSurviveEveryTransform(t *testing.T) {
	const in = `{"id":9007199254740993,"v":1.0,"l":[0],"m":"{}"}`
	runExamples(t, []example{
		{"filter", "", "type: filter, when: id == 9007199254740993 and id != 9007199254740992", in, in},
		{"map", "schema: {id: int, v: float}", steps(`set: {id: "{{ id }}", v: "{{ v }}"}, merge: $event`), in, in},
		{"parse", "", "type: parse, field: m", in, in},
		{"split", "", "type: split, field: l", in, `{"id":9007199254740993,"v":1.0,"l":0,"m":"{}"}`},
	})
}

// BenchmarkTransforms times a worker from the record to the sink's queue. The first
// case is the cost of the rest.
func BenchmarkTransforms(b *testing.B) {
	const (
		all    = "type: filter, when: true"
		fields = `{"level":"INFO","service":"checkout","duration_ms":12.5,"http":{"status":200,"path":"/api/v2/orders/42"},"user":{"id":7}}`
	)
	for _, e := range []example{
		{name: "json", node: all, in: fields},
		{name: "json with a schema", source: "schema: {level: string, service: string, duration_ms: float, http: {status: int, path: string}}", node: all, in: fields},
		{name: "parse json", source: "format: text", node: "type: parse", in: fields},
		{name: "parse logfmt", source: "format: text", node: "type: parse, format: logfmt, schema: {status: int}", in: `level=INFO service=checkout duration_ms=12.5 status=200 path=/api/v2/orders/42 msg="request finished"`},
		{name: "parse regex", source: "format: text", node: `type: parse, regex: '^(?P<ip>\S+) "(?P<verb>\w+) (?P<path>[^"]*)" (?P<status>\d+)', schema: {status: int}`, in: `203.0.113.9 "GET /api/v2/orders/42" 200`},
		{name: "split in four", node: "type: split, field: l, into: item", in: `{"host":"web-01","l":[{"id":1},{"id":2},{"id":3},{"id":4}]}`},
	} {
		b.Run(e.name, func(b *testing.B) {
			compiled := pipetest.New(b).Compile(pipeline(e.source, e.node))
			trial := engine.NewTrial(&engine.Host{Log: slog.New(slog.DiscardHandler)}, compiled.Plan)
			batch := make([]event.Event, 500)
			for i := range batch {
				batch[i].Body = []byte(e.in)
			}
			for b.Loop() {
				if err := trial.Feed("in", batch...); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/event")
		})
	}
}
