package importer

// Rejected returns the settings of the pipeline's file of rejected events.
func (p *Pipeline) Rejected() *Map { return p.root.Child("rejected") }
