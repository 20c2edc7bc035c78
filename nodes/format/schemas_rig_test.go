package format_test

import (
	"context"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// binarySource carries any format. Its records are injected.
type binarySource struct{ format.Input }

func (s *binarySource) Compile(c *spec.Context) spec.Source {
	return spec.Source{Decoder: s.Decoder(c), Open: func(*engine.Env) (engine.Source, error) { return s, nil }}
}

func (*binarySource) Run(ctx context.Context, _ engine.Outlet) error {
	<-ctx.Done()
	return nil
}

func (*binarySource) Close() error { return nil }

// hexSink prints each record in hex.
type hexSink struct {
	format.Output
	spec.Buffering
	env *engine.Env
}

func (s *hexSink) Compile(c *spec.Context) spec.Sink {
	newEncoder := s.Encoder(c)
	return spec.Sink{
		Delivery: s.Delivery(),
		Open:     func(env *engine.Env) (engine.Sink, error) { return &hexSink{env: env}, nil },
		NewEncoder: func(env *engine.Env) engine.Encoder {
			encode := newEncoder(env)
			return engine.EncoderFunc(func(v *event.View, item *engine.Item) error {
				record, err := encode(nil, v)
				item.Body = append(hex.AppendEncode(item.Body, record), '\n')
				return err
			})
		},
	}
}

func (s *hexSink) Send(_ context.Context, r *engine.Request) engine.Result {
	_, _ = s.env.Stdout.Write(r.Body)
	return engine.Delivered()
}

func (*hexSink) Close() error { return nil }

var schemaFiles = map[string]string{
	"user.avsc":  `{"type":"record","name":"User","namespace":"shop","fields":[{"name":"id","type":"long"},{"name":"tag","type":["null","string"]}]}`,
	"load.avsc":  "\ufeff" + `{"type":"record","name":"Load","fields":[{"name":"value","type":"double"}]}`,
	"visit.avsc": `{"type":"record","name":"Visit","namespace":"shop","fields":[{"name":"by","type":"User"},{"name":"at","type":"int"}]}`,
	"wrong.avsc": `{"type":"record","name":"Wrong","fields":[{"name":"a","type":"nope"}]}`,
	"shop/order.proto": `syntax = "proto3"; package shop; import "shop/money.proto";
		message Order { int64 id = 1; Money total = 2; }
		message Refund { map<string, int32> counts = 2; message Reason { string text = 1; } Reason why = 1; }`,
	"shop/money.proto": `syntax = "proto3"; package shop; message Money { int32 cents = 1; }`,
	"wrong.proto":      "syntax = \"proto3\";\nmessage A { nope a = 1; }",
}

type schemaRig struct {
	*pipetest.Rig
	t testing.TB
}

func newSchemaRig(t testing.TB) schemaRig {
	r := pipetest.New(t, spec.Catalog{spec.DeclareSource[binarySource]("binary"), spec.DeclareSink[hexSink]("hex")})
	for name, text := range schemaFiles {
		path := filepath.Join(r.Dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return schemaRig{r, t}
}

// schemaPipeline joins a source and a sink, each given by its settings, with some steps.
func schemaPipeline(source, steps, sink string) string {
	if steps == "" {
		return "sources: {in: {type: binary, " + source + "}}\nsinks: {out: {inputs: [in], " + sink + "}}"
	}
	return "sources: {in: {type: binary, " + source + "}}\ntransforms: {edit: {type: map, inputs: [in], steps: [" + steps + "]}}\n" +
		"sinks: {out: {inputs: [edit], " + sink + "}}"
}

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

func hexRecords(records ...string) (events []event.Event) {
	for _, record := range records {
		events = append(events, event.Event{Body: unhex(record)})
	}
	return events
}

// inject returns a channel that is closed once the events are finished.
func (r schemaRig) inject(events ...event.Event) <-chan struct{} {
	done := make(chan struct{})
	go func() { _ = r.Inject(r.t.Context(), "in", &engine.Batch{Events: events, Done: func() { close(done) }}) }()
	return done
}

func (r schemaRig) await(done <-chan struct{}) {
	r.t.Helper()
	pipetest.Eventually(r.t, "the events to finish", func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
}

// expect checks all the output so far, and a part of each rejection's error.
func (r schemaRig) expect(lines []string, rejections ...string) {
	r.t.Helper()
	if diff := cmp.Diff(strings.Join(lines, "\n"), strings.Join(r.Stdout.Lines(), "\n")); diff != "" {
		r.t.Errorf("output (-want +got):\n%s", diff)
	}
	rejected := r.Rejected()
	if len(rejected) != len(rejections) {
		r.t.Fatalf("rejected %+v, want %q", rejected, rejections)
	}
	for i, want := range rejections {
		if !strings.Contains(rejected[i].Error, want) {
			r.t.Errorf("rejection %d is %q, want %q", i, rejected[i].Error, want)
		}
	}
}
