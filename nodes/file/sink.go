package file

import (
	"context"
	"encoding/json"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/linefile"
	"github.com/dataflow/dataflow/nodes/format"
)

// Sink appends one record to each line of a file. An event is delivered once it
// has been synced to disk.
type Sink struct {
	// Path is the file to write.
	Path dsl.File `yaml:"path" required:"true"`
	format.Output
	spec.Buffering
}

// Compile implements the node.
func (s *Sink) Compile(c *spec.Context) spec.Sink {
	return spec.Sink{Delivery: s.Delivery(), NewEncoder: s.LineEncoder(c), Open: func(*engine.Env) (engine.Sink, error) {
		return &writer{config: s}, nil
	}}
}

type writer struct {
	config *Sink
	file   *linefile.File
}

func (w *writer) Send(_ context.Context, r *engine.Request) engine.Result {
	var err error
	if w.file == nil {
		w.file, err = linefile.Open(string(w.config.Path), func(line []byte) bool { return w.config.Format != "json" || json.Valid(line) })
	}
	if err == nil {
		err = w.file.Append(r.Body)
	}
	if err != nil {
		return engine.Hold(err)
	}
	return engine.Delivered()
}

func (w *writer) Close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}
