package tester

import (
	"slices"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const maxRepeat = 10_000_000

// input is one item of a node's input list.
type input struct {
	Content
	Advance time.Duration `yaml:"$advance"`
	Repeat  int           `yaml:"$repeat" min:"1"`
	Every   time.Duration `yaml:"$every"`

	node  string
	event *event.Event // nil if the item only moves the clock
	// decoded says that the event passes a source's decoder by, and leaves by port.
	decoded bool
	port    int
}

// SetDefaults implements dsl.Defaulter.
func (in *input) SetDefaults() { in.Repeat = 1 }

func readInput(doc *dsl.Document, n *dsl.Node, to *compiler.Node, port int) *input {
	in := &input{node: to.Name, port: port}
	decodeItem(doc, n, "an input", in, &in.Content)
	if in.Repeat > maxRepeat {
		doc.Errorf(doc.NodeOf(&in.Repeat), "`$repeat` can be at most %d", maxRepeat)
	}
	switch binary := in.binary(doc); {
	case binary != nil:
		in.event = &event.Event{Body: binary}
	case in.Event.Node != nil && in.Event.Kind == dsl.Map && cannotReadJSON(to):
		in.event, in.decoded = &event.Event{Kind: event.JSON, Body: in.Event.AppendJSON(nil)}, true
	case in.Event.Node != nil:
		in.event = bodyFor(to, in.Event.Node)
	case len(n.Entries) > 1 || n.Get("$advance") == nil:
		doc.Errorf(n, "the input has no body").Hint("give it `$event`, `$hex` or `$base64`")
	}
	if in.event != nil && in.Meta != nil {
		if err := setMeta(in.event, in.Meta.AppendJSON(nil)); err != nil {
			doc.Errorf(in.Meta, "%v", err)
		}
	}
	return in
}

func cannotReadJSON(n *compiler.Node) bool {
	return n.Role == engine.SourceRole && (n.Type == "syslog" || !slices.Contains([]string{"", "json", "text", "bytes"}, n.Format))
}

// bodyFor makes a record for a source to decode, or an event for any other node.
func bodyFor(to *compiler.Node, n *dsl.Node) *event.Event {
	if n.Kind == dsl.Null {
		return &event.Event{}
	}
	e := &event.Event{Body: n.AppendJSON(nil)}
	if e.Body[0] == '"' {
		e.Body = []byte(n.Text)
	}
	switch kind := to.Input.Body.Kind; {
	case to.Role == engine.SourceRole || kind == types.BytesKind:
	case kind == types.TextKind || event.Validate(e.Body) != nil:
		e.Kind = event.Text
	default:
		e.Kind, e.Body = event.JSON, event.TrimJSON(e.Body)
	}
	return e
}

// setMeta puts what sources give where they put it, and the rest where a map would.
func setMeta(e *event.Event, meta []byte) error {
	take := func(name string, want event.Type) event.Value {
		value := event.ValueOf(event.Lookup(meta, name), nil)
		if want == event.Time {
			value = value.AsTime()
		}
		if value.Type != want {
			return event.Value{}
		}
		meta = event.AppendRemove(nil, meta, []string{name})
		return value
	}
	origin := &event.Origin{
		Topic: string(take("topic", event.String).Bytes()),
		Path:  string(take("path", event.String).Bytes()), Peer: string(take("peer", event.String).Bytes()),
	}
	var offset int64
	if origin.Topic != "" {
		origin.Partition, offset = int32(take("partition", event.Int).Int()), take("offset", event.Int).Int()
	} else if origin.Path != "" {
		offset = take("line", event.Int).Int()
	}
	timestamp, headers := take("timestamp", event.Time), take("headers", event.Object)
	if err := e.RestoreMeta(meta); err != nil {
		return err
	}
	e.Origin, e.Offset, e.Timestamp = origin, offset, timestamp.Int()
	if !e.HasTime && !timestamp.IsNil() {
		e.SetTime(timestamp.Int())
	}
	for header := range event.Members(headers.Bytes()) {
		e.Headers = append(e.Headers, event.Header{Name: header.Name(), Value: event.ValueOf(header.Value, nil).Text(nil)})
	}
	return nil
}

func (in *input) feed(trial *engine.Trial) error {
	if in.decoded {
		return trial.Emit(in.node, in.port, *in.event)
	}
	return trial.Feed(in.node, *in.event)
}
