package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dataflow/dataflow/cmd/admin"
	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/rejects"
)

// stopped is the rejected events of pipelines that no process runs.
type stopped struct {
	admin.Folders
	service *Service
	paths   []string
}

// Rejected gives the rejected events in the data folder: those of the pipelines in
// some files or, with no files and no way to replay them, those of all.
func (s *Service) Rejected(paths []string) (admin.Rejected, error) {
	names, err := s.pipelineNames(paths)
	return stopped{admin.Folders{Supervisor: s.Supervisor, Pipelines: names}, s, paths}, err
}

func (s *Service) pipelineNames(paths []string) (names []string, err error) {
	if len(paths) > 0 {
		// Listing and discarding need no secrets.
		pipelines, err := loader.Loader{Lenient: true}.Load(paths)
		for _, p := range pipelines {
			if p.Doc.Root == nil {
				return nil, p.Doc.Diagnostics()
			}
			names = append(names, p.Plan.Name)
		}
		return names, err
	}
	entries, err := os.ReadDir(s.options.DataDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if slices.ContainsFunc([]string{rejects.File, rejects.UnmaskedFile}, func(file string) bool {
			_, err := os.Stat(filepath.Join(s.Dir(entry.Name()), file))
			return err == nil
		}) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Replay runs the pipelines, with their sources switched off, for as long as it takes.
func (s stopped) Replay(ctx context.Context, selection admin.Selection) (edits []admin.Edit, err error) {
	running, finish := context.WithCancel(ctx)
	defer finish()
	replayed := make(chan struct{})
	s.service.quiet = true
	err = s.service.Run(running, Job{Run: func(context.Context) error {
		defer close(replayed)
		err := s.service.Start(func() ([]*compiler.Pipeline, error) { return s.loadForReplay(selection.Pipeline) })
		if err == nil {
			// After a signal it goes on waiting for as long as the pipelines drain.
			edits, err = s.Folders.Replay(context.WithoutCancel(ctx), selection)
		}
		if err == nil {
			finish()
		}
		return err
	}})
	<-replayed
	return edits, err
}

func (s stopped) loadForReplay(only string) ([]*compiler.Pipeline, error) {
	pipelines, err := loader.Loader{}.Load(s.paths)
	pipelines = slices.DeleteFunc(pipelines, func(p *compiler.Pipeline) bool { return only != "" && p.Plan.Name != only })
	for _, p := range pipelines {
		for _, n := range p.Plan.Nodes {
			if n.OpenSource != nil {
				n.OpenSource = func(*engine.Env) (engine.Source, error) { return silent{}, nil }
			}
			// A replay can wait, so it need neither drop nor spill.
			if n.Sink != nil {
				n.Sink.Delivery.WhenFull = engine.Block
			}
		}
	}
	return pipelines, err
}

// silent is a source that reads nothing.
type silent struct{}

func (silent) Run(ctx context.Context, _ engine.Outlet) error {
	<-ctx.Done()
	return nil
}

func (silent) Close() error { return nil }
