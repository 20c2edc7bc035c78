package engine

import (
	"errors"

	"github.com/dataflow/dataflow/engine/event"
)

// blockBytes is the most that one block of a queue holds, apart from a single
// larger event. A queue frees its memory a block at a time.
const blockBytes = 256 << 10

var errNodeRemoved = errors.New("a reload removed the node")

// worker is the scratch state with which one goroutine runs a program. It takes
// each event depth first through the graph, while its bytes are in the cache.
type worker struct {
	program *program
	arena   event.Arena
	view    *event.View
	steps   []*step // by stage id, made when first reached
	touched []*step
	product *product
	// remaining is about how many bytes of the batch are yet to be processed.
	remaining int
}

// step is a stage on one worker. It is the Output of the stage's processor.
type step struct {
	*stage
	worker    *worker
	processor Processor
	tally     tally
	touched   bool
	block     *event.Block // a sink's open block
	record    *event.View  // for events on the rejected port
}

func newWorker(p *program) *worker {
	w := &worker{program: p, steps: make([]*step, len(p.stages))}
	w.view = p.plan.Index.NewView(&w.arena)
	return w
}

func (w *worker) run(entry *stage, events []event.Event, rejections []Rejection) *product {
	w.product, w.remaining = &product{}, 0
	for i := range events {
		w.remaining += events[i].Stored()
	}
	first, removed := w.enter(entry)
	for i := range rejections {
		if entry.Role == SourceRole {
			first.tally.in++
		}
		first.reject(&rejections[i].Event, rejections[i].Err, first.Mask.With(entry.Mask...))
		w.arena.Reset()
	}
	for i := 0; i < len(events) && w.product.err == nil; i++ {
		if e := &events[i]; removed {
			first.Reject(e, errNodeRemoved)
		} else {
			w.view.Load(e)
			first.receive(w.view, e)
			w.remaining -= e.Stored()
		}
		w.arena.Reset()
	}
	return w.finish()
}

// enter finds the step for a stage of this or an earlier program. If a reload
// has removed the node, the step can only reject.
func (w *worker) enter(entry *stage) (first *step, removed bool) {
	if current := w.program.byName[entry.Name]; current != nil && current.live == entry.live {
		return w.step(current), false
	}
	first = &step{stage: &stage{Node: entry.Node, live: entry.live, env: entry.env}, worker: w}
	w.touch(first)
	return first, true
}

func (w *worker) step(st *stage) *step {
	s := w.steps[st.id]
	if s == nil || !s.touched {
		s = w.wake(st)
	}
	return s
}

func (w *worker) wake(st *stage) *step {
	s := w.steps[st.id]
	if s == nil {
		s = &step{stage: st, worker: w}
		if st.NewProcessor != nil {
			s.processor = st.NewProcessor(st.env)
		}
		w.steps[st.id] = s
	}
	w.touch(s)
	return s
}

func (w *worker) touch(s *step) {
	s.touched, s.tally = true, tally{stats: s.live.stats}
	w.touched = append(w.touched, s)
}

func (w *worker) finish() *product {
	for _, s := range w.touched {
		s.seal()
		w.product.tallies = append(w.product.tallies, s.tally)
		s.touched = false
	}
	made := w.product
	w.touched, w.product = w.touched[:0], nil
	w.view.Load(&event.Event{})
	return made
}

// receive gives the step an event. original is that event as it arrived, since
// a decoder changes the view.
func (s *step) receive(v *event.View, original *event.Event) {
	s.tally.in++
	s.tally.bytesIn += v.Size()
	if s.processor == nil {
		s.store(&v.Event)
	} else if err := s.processor.Process(v, s); err != nil {
		s.end(original, err)
	}
}

func (s *step) end(e *event.Event, err error) {
	switch {
	case errors.Is(err, ErrFiltered):
		s.tally.filtered++
	case errors.Is(err, ErrSampledOut):
		s.tally.sampledOut++
	case isUnavailable(err):
		s.worker.product.stalled, s.worker.product.err = s.stage, err
	default:
		s.Reject(e, err)
	}
}

func isUnavailable(err error) bool {
	_, ok := errors.AsType[*UnavailableError](err)
	return ok
}

func (s *step) Emit(port int, v *event.View) {
	if taps := s.live.taps.Load(); taps != nil {
		s.showPort(*taps, port, &v.Event)
	}
	if len(s.targets[port]) == 0 {
		s.tally.filtered++
		return
	}
	s.tally.out++
	s.tally.bytesOut += v.Size()
	for _, target := range s.targets[port] {
		s.worker.step(target).receive(v, &v.Event)
	}
}

// store copies an event into the sink's open block.
func (s *step) store(e *event.Event) {
	if taps := s.live.taps.Load(); taps != nil {
		show(*taps, "", s.Mask, e)
	}
	if size := e.Stored(); s.block == nil || s.block.Room() < size {
		s.seal()
		s.block = event.NewBlock(max(size, min(s.worker.remaining, blockBytes)))
	}
	s.block.Add(e)
}

func (s *step) seal() {
	if s.block != nil {
		s.worker.product.parcels = append(s.worker.product.parcels, parcel{s.stage, s.block.Compact()})
		s.block = nil
	}
}
