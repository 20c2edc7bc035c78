// Package tail prints the local copy of a service's log.
package tail

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
)

const pollInterval = 100 * time.Millisecond

// Options say what to print.
type Options struct {
	Dir, Prefix, Service string
	// Seek is how many bytes before the end to start.
	Seek        int64
	Raw, Follow bool
}

// Run prints the log's last lines, and then follows it, also across rotation, until ctx ends.
func Run(ctx context.Context, o Options, stdout io.Writer) error {
	file, err := o.open()
	if err != nil {
		return err
	}
	defer func() { file.Close() }()
	if err := seekToLine(file, o.Seek); err != nil {
		return err
	}
	out, lines := bufio.NewWriter(stdout), o.lines(file)
	for {
		// Asking before the read means that nothing written to the old file is missed.
		rotated := o.Follow && wasRotated(file)
		if err := o.print(lines, out); err != nil || !o.Follow {
			return err
		}
		if rotated {
			if next, err := os.Open(file.Name()); err == nil {
				file.Close()
				file, lines = next, o.lines(next)
			}
		}
		if !engine.Sleep(ctx, pollInterval) {
			return nil
		}
	}
}

func (o Options) open() (*os.File, error) {
	prefixed, plain := filepath.Join(o.Dir, o.Prefix+"."+o.Service+".log"), filepath.Join(o.Dir, o.Service+".log")
	file, err := os.Open(prefixed)
	if errors.Is(err, os.ErrNotExist) {
		file, err = os.Open(plain)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s has no local log: neither %s nor %s exists", o.Service, prefixed, plain)
	}
	return file, err
}

func (o Options) lines(file *os.File) *format.LineReader {
	lines := format.NewLineReader(file, nil, format.DefaultMaxEventBytes)
	lines.Follow = o.Follow
	return lines
}

// seekToLine moves to the first line that starts within the file's last bytes.
func seekToLine(file *os.File, bytes int64) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	start := max(size-bytes, 0)
	if start > 0 {
		partial, _ := bufio.NewReader(io.NewSectionReader(file, start-1, bytes+1)).ReadBytes('\n')
		start += int64(len(partial)) - 1
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}

func wasRotated(file *os.File) bool {
	opened, err := file.Stat()
	named, namedErr := os.Stat(file.Name())
	at, seekErr := file.Seek(0, io.SeekCurrent)
	return errors.Join(err, namedErr, seekErr) == nil && (!os.SameFile(opened, named) || opened.Size() < at)
}

func (o Options) print(lines *format.LineReader, out *bufio.Writer) error {
	for {
		batch, err := lines.Next()
		for _, line := range batch.Events {
			fmt.Fprintln(out, o.render(line.Body))
		}
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
	}
}

func (o Options) render(line []byte) string {
	if o.Raw {
		return string(line)
	}
	text := "Raw message: " + string(line)
	if event.Validate(line) == nil {
		field := func(name string) event.Value { return event.ValueOf(event.Lookup(event.TrimJSON(line), name), nil) }
		if ts, level, msg := field("ts"), field("level"), field("msg"); ts.Type == event.String && msg.Type == event.String {
			if level.IsNil() {
				level = event.StringValue("UNKNOWN")
			}
			text = fmt.Sprintf("%s %s %s", ts.Bytes(), level.Text(nil), strings.TrimRight(string(msg.Bytes()), "\r\n"))
		}
	}
	// A log line must not be able to steer the terminal.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
