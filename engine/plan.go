// Package engine runs compiled pipelines. It owns everything that is the same
// for every node: queues, batching, retry, acknowledgement, reload and counters.
//
// Sources and sinks are long-lived. Between them runs one immutable program,
// on the goroutine of whichever source has a batch. What comes out of it is
// copied to the sinks' queues, which are bounded in bytes, and a batch is
// acknowledged when the last of its events has been finished.
package engine

import (
	"time"

	"github.com/dataflow/dataflow/engine/event"
)

// Plan is a compiled pipeline. Making one touches no network and starts nothing.
type Plan struct {
	Name string
	// Nodes lists every node after those that feed it.
	Nodes []*Node
	// Index holds the fields that decoders and transforms read and edit.
	Index *event.Index
	// Rejects takes rejections whose port is not wired, and Unmasked takes the
	// originals of those that had secrets masked. Both are sinks.
	Rejects, Unmasked *Node
	// Redact takes the pipeline's own secrets out of an error message.
	Redact func(string) string
}

// Role is a node's place in the graph.
type Role string

// The roles.
const (
	SourceRole    Role = "source"
	TransformRole Role = "transform"
	SinkRole      Role = "sink"
)

// RejectedPort is the name of the port that every node has.
const RejectedPort = "rejected"

// Node is one compiled node.
type Node struct {
	Name   string
	Type   string
	Role   Role
	Inputs []PortRef
	// Ports are the outputs, by the number that Output.Emit takes.
	Ports []Port
	// Mask lists the secrets in the events that the node receives.
	Mask event.Mask
	// Fingerprint is equal in two plans if a reload can keep the node's source,
	// sink or state.
	Fingerprint string
	// Written differs if any setting does, also one that only the program depends on.
	Written string

	// OpenSource takes what the source needs from the machine, such as a port, and
	// contacts no server. It is set for sources.
	OpenSource func(*Env) (Source, error)
	// NewProcessor is called for each worker. It is set for transforms, and for
	// sources, whose processor decodes their records.
	NewProcessor func(*Env) Processor
	// Sink is set for sinks.
	Sink *SinkPlan
}

// Port is an output of a node. The main port has an empty name.
type Port struct {
	Name string
	Mask event.Mask
	// Subset means that the port's events also leave by port 0.
	Subset bool
}

// PortRef names an output of a node.
type PortRef struct{ Node, Port string }

func (r PortRef) String() string {
	if r.Port == "" {
		return r.Node
	}
	return r.Node + "." + r.Port
}

// SinkPlan is a compiled sink. The encoder is part of the program and changes
// with every reload; what Open returns lasts as long as the fingerprint.
type SinkPlan struct {
	// Open contacts no server: a sink connects when it first sends.
	Open func(*Env) (Sink, error)
	// NewEncoder does no I/O, so that tests and dry runs can use it.
	NewEncoder func(*Env) Encoder
	// Index holds the fields that the encoder reads.
	Index    *event.Index
	Delivery Delivery
}

// WhenFull is what a sink's full queue does with more events.
type WhenFull string

// The choices of WhenFull.
const (
	Block WhenFull = "block"
	Spill WhenFull = "spill"
	Drop  WhenFull = "drop"
)

// Delivery is how the engine batches, queues and retries for a sink. A zero
// timeout, rate or retry limit means none.
type Delivery struct {
	BatchEvents int
	BatchBytes  int
	Linger      time.Duration

	QueueBytes int
	WhenFull   WhenFull
	SpillBytes int64

	// Concurrency is the number of requests in flight. Only 1 keeps the order.
	Concurrency     int
	Timeout         time.Duration
	EventsPerSecond int
	BytesPerSecond  int
	MaxAttempts     int
	MaxAge          time.Duration
}
