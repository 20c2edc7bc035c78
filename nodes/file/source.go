// Package file reads, follows and writes files of lines.
package file

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/format"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSource[Source]("file"), spec.DeclareSink[Sink]("file")}

// Source reads one record from each line of some files.
type Source struct {
	// Paths lists files or glob patterns, in which ** crosses folders.
	Paths []dsl.File `yaml:"paths" required:"true"`
	// Exclude lists patterns of files to leave out. Compressed files are never followed.
	Exclude []dsl.File `yaml:"exclude"`
	// Follow keeps reading as files grow, appear and rotate, and saves its positions
	// in the data folder. Without it, each run reads the files once and ends.
	Follow bool `yaml:"follow"`
	// Start says where to begin in the files that are there the first time that they
	// are followed. Files that appear later are read whole.
	Start string `yaml:"start" enum:"beginning,end"`
	// MaxOpenFiles is the most followed files that are kept open while idle.
	MaxOpenFiles int `yaml:"max_open_files" min:"1"`
	format.Input
}

// SetDefaults implements dsl.Defaulter.
func (s *Source) SetDefaults() { s.Start, s.MaxOpenFiles = "beginning", 512 }

// Compile implements the node.
func (s *Source) Compile(c *spec.Context) spec.Source {
	for _, patterns := range [][]dsl.File{s.Paths, s.Exclude} {
		for i, pattern := range patterns {
			if !doublestar.ValidatePathPattern(string(pattern)) {
				c.Errorf(&patterns[i], "`%s` is not a valid glob pattern", pattern).Hint("close each `[` and `{`, or escape it with `\\`")
			}
		}
	}
	if !s.Follow && c.IsKnown(&s.Follow) {
		c.NoEffect("without `follow: true`", &s.Start, &s.MaxOpenFiles)
	}
	return spec.Source{Decoder: s.LineDecoder(c), Open: func(env *engine.Env) (engine.Source, error) {
		if s.Follow {
			return newFollower(s, env)
		}
		return newReader(s, env)
	}}
}

// isCompressed knows the files that rotation makes of old logs.
func isCompressed(path string) bool {
	return slices.Contains([]string{".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip"}, strings.ToLower(filepath.Ext(path)))
}

// match lists the files that one pattern names.
func (s *Source) match(pattern dsl.File) ([]string, error) {
	// A name such as report[1].log means itself, if there is such a file.
	paths := []string{string(pattern)}
	if info, err := os.Stat(paths[0]); err != nil {
		if paths, err = doublestar.FilepathGlob(paths[0], doublestar.WithFilesOnly()); err != nil {
			return nil, err
		}
	} else if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder: name its files with a pattern such as %s", pattern, filepath.Join(paths[0], "*.log"))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(s.Exclude, func(excluded dsl.File) bool { return doublestar.PathMatchUnvalidated(string(excluded), path) })
	}), nil
}
