package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dataflow/dataflow/engine/spill"
)

const (
	// maxWritingBytes bounds the memory of events that wait for the disk.
	maxWritingBytes = 8 << 20
	maxSegmentBytes = 32 << 20
	// evacuationEvents is the size of the records that a stop writes.
	evacuationEvents = 256
)

// SpillDir is the folder of a sink's spill, in its pipeline's folder.
func SpillDir(pipelineDir, sink string) string { return filepath.Join(pipelineDir, "spill", sink) }

// overflow extends a queue onto disk. Once anything is there, all newer events
// follow it, so the order holds. One goroutine does all its I/O.
type overflow struct {
	queue *queue
	env   *Env
	wake  chan struct{}
	stop  chan struct{}
	ended chan struct{}

	// The queue's lock guards the rest.
	writing      []*chunk
	writingBytes int
	evacuated    []ref
	diskBytes    int64
	unread       bool
	// stopping sends all new events to disk, and reads none back.
	stopping bool
	finished *spill.Position
}

// hasBacklog reports whether an earlier run left events in a sink's spill. It
// fails if this release cannot read them.
func hasBacklog(env *Env) (bool, error) {
	log, err := spill.Open(SpillDir(env.Dir, env.Node), 0)
	return err == nil && log.Unread(), err
}

// warnOfStrandedSpills reports spills whose sink is no longer in the pipeline.
func (p *Pipeline) warnOfStrandedSpills(prog *program) {
	dir := filepath.Join(p.host.DataDir, p.name)
	files, _ := filepath.Glob(filepath.Join(SpillDir(dir, "*"), "*.spill"))
	for i, file := range files {
		files[i] = filepath.Dir(file)
	}
	for _, folder := range slices.Compact(files) {
		if st := prog.byName[filepath.Base(folder)]; st == nil || st.Role != SinkRole {
			p.host.Log.Error("a spill holds events for a sink that the pipeline does not have: stop, and rename the folder after the sink that should send them",
				"pipeline", p.name, "folder", folder)
		}
	}
}

func newOverflow(q *queue, env *Env, backlog bool) *overflow {
	return &overflow{
		queue: q, env: env, unread: backlog,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), ended: make(chan struct{}),
	}
}

// The caller holds the queue's lock for the methods from here to onDisk.

// inUse reports whether new events must queue behind those on disk.
func (o *overflow) inUse() bool { return o != nil && (o.unread || len(o.writing) > 0 || o.stopping) }

// atCap does not hold while stopping, when the sources hand in their last events.
func (o *overflow) atCap() bool {
	return !o.stopping && o.diskBytes+int64(o.writingBytes) >= o.queue.spillBytes
}

func (o *overflow) busy() bool {
	return o != nil && (len(o.writing) > 0 || o.unread && !o.stopping)
}

func (o *overflow) add(c *chunk) {
	o.writing, o.writingBytes = append(o.writing, c), o.writingBytes+c.bytes
	signal(o.wake)
}

func (q *queue) onDisk() *overflow {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.overflow
}

// evacuate hands the overflow events that a stopping sink will not deliver.
func (q *queue) evacuate(refs []ref) {
	if len(refs) > 0 {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.overflow.evacuated = append(q.overflow.evacuated, refs...)
		signal(q.overflow.wake)
	}
}

// spillTurn lets a sink wait for a removed one of the same name to let go of the folder.
type spillTurn chan struct{}

func (spillTurn) Close() error { return nil }

func (o *overflow) run(segmentBytes int64) {
	defer close(o.ended)
	dir := SpillDir(o.env.Dir, o.env.Node)
	turn, release, _ := Share(o.env.Host, "spill "+dir, func() (spillTurn, error) { return make(spillTurn, 1), nil })
	defer release() //nolint:errcheck // spillTurn.Close cannot fail
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-o.stop:
		return
	}

	disk := spillWorker{overflow: o}
	disk.tracker = NewTracker(disk.noteFinished)
	for failures, last := 0, false; ; {
		var retry <-chan time.Time
		if err := disk.work(dir, segmentBytes); err != nil {
			failures++
			retry = time.After(Backoff(failures))
			o.env.Health.Trouble(fmt.Errorf("cannot use the spill: %w", err))
		} else if failures > 0 {
			failures = 0
			o.env.Health.Recover()
		}
		if last {
			break
		}
		wake := o.wake
		if retry != nil {
			wake = nil
		}
		select {
		case <-wake:
		case <-retry:
		case <-o.stop:
			last = true
		}
	}
	if disk.log != nil {
		disk.log.Close()
	}
}

// close lets the overflow write what it has been given, and waits for it.
func (o *overflow) close() {
	close(o.stop)
	<-o.ended
}
