package connect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dataflow/dataflow/engine"
)

const (
	// faultPatience keeps one failed request, which the next makes good, out of the status.
	faultPatience = 3 * time.Second
	// stallPatience is how long a sink that reports no fault may finish nothing,
	// beyond the time for which it waits to fill a batch.
	stallPatience = 30 * time.Second
)

// watch judges a running pipeline by its faults and counters over time.
type watch struct {
	sinks map[string]progress
}

// progress is a sink's count of finished events at two moments.
type progress struct {
	atStart, latest uint64
	// moved is when it last finished an event, or had none to send.
	moved time.Time
}

// restart makes the watch forget what the pipeline has done so far.
func (w *watch) restart() { w.sinks = nil }

// check says why the pipeline is not doing its work, or returns nil.
func (w *watch) check(nodes []engine.NodeState, now time.Time) error {
	if w.sinks == nil {
		w.sinks = map[string]progress{}
	}
	var fault, stall error
	var delivered, rejected uint64
	var last engine.Record
	for _, n := range nodes {
		if n.Fault != nil && now.Sub(n.Fault.Since) >= faultPatience && fault == nil {
			fault = fmt.Errorf("%s has been held since %s, and tries again by itself: %w", n.Name, stamp(n.Fault.Since), n.Fault.Err)
		}
		if newest := len(n.Rejections) - 1; newest >= 0 && n.Rejections[newest].Time.After(last.Time) {
			last = n.Rejections[newest]
		}
		if n.Queue == nil {
			continue
		}
		out := n.Stats.Out.Get()
		p, known := w.sinks[n.Name]
		if !known {
			p.atStart = out
		}
		if finished := out + n.Stats.Rejected.Get(); !known || finished != p.latest || n.Queue.Events == 0 {
			p.latest, p.moved = finished, now
		} else if now.Sub(p.moved) >= stallPatience+n.Sink.Delivery.Linger {
			stall = fmt.Errorf("%s has had events waiting since %s, and none has been accepted or acknowledged", n.Name, stamp(p.moved))
		}
		w.sinks[n.Name] = p
		if isRejectsFile := len(n.Inputs) == 0; isRejectsFile {
			rejected += out - p.atStart
		} else {
			delivered += out - p.atStart + uint64(n.Queue.Events)
		}
	}
	if fault == nil && stall == nil && rejected > 0 && delivered == 0 {
		return errors.New("every record so far has been rejected (see `dataflow rejected`): " + last.Error)
	}
	return cmp.Or(fault, stall)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// clip cuts a text to at most limit bytes, at a character's edge.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
