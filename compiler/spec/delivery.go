package spec

import (
	"time"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
)

// Buffering holds the settings that every sink takes.
type Buffering struct {
	// Batch sets how many events go into one request or write.
	Batch Batch `yaml:"batch"`
	// Queue holds events from the moment they reach the sink until they are delivered.
	Queue Queue `yaml:"queue"`
}

// Batch sets how many events go into one request.
type Batch struct {
	// MaxEvents is the most events in a batch.
	MaxEvents int `yaml:"max_events" min:"1"`
	// MaxBytes is the most bytes in a batch, before compression. A larger event goes alone.
	MaxBytes dsl.Size `yaml:"max_bytes" min:"1"`
	// Linger is the longest that a batch waits to fill while its source has more to
	// give. When the source falls quiet, the batch leaves at once.
	Linger time.Duration `yaml:"linger"`
}

// Queue holds a sink's pending events.
type Queue struct {
	// MaxBytes is the memory that pending events may take.
	MaxBytes dsl.Size `yaml:"max_bytes" min:"1"`
	// WhenFull says what happens to more: `block` holds the sources back, `spill`
	// writes them to the data folder, and `drop` discards and counts them.
	WhenFull engine.WhenFull `yaml:"when_full" enum:"block,spill,drop"`
	// SpillMaxBytes caps the spill on disk. At the cap, the sources are held back.
	SpillMaxBytes dsl.Size `yaml:"spill_max_bytes" min:"1"`
}

// SetDefaults gives the defaults that a sink's own SetDefaults may change.
func (b *Buffering) SetDefaults() {
	b.Batch = Batch{MaxEvents: 10_000, MaxBytes: 1_000_000, Linger: 10 * time.Millisecond}
	b.Queue = Queue{MaxBytes: 16 << 20, WhenFull: engine.Block, SpillMaxBytes: 1 << 30}
}

// checkQueue passes over a when_full that is a variable, and so may be spill elsewhere.
func (b *Buffering) checkQueue(c *Context) {
	n, limit := c.Doc.NodeOf(&b.Queue.WhenFull), c.Doc.KeyOf(&b.Queue.SpillMaxBytes)
	if limit != nil && b.Queue.WhenFull != engine.Spill && (n == nil || n.Text == string(b.Queue.WhenFull)) {
		c.Doc.Warnf(limit, "`spill_max_bytes` has no effect without `when_full: spill`").Hint("add that, or remove this")
	}
}

// Delivery is for a sink that writes one batch at a time, in order.
func (b *Buffering) Delivery() engine.Delivery {
	return engine.Delivery{
		BatchEvents: b.Batch.MaxEvents, BatchBytes: int(b.Batch.MaxBytes), Linger: b.Batch.Linger,
		QueueBytes: int(b.Queue.MaxBytes), WhenFull: b.Queue.WhenFull, SpillBytes: int64(b.Queue.SpillMaxBytes),
		Concurrency: 1,
	}
}

// Network holds the settings that every sink with a server takes.
type Network struct {
	Buffering
	// Concurrency is the number of requests in flight. Only 1 keeps events in order.
	Concurrency int `yaml:"concurrency" min:"1"`
	// Timeout is how long one request may take.
	Timeout time.Duration `yaml:"timeout" min:"1ms"`
	// RateLimit holds the flow to a rate.
	RateLimit RateLimit `yaml:"rate_limit"`
	// Retry limits how long a destination may refuse events before they are
	// rejected. By default there is no limit.
	Retry Retry `yaml:"retry"`
}

// RateLimit is the most that a sink sends in a second.
type RateLimit struct {
	// Events is the most events a second.
	Events int `yaml:"events" min:"1"`
	// Bytes is the most bytes a second, before compression.
	Bytes dsl.Size `yaml:"bytes" min:"1"`
}

// Retry limits the attempts for each destination.
type Retry struct {
	// MaxAttempts is the most times that a batch is sent.
	MaxAttempts int `yaml:"max_attempts" min:"1"`
	// MaxAge is the longest that a failing batch is kept, from when it was queued.
	MaxAge time.Duration `yaml:"max_age" min:"1ms"`
}

// SetDefaults gives the defaults that a sink's own SetDefaults may change.
func (n *Network) SetDefaults() { n.Concurrency, n.Timeout = 4, time.Minute }

// Delivery is what the engine needs of the settings.
func (n *Network) Delivery() engine.Delivery {
	d := n.Buffering.Delivery()
	d.Concurrency, d.Timeout = n.Concurrency, n.Timeout
	d.EventsPerSecond, d.BytesPerSecond = n.RateLimit.Events, int(n.RateLimit.Bytes)
	d.MaxAttempts, d.MaxAge = n.Retry.MaxAttempts, n.Retry.MaxAge
	return d
}
