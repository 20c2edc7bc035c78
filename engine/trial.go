package engine

import (
	"errors"
	"fmt"

	"github.com/dataflow/dataflow/engine/event"
)

// Trial runs a plan on the caller's goroutine, with no source or sink opened. It
// uses the worker and the encoders that a real run does, so with Host.Clock and
// Host.Seed set it shows, the same every time, what a run would do.
type Trial struct {
	// Sent is called for each event that a sink has encoded, and would now send.
	// The view has the sink's own index. Neither it nor the item outlasts the call.
	Sent func(sink string, v *event.View, item *Item)

	pipeline *Pipeline
	worker   *worker
	encoders map[*stage]Encoder
	arena    event.Arena
}

// NewTrial links a plan.
func NewTrial(host *Host, plan *Plan) *Trial {
	p := NewPipeline(host, plan.Name)
	prog := link(plan, func(st *stage) { p.bind(st, nil) })
	p.program.Store(prog)
	t := &Trial{pipeline: p, worker: newWorker(prog), encoders: map[*stage]Encoder{}}
	for _, st := range prog.sinks {
		if st != prog.rejects && st != prog.unmasked {
			t.encoders[st] = st.Sink.NewEncoder(st.env)
		}
	}
	return t
}

// Env is what a node of the plan is given.
func (t *Trial) Env(node string) *Env { return t.worker.program.byName[node].env }

// Attach starts a tap that lasts as long as the trial.
func (t *Trial) Attach(tap *Tap) error {
	_, err := t.pipeline.Attach(tap)
	return err
}

// Feed gives events to a node of the plan, or records to a source, and returns
// once all that follows from them has happened. It fails if a node needs a server.
func (t *Trial) Feed(node string, events ...event.Event) error {
	return t.run(t.worker.program.byName[node], events, nil)
}

// Emit is Feed for an event that is to leave a source by a port, as if it had
// been decoded.
func (t *Trial) Emit(source string, port int, e event.Event) error {
	s := t.worker.step(t.worker.program.byName[source])
	defer func(decoder Processor) { s.processor = decoder }(s.processor)
	s.processor = ProcessorFunc(func(v *event.View, out Output) error {
		out.Emit(port, v)
		return nil
	})
	return t.Feed(source, e)
}

func (t *Trial) run(entry *stage, events []event.Event, rejections []Rejection) error {
	made := t.worker.run(entry, events, rejections)
	defer made.discard()
	if made.err != nil {
		return fmt.Errorf("%s needs a server: %w", made.stalled.Name, made.err)
	}
	for _, parcel := range made.parcels {
		if encoder := t.encoders[parcel.sink]; encoder != nil {
			if err := t.encode(parcel, encoder); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Trial) encode(p parcel, encoder Encoder) error {
	view := p.sink.Sink.Index.NewView(&t.arena)
	var rejections []Rejection
	var item Item
	for i := range p.block.Events {
		item = Item{Body: item.Body[:0], Destination: item.Destination[:0]}
		t.arena.Reset()
		view.Load(&p.block.Events[i])
		switch err := encoder.Encode(view, &item); {
		case err == nil && t.Sent != nil:
			t.Sent(p.sink.Name, view, &item)
		case err == nil || errors.Is(err, ErrFiltered):
		case isUnavailable(err):
			return fmt.Errorf("%s needs a server: %w", p.sink.Name, err)
		default:
			rejections = append(rejections, Rejection{p.block.Events[i], err})
		}
	}
	if rejections == nil {
		return nil
	}
	return t.run(p.sink, nil, rejections)
}
