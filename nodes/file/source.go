// Package file reads and writes files of lines.
package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSource[Source]("file"), spec.DeclareSink[Sink]("file")}

// Source reads one record from each line of some files.
type Source struct {
	// Paths lists files or glob patterns.
	Paths []dsl.File `yaml:"paths" required:"true"`
	format.Input
}

// Compile implements the node.
func (s *Source) Compile(c *spec.Context) spec.Source {
	return spec.Source{Decoder: s.LineDecoder(c), Open: func(*engine.Env) (engine.Source, error) {
		var paths []string
		for _, pattern := range s.Paths {
			matches, err := filepath.Glob(string(pattern))
			if len(matches) == 0 {
				return nil, errors.Join(fmt.Errorf("no file matches %s", pattern), err)
			}
			paths = append(paths, slices.DeleteFunc(matches, func(path string) bool { return slices.Contains(paths, path) })...)
		}
		return &reader{paths, s.MaxEventBytes}, nil
	}}
}

type reader struct {
	paths []string
	limit dsl.Size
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
	for lines := format.NewLineReader(file, &event.Origin{Path: path}, r.limit); ; {
		batch, readErr := lines.Next()
		if err := out.Send(ctx, batch); err != nil || errors.Is(readErr, io.EOF) {
			return err
		} else if readErr != nil {
			return readErr
		}
	}
}

func (*reader) Close() error { return nil }
