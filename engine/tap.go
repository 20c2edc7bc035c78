package engine

import (
	"fmt"
	"slices"

	"github.com/dataflow/dataflow/engine/event"
)

// Tap watches the events on one port. A sink's main port shows what it receives.
type Tap struct {
	Port PortRef
	// Show is called on the workers, so it must be quick and never block. It may
	// keep the event only as a copy, and must apply the mask before anyone sees it.
	Show func(e *event.Event, mask event.Mask)
}

// Attach starts a tap, which lasts through reloads for as long as its node does.
func (p *Pipeline) Attach(tap *Tap) (detach func(), err error) {
	st := p.program.Load().byName[tap.Port.Node]
	if st == nil || st.Name == p.program.Load().unmasked.Name {
		return nil, fmt.Errorf("pipeline %s has no node %q", p.name, tap.Port.Node)
	}
	known := tap.Port.Port == RejectedPort || tap.Port.Port == "" ||
		slices.ContainsFunc(st.Ports, func(port Port) bool { return port.Name == tap.Port.Port })
	if !known {
		return nil, fmt.Errorf("node %s has no port %q", st.Name, tap.Port.Port)
	}
	p.changeTaps(st.live, func(taps []*Tap) []*Tap { return append(taps, tap) })
	return func() {
		p.changeTaps(st.live, func(taps []*Tap) []*Tap {
			return slices.DeleteFunc(taps, func(other *Tap) bool { return other == tap })
		})
	}, nil
}

func (p *Pipeline) changeTaps(live *liveNode, change func([]*Tap) []*Tap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var taps []*Tap
	if current := live.taps.Load(); current != nil {
		taps = slices.Clone(*current)
	}
	if taps = change(taps); len(taps) == 0 {
		live.taps.Store(nil)
	} else {
		live.taps.Store(&taps)
	}
}

// showPort shows an event to the taps on its port, and to those on the node as
// a whole.
func (s *step) showPort(taps []*Tap, port int, e *event.Event) {
	p := s.Ports[port]
	show(taps, "", p.Mask, e)
	if p.Name != "" {
		show(taps, p.Name, p.Mask, e)
	}
}

func show(taps []*Tap, port string, mask event.Mask, e *event.Event) {
	for _, tap := range taps {
		if tap.Port.Port == port {
			tap.Show(e, mask)
		}
	}
}
