package supervisor

import (
	"fmt"
	"slices"
	"time"

	"github.com/dataflow/dataflow/engine"
)

// Status is the whole process at one moment, with no secrets in it.
type Status struct {
	Time  time.Time `json:"time"`
	Began time.Time `json:"began"`
	// NotReady says why the process cannot take events. It is empty if it can.
	NotReady  []string         `json:"not_ready,omitempty"`
	DryRun    bool             `json:"dry_run,omitempty"`
	Config    Config           `json:"config"`
	Pipelines []PipelineStatus `json:"pipelines"`
}

// PipelineStatus lists a pipeline's nodes, each after those that feed it. The
// sinks of its rejects files are there once they have been given something.
type PipelineStatus struct {
	Name  string       `json:"name"`
	Nodes []NodeStatus `json:"nodes"`
	// Rejections holds each node's last few, newest first.
	Rejections []engine.Record `json:"rejections,omitempty"`
}

// NodeStatus is one node. Its counts are those of engine.Stats.
type NodeStatus struct {
	Name   string      `json:"name"`
	Type   string      `json:"type"`
	Role   engine.Role `json:"role"`
	Inputs []string    `json:"inputs,omitempty"`
	// Ports lists the outputs that have a name, apart from the rejected port.
	Ports []string `json:"ports,omitempty"`
	// BuiltIn marks the sinks of the rejects files.
	BuiltIn bool `json:"built_in,omitempty"`

	In         uint64 `json:"in"`
	Out        uint64 `json:"out"`
	BytesIn    uint64 `json:"bytes_in"`
	BytesOut   uint64 `json:"bytes_out"`
	Filtered   uint64 `json:"filtered"`
	SampledOut uint64 `json:"sampled_out"`
	Rejected   uint64 `json:"rejected"`
	Dropped    uint64 `json:"dropped"`

	Queue *QueueStatus `json:"queue,omitempty"`
	// Holding means that the node keeps its sources waiting.
	Holding    bool      `json:"holding,omitempty"`
	Fault      string    `json:"fault,omitempty"`
	FaultSince time.Time `json:"fault_since,omitzero"`
}

// QueueStatus is a sink's queue.
type QueueStatus struct {
	Events     int             `json:"events"`
	Bytes      int             `json:"bytes"`
	MaxBytes   int             `json:"max_bytes"`
	WhenFull   engine.WhenFull `json:"when_full"`
	Oldest     time.Time       `json:"oldest,omitzero"`
	SpillBytes int64           `json:"spill_bytes,omitempty"`
}

// Status describes the process.
func (s *Supervisor) Status() Status {
	status := Status{Time: time.Now(), Began: s.began, DryRun: s.host.DryRun, Pipelines: []PipelineStatus{}}
	s.mu.Lock()
	status.Config = s.config
	s.mu.Unlock()
	if s.stopping.Err() != nil {
		status.NotReady = []string{ErrStopping.Error()}
	} else if status.Config.Hash == "" && !s.options.StayUp {
		status.NotReady = []string{"the process is starting"}
	}
	for _, r := range s.Pipelines() {
		pipeline := PipelineStatus{Name: r.Name()}
		for _, n := range r.Nodes() {
			node := s.describe(n)
			if node.BuiltIn && node.In == 0 {
				continue
			}
			if why := node.whyNotReady(); why != "" {
				status.NotReady = append(status.NotReady, fmt.Sprintf("%s/%s: %s", r.Name(), n.Name, why))
			}
			pipeline.Nodes = append(pipeline.Nodes, node)
			for _, record := range n.Rejections {
				record.Payload = s.Redact(record.Payload)
				pipeline.Rejections = append(pipeline.Rejections, record)
			}
		}
		slices.SortFunc(pipeline.Rejections, func(a, b engine.Record) int { return b.Time.Compare(a.Time) })
		status.Pipelines = append(status.Pipelines, pipeline)
	}
	return status
}

func (s *Supervisor) describe(n engine.NodeState) NodeStatus {
	node := NodeStatus{
		Name: n.Name, Type: n.Type, Role: n.Role, BuiltIn: n.Role == engine.SinkRole && len(n.Inputs) == 0,
		In: n.Stats.In.Get(), Out: n.Stats.Out.Get(), BytesIn: n.Stats.BytesIn.Get(), BytesOut: n.Stats.BytesOut.Get(),
		Filtered: n.Stats.Filtered.Get(), SampledOut: n.Stats.SampledOut.Get(),
		Rejected: n.Stats.Rejected.Get(), Dropped: n.Stats.Dropped.Get(), Holding: holding(n),
	}
	for _, input := range n.Inputs {
		node.Inputs = append(node.Inputs, input.String())
	}
	for _, port := range n.Ports {
		if port.Name != "" {
			node.Ports = append(node.Ports, port.Name)
		}
	}
	if q := n.Queue; q != nil {
		node.Queue = &QueueStatus{Events: q.Events, Bytes: q.Bytes, MaxBytes: q.MaxBytes, WhenFull: q.WhenFull, Oldest: q.Oldest, SpillBytes: q.SpillBytes}
	}
	if n.Fault != nil {
		node.Fault, node.FaultSince = s.Redact(n.Fault.Err.Error()), n.Fault.Since
	}
	return node
}

// holding reports whether a node keeps its sources waiting: a sink by a full
// queue, and any other by a fault.
func holding(n engine.NodeState) bool {
	if n.Queue != nil {
		return n.Queue.Blocking
	}
	return n.Fault != nil
}

// whyNotReady lets a sink that is merely slow, or down with room in its queue,
// pass: taking the process out of service would not help.
func (n *NodeStatus) whyNotReady() string {
	switch {
	case n.Fault != "" && (n.Holding || n.BuiltIn || n.Type == "file"):
		return n.Fault
	case n.Holding && n.Queue.WhenFull == engine.Spill:
		return "its spill is full"
	default:
		return ""
	}
}
