package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// place is how far a file has been read.
type place struct {
	Offset int64 `json:"offset"`
	Line   int64 `json:"line"`
}

// progress lets a source that a reload replaces go on where it was.
type progress map[string]place

func (progress) Close() error { return nil }

// reader reads files once.
type reader struct {
	*Source
	paths    []string
	progress progress
	release  func() error
}

func newReader(s *Source, env *engine.Env) (*reader, error) {
	r, seen, total := &reader{Source: s}, map[string]bool{}, int64(0)
	for _, pattern := range s.Paths {
		paths, err := s.match(pattern)
		if err != nil {
			return nil, err
		} else if len(paths) == 0 {
			return nil, fmt.Errorf("no file matches %s", pattern)
		}
		for _, path := range paths {
			if isCompressed(path) {
				return nil, fmt.Errorf("%s is compressed: unpack it into a `stdin` source, or leave it out with `exclude`", path)
			}
			if info, err := os.Stat(path); err == nil && !seen[path] {
				r.paths, seen[path], total = append(r.paths, path), true, total+info.Size()
			}
		}
	}
	env.Stats.Gauge("input_bytes").Set(float64(total))
	var err error
	r.progress, r.release, err = engine.Share(env.Host, "read "+env.Pipeline+"/"+env.Node, func() (progress, error) { return progress{}, nil })
	return r, err
}

func (r *reader) Run(ctx context.Context, out engine.Outlet) error {
	for _, path := range r.paths {
		if err := r.read(ctx, out, path); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) read(ctx context.Context, out engine.Outlet, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Closing ends a read that waits on a pipe.
	defer context.AfterFunc(ctx, func() { file.Close() })()
	lines, err := linesFrom(file, path, r.progress[path], r.Source)
	for err == nil {
		var batch *engine.Batch
		batch, err = lines.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := out.Send(ctx, batch); err != nil {
			return err
		}
		r.progress[path] = place{lines.Offset, lines.Line}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func linesFrom(file *os.File, path string, from place, s *Source) (*format.LineReader, error) {
	content, err := contentFrom(file, from.Offset)
	if err != nil {
		return nil, err
	}
	lines := format.NewLineReader(content, &event.Origin{Path: path}, s.MaxEventBytes)
	lines.Offset, lines.Line = from.Offset, from.Line
	return lines, nil
}

func (r *reader) Close() error { return r.release() }
