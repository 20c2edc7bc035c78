package engine

// Idle reports whether the sinks have nothing left to send, in memory or on disk.
// One that may drop its events, and is failing, is not waited for.
func (p *Pipeline) Idle() bool {
	// In the graph's order, since a sink's rejections feed later ones.
	for _, st := range p.program.Load().sinks {
		mayGiveUp := st.Sink.Delivery.WhenFull == Drop && st.live.health.Fault() != nil
		if !mayGiveUp && !st.live.sink.queue.empty() {
			return false
		}
	}
	return true
}
