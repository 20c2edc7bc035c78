// Package rejects keeps rejected events on disk, and lists, replays and discards them.
package rejects

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/engine/linefile"
)

// The files in a pipeline's folder. Each line is an engine.Record.
const (
	File         = "rejected.ndjson"
	UnmaskedFile = "rejected.unmasked.ndjson"
)

// Node returns the sink that appends to one of the files. Its name is the
// file's, which no node in a pipeline file can have.
func Node(file string, maxBytes int64, whenFull engine.WhenFull) *engine.Node {
	return &engine.Node{
		Name: file, Type: "rejects", Role: engine.SinkRole, Fingerprint: fmt.Sprint(maxBytes, whenFull),
		Sink: &engine.SinkPlan{
			Index: event.NewIndex(),
			Delivery: engine.Delivery{
				BatchEvents: 10_000, BatchBytes: int(min(maxBytes, 1<<20)),
				QueueBytes: 4 << 20, WhenFull: engine.Block, Concurrency: 1,
			},
			NewEncoder: func(*engine.Env) engine.Encoder { return engine.EncoderFunc(encode) },
			Open: func(env *engine.Env) (engine.Sink, error) {
				store, release, err := Open(env.Host, filepath.Join(env.Dir, file))
				return &sink{store, release, maxBytes, whenFull}, err
			},
		},
	}
}

func encode(v *event.View, item *engine.Item) error {
	item.Body = append(v.AppendJSONLine(item.Body), '\n')
	return nil
}

type sink struct {
	store    *Store
	release  func() error
	maxBytes int64
	whenFull engine.WhenFull
}

func (s *sink) Send(_ context.Context, r *engine.Request) engine.Result {
	err := s.store.append(r.Body, s.maxBytes)
	switch {
	case err == nil:
		return engine.Delivered()
	case s.whenFull == engine.Drop:
		return engine.Dropped()
	default:
		return engine.Hold(err)
	}
}

func (s *sink) Close() error { return s.release() }

// Store is one file of records. It is created when the first is written.
type Store struct {
	path string
	// editing is held throughout a replay or discard.
	editing sync.Mutex
	// allowance is how far a replay lets the file pass its cap.
	allowance atomic.Int64

	mu   sync.Mutex
	file *linefile.File
}

// Open returns the process's one Store for a path.
func Open(host *engine.Host, path string) (store *Store, release func() error, err error) {
	return engine.Share(host, "rejects "+path, func() (*Store, error) {
		s := &Store{path: path}
		_ = os.Remove(path + draftSuffix) // there is one only after a crash
		if _, err := os.Stat(path); err != nil {
			return s, nil //nolint:nilerr // the first write reports what is wrong
		}
		return s, s.open()
	})
}

func (s *Store) open() (err error) {
	if s.file != nil {
		_ = s.file.Close() // everything written has been synced
	}
	s.file, err = linefile.Open(s.path, json.Valid)
	return err
}

func (s *Store) append(lines []byte, maxBytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	fits := func() bool {
		return s.file.Size() == 0 || s.file.Size()+int64(len(lines)) <= maxBytes+s.allowance.Load()
	}
	// An operator may have moved or emptied the file to make room.
	if s.file == nil || s.file.Moved() || !fits() {
		if err := s.open(); err != nil {
			return err
		}
	}
	if !fits() {
		return fmt.Errorf("%s has reached its cap of %d bytes: replay or discard its events with `dataflow rejected`, or raise rejected.max_bytes", s.path, maxBytes)
	}
	return s.file.Append(lines)
}

// Close closes the file.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
