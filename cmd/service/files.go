package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/dataflow/dataflow/cmd/dryrun"
	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/cmd/supervisor"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
)

// RunFiles runs pipeline files, and folders of them.
func (s *Service) RunFiles(ctx context.Context, paths []string, watch bool) error {
	files := &loader.Watched{Paths: paths}
	load := s.forThisRun(files.Load)
	return s.Run(ctx, Job{Load: load, Run: func(ctx context.Context) error {
		err := s.Start(func() ([]*compiler.Pipeline, error) {
			pipelines, err := load()
			if watch && errors.Is(err, loader.ErrNoPipelines) {
				s.Log.Warn("waiting for files", "error", err)
				return nil, nil
			}
			if problems := loader.Diagnostics(pipelines); !problems.Failed() {
				s.warn(problems)
			}
			return pipelines, err
		})
		if err == nil && watch {
			files.Watch(ctx, func(load func() ([]*compiler.Pipeline, error)) { s.Reload("--watch", s.forThisRun(load)) })
		}
		return err
	}})
}

// forThisRun swaps the sinks for printers, if this is a dry run.
func (s *Service) forThisRun(load supervisor.Load) supervisor.Load {
	if !s.options.DryRun {
		return load
	}
	return func() ([]*compiler.Pipeline, error) {
		pipelines, err := load()
		if !loader.Diagnostics(pipelines).Failed() {
			for _, p := range pipelines {
				dryrun.Disarm(p)
			}
		}
		return pipelines, err
	}
}

func (s *Service) warn(warnings dsl.Diagnostics) {
	for _, w := range warnings {
		if s.options.JSONLogs {
			s.Log.Warn(w.Message, "file", w.File, "line", w.Line, "column", w.Column)
		} else {
			fmt.Fprint(s.stderr, w)
		}
	}
}
