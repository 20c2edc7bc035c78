package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Sink appends one record to each line of a file. An event is delivered once it
// has been synced to disk.
type Sink struct {
	// Path is the file to write, and may vary by event. Text from an event is only
	// ever part of one name: slashes and the like in it are percent-encoded.
	Path dsl.Template `yaml:"path" required:"true"`
	// Rotate renames a file that has reached a size, and starts a new one.
	Rotate *Rotate `yaml:"rotate"`
	// MaxOpenFiles is the most files that are kept open. The least recently used is closed first.
	MaxOpenFiles int `yaml:"max_open_files" min:"1"`
	format.Output
	spec.Buffering
}

// Rotate renames app.log to a name with the time in UTC, such as
// app-2026-03-01T10-00-00.000000.log.
type Rotate struct {
	// MaxBytes is the size that a file stays within, unless one line is larger.
	MaxBytes dsl.Size `yaml:"max_bytes" required:"true" min:"1"`
	// Keep is how many rotated files to keep for each path. By default, all.
	Keep *int `yaml:"keep"`
}

// SetDefaults implements dsl.Defaulter.
func (s *Sink) SetDefaults() { s.MaxOpenFiles = 256 }

// Compile implements the node.
func (s *Sink) Compile(c *spec.Context) spec.Sink {
	if s.Rotate != nil && s.Rotate.Keep != nil && *s.Rotate.Keep < 0 {
		c.Errorf(&s.Rotate.Keep, "`keep` must be at least 0")
	}
	path, hollow := s.compilePath(c)
	newEncoder := s.LineEncoder(c)
	return spec.Sink{
		Delivery: s.Delivery(),
		NewEncoder: func(env *engine.Env) engine.Encoder {
			line := newEncoder(env)
			return engine.EncoderFunc(func(v *event.View, item *engine.Item) error {
				name, err := path.Text(v)
				if err != nil {
					return err
				}
				if transport.HollowSegments(filepath.ToSlash(event.Borrow(name))) > hollow {
					return errors.New("the event makes a part of the `path` empty, `.` or `..`")
				}
				item.Destination, item.FromEvent = append(item.Destination, name...), path.FromEvent(name)
				return line.Encode(v, item)
			})
		},
		Open: func(env *engine.Env) (engine.Sink, error) { return newWriter(s, env.Host, c.Doc.Resolve), nil },
	}
}

// compilePath also counts the hollow segments that the file itself writes. Empty
// values could make more, as in "{{ a }}/x" or "{{ a }}.{{ b }}.{{ c }}/x".
func (s *Sink) compilePath(c *spec.Context) (path *exprs.Expr, hollow int) {
	if s.Path.Node == nil {
		return nil, 0
	}
	if !s.Path.IsScalar() || s.Path.Text == "" {
		c.Errorf(&s.Path, "`path` takes the name of a file")
		return nil, 0
	}
	pieces, sample := c.Pieces(s.Path.Node), ""
	for i, piece := range pieces {
		if value, fixed := piece.Constant(); fixed {
			sample += string(value.Text(nil))
		} else if sample += "x"; len(piece.Reads()) > 0 {
			pieces[i] = piece.Escaped(escapeName)
		}
	}
	path = exprs.Joined(pieces)
	c.Rendered = append(c.Rendered, spec.Rendered{Name: "path", Expr: path})
	return path, transport.HollowSegments(filepath.ToSlash(sample))
}

// escapeName makes text safe as a part of one file's name, on any system.
// Different texts stay different.
func escapeName(text string) string {
	onlyDots := strings.Trim(text, ". ") == ""
	unsafe := func(r rune) bool { return onlyDots || r < ' ' || r == 0x7f || strings.ContainsRune(`/\:*?"<>|%`, r) }
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var escaped []byte
	for _, c := range []byte(text) {
		if unsafe(rune(c)) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// isWhole says whether a last line with no line break is worth keeping. Only
// JSON shows whether it was cut short.
func (s *Sink) isWhole(line []byte) bool {
	return s.Format != "json" || json.Valid(line) || line[0] != '{' && line[0] != 0
}
