// Package infer works out a source's `schema` from sample events.
package infer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v4"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

// Formats lists the formats of samples.
var Formats = []string{"json", "logfmt"}

// maxSampleBytes is how much of each input is read.
const maxSampleBytes = 64 << 20

// Sampler gathers the types of samples.
type Sampler struct {
	Format string
	// Notes takes a line about each input of which a part was left out.
	Notes io.Writer

	root shape
}

// ReadFiles takes in files. No path, or `-`, is standard input.
func (s *Sampler) ReadFiles(paths []string, stdin io.Reader) error {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		if err := s.readFile(path, stdin); err != nil {
			return fmt.Errorf("cannot read %s: %w", path, dsl.Cause(err))
		}
	}
	return nil
}

func (s *Sampler) readFile(path string, stdin io.Reader) error {
	if path == "-" {
		return s.read("stdin", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.read(path, file)
}

// read takes in one input. JSON may be one event to a line, spread over lines, or
// in a list. What is not an event is skipped.
func (s *Sampler) read(name string, r io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(r, maxSampleBytes))
	if err != nil {
		return err
	}
	if len(content) == maxSampleBytes {
		fmt.Fprintf(s.Notes, "%s: read only the first %s\n", name, dsl.Size(maxSampleBytes))
	}
	var skipped int
	var first error
	for rest := event.TrimJSON(content); len(rest) > 0; {
		n, err := s.take(rest)
		if err != nil {
			if skipped++; first == nil {
				// Both slices end in the same array, so their capacities give the offset.
				first = fmt.Errorf("line %d: %w", 1+bytes.Count(content[:cap(content)-cap(rest)], []byte("\n")), err)
			}
		}
		rest = event.TrimJSON(rest[n:])
	}
	if skipped > 0 {
		fmt.Fprintf(s.Notes, "%s: skipped %s, first on %v\n", name, dsl.Count(skipped, "record"), first)
	}
	return nil
}

// take adds the record at the start of the input, and returns its length.
func (s *Sampler) take(input []byte) (n int, err error) {
	line, _, _ := bytes.Cut(input, []byte("\n"))
	if s.Format == "logfmt" {
		object, err := format.ParseLogfmt(line, types.Any, nil)
		s.root.add(object, 0, true)
		return len(line), err
	}
	var raw json.RawMessage
	if err := json.NewDecoder(bytes.NewReader(input)).Decode(&raw); err != nil {
		return len(line), cmp.Or(event.Validate(line), err)
	}
	records := event.Elements(raw)
	if !event.IsList(raw) {
		records = func(yield func([]byte) bool) { yield(raw) }
	}
	for record := range records {
		if !event.IsObject(record) {
			return max(len(raw), len(line)), errors.New("it is not an object")
		}
		s.root.add(event.ValidUTF8(record), 0, false)
	}
	return len(raw), nil
}

// WriteSchema writes a `schema:` block that every sample fits.
func (s *Sampler) WriteSchema(w io.Writer) error {
	if s.root.tooWide {
		return fmt.Errorf("the events have more than %d different fields: leave `schema` out", maxFields)
	}
	if len(s.root.names) == 0 {
		return fmt.Errorf("the input has no %s event with fields", s.Format)
	}
	return dsl.WriteYAML(w, &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{word("schema"), s.root.node()}})
}
