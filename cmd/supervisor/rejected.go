package supervisor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/rejects"
)

// Dir is a pipeline's data folder.
func (s *Supervisor) Dir(pipeline string) string { return filepath.Join(s.host.DataDir, pipeline) }

// Discard is rejects.Discard for a pipeline that runs here, or nowhere.
func (s *Supervisor) Discard(ctx context.Context, pipeline string, filter rejects.Filter) (rejects.Result, error) {
	return s.withLock(pipeline, func() (rejects.Result, error) { return rejects.Discard(ctx, s.host, s.Dir(pipeline), filter) })
}

// Replay is rejects.Replay for a running pipeline. When the supervisor stops it
// sends no more, and what drains in time still leaves the file.
func (s *Supervisor) Replay(ctx context.Context, pipeline string, filter rejects.Filter) (rejects.Result, error) {
	s.mu.Lock()
	m := s.running[pipeline]
	s.mu.Unlock()
	if m == nil {
		return rejects.Result{}, fmt.Errorf("there is no pipeline `%s`", pipeline)
	}
	m.feeders.Add(1)
	defer m.feeders.Add(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.alive, cancel)()
	return s.withLock(pipeline, func() (rejects.Result, error) {
		return rejects.Replay(ctx, s.host, s.Dir(pipeline), filter, untilStopping{m.Pipeline, s.stopping})
	})
}

// withLock keeps the folder ours even if the pipeline stops meanwhile.
func (s *Supervisor) withLock(pipeline string, edit func() (rejects.Result, error)) (rejects.Result, error) {
	if s.host.DryRun {
		return rejects.Result{}, errors.New("this is a dry run, which changes no rejected events")
	}
	unlock, err := Lock(s.host, pipeline)
	if err != nil {
		return rejects.Result{}, err
	}
	defer unlock() //nolint:errcheck // the system releases it with the process at the latest
	return edit()
}

type untilStopping struct {
	*engine.Pipeline
	stopping context.Context
}

func (u untilStopping) Inject(ctx context.Context, node string, batch *engine.Batch) error {
	if u.stopping.Err() != nil {
		return ErrStopping
	}
	return u.Pipeline.Inject(ctx, node, batch)
}
