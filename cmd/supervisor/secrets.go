package supervisor

import (
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
)

// secretMemory is the least time for which a secret stays hidden once a reload
// has replaced it, since requests and faults may still quote it.
const secretMemory = time.Hour

// secrets joins the secrets of every pipeline.
type secrets struct {
	lastUsed map[string]time.Time
	set      atomic.Pointer[dsl.Secrets]
}

// learn is for one goroutine at a time.
func (s *secrets) learn(next []*compiler.Pipeline, running []Running) {
	now := time.Now()
	if s.lastUsed == nil {
		s.lastUsed = map[string]time.Time{}
	}
	use := func(p *compiler.Pipeline) {
		for value := range p.Doc.Secrets.All() {
			s.lastUsed[value] = now
		}
	}
	for _, p := range next {
		use(p)
	}
	for _, r := range running {
		use(r.Compiled)
	}
	set := new(dsl.Secrets)
	for value, used := range s.lastUsed {
		if now.Sub(used) > secretMemory {
			delete(s.lastUsed, value)
		} else {
			set.Add(value)
		}
	}
	s.set.Store(set)
}

// Redact takes every pipeline's secrets out of a text. It never waits.
func (s *Supervisor) Redact(text string) string {
	if set := s.secrets.set.Load(); set != nil {
		return set.Redact(text)
	}
	return text
}
