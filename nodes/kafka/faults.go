package kafka

import (
	"sync"

	"github.com/dataflow/dataflow/engine"
)

// passingFailures is how many failures in a row are no news: a new leader or a
// closed connection causes that many.
const passingFailures = 2

// faults makes one Health of a source's parts, which fail and recover on their
// own. It keeps to one part's fault, so that an outage is reported once.
type faults struct {
	health *engine.Health

	mu      sync.Mutex
	present map[any]error
	shown   any
}

// set records a part's fault, or with a nil error that it has none.
func (f *faults) set(part any, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.present[part] = err
	} else if f.present[part] == nil {
		return
	} else {
		delete(f.present, part)
	}
	if f.present[f.shown] == nil {
		for f.shown = range f.present {
			break
		}
	}
	if err := f.present[f.shown]; err != nil {
		f.health.Trouble(err)
	} else {
		f.health.Recover()
	}
}
