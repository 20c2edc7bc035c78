package engine

import (
	"io"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"
)

// Host is what the pipelines of one process share.
type Host struct {
	Log *slog.Logger
	// DataDir holds a folder for each pipeline.
	DataDir string
	Stdin   io.Reader
	Stdout  io.Writer
	// DryRun tells sources to join no group and to save no position.
	DryRun bool
	// WriteMetrics writes the metrics of every pipeline in Prometheus' text format.
	// It is nil where a pipeline runs alone, as in a test.
	WriteMetrics func(io.Writer)
	// Clock and Seed replace the real clock and fresh randomness, for tests.
	Clock func() time.Time
	Seed  *uint64

	mu     sync.Mutex
	shared map[string]*sharedResource
}

// Now is the time by the host's clock.
func (h *Host) Now() time.Time {
	if h.Clock != nil {
		return h.Clock()
	}
	return time.Now()
}

// NewRand returns a generator for one goroutine.
func (h *Host) NewRand() *rand.Rand {
	if h.Seed != nil {
		return rand.New(rand.NewPCG(*h.Seed, 0))
	}
	return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
}

type sharedResource struct {
	value io.Closer
	users int
}

// Share returns the process's one resource with a key, such as a listener by
// its address, and opens it if nobody holds it. It is closed when the last user
// has called release. A reload opens the new node before it closes the old one,
// so the resource passes between them.
func Share[T io.Closer](h *Host, key string, open func() (T, error)) (value T, release func() error, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	resource := h.shared[key]
	if resource == nil {
		if value, err = open(); err != nil {
			return value, nil, err
		}
		if h.shared == nil {
			h.shared = map[string]*sharedResource{}
		}
		resource = &sharedResource{value: value}
		h.shared[key] = resource
	}
	resource.users++
	return resource.value.(T), sync.OnceValue(func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if resource.users--; resource.users > 0 {
			return nil
		}
		delete(h.shared, key)
		return resource.value.Close()
	}), nil
}

// Env is what the engine gives a node. It lasts as long as the node's fingerprint.
type Env struct {
	*Host
	Pipeline string
	Node     string
	// Dir is the pipeline's own folder under DataDir. It may not exist yet.
	Dir string
	// Log names the pipeline and the node.
	Log    *slog.Logger
	Health *Health
	Stats  *Stats

	keep  sync.Once
	state any
}

// Keep returns the node's state, which create makes the first time. All workers
// share it, and it survives a reload that does not change the node.
func Keep[T any](env *Env, create func() T) T {
	env.keep.Do(func() { env.state = create() })
	return env.state.(T)
}
