package engine

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// liveNode is the part of a node that outlasts reloads.
type liveNode struct {
	stats  *Stats
	health *Health
	recent recentRejections
	taps   atomic.Pointer[[]*Tap]
	// nanosPerEvent is what the program last cost for a batch that began here.
	nanosPerEvent atomic.Int64

	source *sourceRun // guarded by Pipeline.mu
	sink   *sinkRunner
}

// stage is a node of one plan, linked to its neighbours and its live part.
type stage struct {
	*Node
	live *liveNode
	env  *Env
	id   int
	// targets holds the readers of each port, and rejected those of RejectedPort.
	targets  [][]*stage
	rejected []*stage
}

// program is a plan, linked. It never changes: a reload makes another.
type program struct {
	plan              *Plan
	stages            []*stage
	byName            map[string]*stage
	sinks             []*stage
	rejects, unmasked *stage
	// replaced is closed once another program has taken over.
	replaced chan struct{}
	workers  sync.Pool
}

// link builds a program. bind gives each stage its live part and its Env.
func link(plan *Plan, bind func(*stage)) *program {
	p := &program{plan: plan, byName: map[string]*stage{}, replaced: make(chan struct{})}
	for id, n := range slices.Concat(plan.Nodes, []*Node{plan.Rejects, plan.Unmasked}) {
		st := &stage{Node: n, id: id, targets: make([][]*stage, len(n.Ports))}
		bind(st)
		p.stages, p.byName[n.Name] = append(p.stages, st), st
		if n.Role == SinkRole {
			p.sinks = append(p.sinks, st)
		}
		for _, input := range n.Inputs {
			p.byName[input.Node].feed(input.Port, st)
		}
	}
	p.rejects, p.unmasked = p.byName[plan.Rejects.Name], p.byName[plan.Unmasked.Name]
	p.workers.New = func() any { return newWorker(p) }
	return p
}

func (st *stage) feed(port string, reader *stage) {
	if port == RejectedPort {
		st.rejected = append(st.rejected, reader)
		return
	}
	for i, p := range st.Ports {
		if p.Name == port || p.Subset && st.Ports[0].Name == port {
			st.targets[i] = append(st.targets[i], reader)
		}
	}
}

// product is what a program made of one batch, not yet admitted to the queues.
type product struct {
	parcels []parcel
	tallies []tally
	// stalled is the stage whose server was down, if one was.
	stalled *stage
	err     error
}

// parcel is events on their way to one sink.
type parcel struct {
	sink  *stage
	block *event.Block
}

func (p *product) discard() {
	for _, parcel := range p.parcels {
		parcel.block.Release()
	}
}

// busyWorkers counts the workers that are running in the whole process.
var busyWorkers atomic.Int32

// minShard is the least work that is worth waking another core for.
const minShard = 400 * time.Microsecond

// shardsPerCore lets a core that starts late, or is interrupted, leave work to the others.
const shardsPerCore = 8

// run passes a batch through the program, starting at entry. A costly batch is
// cut into shards for the idle cores, and their products are joined in order.
func (p *program) run(entry *stage, batch *Batch) *product {
	cost := time.Duration(entry.live.nanosPerEvent.Load()) * time.Duration(len(batch.Events))
	count := max(min(int(cost/minShard), len(batch.Events)), 1)
	cores := max(min(runtime.GOMAXPROCS(0)-int(busyWorkers.Load()), count), 1)
	busyWorkers.Add(int32(cores))
	defer busyWorkers.Add(int32(-cores))
	if count = min(count, shardsPerCore*cores); cores == 1 {
		count = 1
	}

	shards := make([]*product, count)
	shard := func(i int) []event.Event {
		return batch.Events[i*len(batch.Events)/count : (i+1)*len(batch.Events)/count]
	}
	var taken atomic.Int32
	takeShards := func() {
		for i := int(taken.Add(1)); i < count; i = int(taken.Add(1)) {
			shards[i] = p.runShard(entry, shard(i), nil)
		}
	}
	var others sync.WaitGroup
	for range cores - 1 {
		others.Go(takeShards)
	}
	start := time.Now()
	whole := p.runShard(entry, shard(0), batch.Rejected)
	if n := len(shard(0)); n > 0 {
		entry.live.nanosPerEvent.Store(int64(time.Since(start)) / int64(n))
	}
	takeShards()
	others.Wait()

	for _, part := range shards[1:] {
		whole.parcels = append(whole.parcels, part.parcels...)
		whole.tallies = append(whole.tallies, part.tallies...)
		if part.err != nil {
			whole.stalled, whole.err = part.stalled, part.err
		}
	}
	return whole
}

func (p *program) runShard(entry *stage, events []event.Event, rejections []Rejection) *product {
	w := p.workers.Get().(*worker)
	defer p.workers.Put(w)
	return w.run(entry, events, rejections)
}
