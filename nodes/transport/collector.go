package transport

import (
	"context"
	"fmt"
	"time"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	maxBatchEvents = 1024
	maxBatchBytes  = 1 << 20
	// excerptBytes is what is kept of a record that is too long to take.
	excerptBytes = 4 << 10
)

// Collector gathers the records of a sender that cannot repeat itself into
// batches. It is for one goroutine, and borrows the records until they are sent.
type Collector struct {
	// Arena is for records that an Unpacker makes. Adding a record may reset it.
	Arena event.Arena

	relay *Relay
	batch engine.Batch
	bytes int
	// lingering says that the sinks have been told to expect more.
	lingering bool
}

// Limit is the size of the largest record.
func (c *Collector) Limit() dsl.Size { return c.relay.shift().MaxEventBytes }

// Add takes a record, unless it is blank.
func (c *Collector) Add(record []byte, from *event.Origin) {
	switch {
	case len(record) > int(c.Limit()):
		c.rejectTooLong(record, from)
	case len(event.TrimJSON(record)) > 0:
		c.batch.Events = append(c.batch.Events, event.Event{Body: record, Origin: from})
		c.grew(len(record))
	}
}

// Reject rejects a record.
func (c *Collector) Reject(record []byte, from *event.Origin, err error) {
	c.batch.Rejected = append(c.batch.Rejected, engine.Rejection{Event: event.Event{Body: record, Origin: from}, Err: err})
	c.grew(len(record))
}

func (c *Collector) rejectTooLong(start []byte, from *event.Origin) {
	err := fmt.Errorf("the record is longer than the limit of %s (max_event_bytes), and %w", c.Limit(), engine.ErrTruncated)
	c.Reject(start[:min(len(start), excerptBytes)], from, err)
}

// Count adds to one of the source's counters.
func (c *Collector) Count(name, reason string) { c.relay.count(name, reason, 1) }

// Lose counts a record that never arrived whole.
func (c *Collector) Lose(reason string) { c.relay.lose(reason, 1) }

func (c *Collector) grew(bytes int) {
	if c.bytes += bytes; c.bytes >= maxBatchBytes || c.len() >= maxBatchEvents {
		c.flush(true)
	}
}

func (c *Collector) len() int { return len(c.batch.Events) + len(c.batch.Rejected) }

func (c *Collector) flush(more bool) {
	if c.len() == 0 && (more || !c.lingering) {
		return
	}
	c.batch.More, c.lingering = more, more
	if err := c.relay.Send(context.Background(), &c.batch); err != nil && c.len() > 0 {
		c.relay.lose("drain_timeout", c.len())
	}
	clear(c.batch.Events)
	c.batch, c.bytes = engine.Batch{Events: c.batch.Events[:0]}, 0
	c.Arena.Reset()
}

// count adds to a counter, and logs the first time and then each time that it has doubled.
func (r *Relay) count(name, reason string, n int, details ...any) {
	env := r.shift().env
	counter := env.Stats.Counter(name, "reason", reason)
	before := counter.Get()
	counter.Add(n)
	if after := before + uint64(n); before^after > before {
		env.Log.Warn("trouble on "+r.address.String(), append([]any{"reason", reason, name, after}, details...)...)
	}
}

// lose counts records as read and dropped, so that the counters still add up.
func (r *Relay) lose(reason string, n int, details ...any) {
	stats := r.shift().env.Stats
	stats.In.Add(n)
	stats.Dropped.Add(n)
	r.count("listener_lost_total", reason, n, details...)
}

const (
	lastReadWait  = 20 * time.Millisecond
	lastReadsWait = 200 * time.Millisecond
)

// lastReads decides when a socket that is being drained has given all that it
// held. Reading what is already there takes next to no time, so the time spent
// in reads measures waiting for more. A busy sender would never fall silent.
type lastReads struct {
	waited time.Duration
	bytes  int
}

// next makes one read, whose deadline it sets. It reports false instead once
// the reads have waited long enough, or given more than limit.
func (l *lastReads) next(limit int, setDeadline func(time.Time) error, read func() (bytes int)) bool {
	start := time.Now()
	if l.waited >= lastReadsWait || l.bytes > limit || setDeadline(start.Add(lastReadWait)) != nil {
		return false
	}
	l.bytes += read()
	// The cap keeps one stall of the whole machine from counting as silence.
	l.waited += min(time.Since(start), lastReadWait)
	return true
}
