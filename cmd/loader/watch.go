package loader

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/engine"
)

const (
	pollInterval = 100 * time.Millisecond
	// quietPolls is how many polls in a row must agree before a change counts.
	quietPolls = 4
)

// Watched is the files and folders that a process runs. It remembers what it
// last loaded, together with the secrets and certificates that those name.
//
// It looks at the files by their paths and asks for no notifications, which
// follow neither a swapped symbolic link nor a network mount.
type Watched struct {
	Loader Loader
	Paths  []string

	mu     sync.Mutex
	named  []string // by the pipelines
	loaded snapshot
}

// snapshot describes files by their paths. A missing one is nil.
type snapshot map[string]os.FileInfo

func (s snapshot) add(paths []string) snapshot {
	for _, path := range paths {
		s[path], _ = os.Stat(path)
	}
	return s
}

func (s snapshot) equal(other snapshot) bool {
	return maps.EqualFunc(s, other, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
	})
}

func (w *Watched) pipelineFiles() snapshot {
	files, _ := Find(w.Paths, IsPipeline) // Load reports what is wrong
	return snapshot{}.add(slices.DeleteFunc(files, IsTest))
}

// Load is Loader.Load for the paths.
func (w *Watched) Load() ([]*compiler.Pipeline, error) {
	files := w.pipelineFiles()
	pipelines, err := w.Loader.Load(w.Paths)
	var named []string
	for _, p := range pipelines {
		named = append(named, p.Doc.Files...)
	}
	files.add(named)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.named, w.loaded = named, files
	return pipelines, err
}

// look describes the files, and reports whether they differ from those last loaded.
func (w *Watched) look() (now snapshot, changed bool) {
	w.mu.Lock()
	named, loaded := w.named, w.loaded
	w.mu.Unlock()
	now = w.pipelineFiles().add(named)
	return now, !now.equal(loaded)
}

// Watch calls reload whenever the files have changed and come to rest, until ctx
// ends. It follows a first Load, and reload must call the function that it is given.
func (w *Watched) Watch(ctx context.Context, reload func(load func() ([]*compiler.Pipeline, error))) {
	var before snapshot
	for quiet := 0; engine.Sleep(ctx, pollInterval); {
		now, changed := w.look()
		if quiet++; !changed || !now.equal(before) {
			quiet = 0
		}
		before = now
		if quiet >= quietPolls && !slices.ContainsFunc(slices.Collect(maps.Keys(now)), openForWriting) {
			quiet = 0
			reload(func() ([]*compiler.Pipeline, error) { return w.loadIfStill(now) })
		}
	}
}

// loadIfStill is Load, unless a writer came between the last look and the reading.
func (w *Watched) loadIfStill(seen snapshot) ([]*compiler.Pipeline, error) {
	pipelines, err := w.Load()
	if seen.equal(snapshot{}.add(slices.Collect(maps.Keys(seen)))) {
		return pipelines, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loaded = seen
	return nil, errors.New("the files changed while they were read, and will be read again")
}
