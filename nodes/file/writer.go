package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/linefile"
)

const rotatedLayout = "2006-01-02T15-04-05.000000"

// target is one file that is being written. The process has one for each path,
// whichever sinks write to it.
type target struct {
	path string
	mu   sync.Mutex
	file *linefile.File
}

func (t *target) Close() error {
	if t.file == nil {
		return nil
	}
	defer func() { t.file = nil }()
	return t.file.Close()
}

type lease struct {
	*target
	release func() error
	used    int
}

// writer is an opened file sink. Its requests come one at a time.
type writer struct {
	*Sink
	host    *engine.Host
	resolve func(string) string
	open    map[string]*lease
	uses    int
}

func newWriter(s *Sink, host *engine.Host, resolve func(string) string) *writer {
	return &writer{Sink: s, host: host, resolve: resolve, open: map[string]*lease{}}
}

func (w *writer) Send(_ context.Context, r *engine.Request) engine.Result {
	t := w.target(w.resolve(r.Destination))
	t.mu.Lock()
	defer t.mu.Unlock()
	written, err := w.write(t, r)
	switch {
	case err == nil:
		return engine.Delivered()
	case errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EILSEQ):
		return r.Refused(err).With(0, written, engine.Delivered())
	default:
		return engine.Hold(err).With(0, written, engine.Delivered())
	}
}

func (w *writer) target(path string) *target {
	l := w.open[path]
	if l == nil {
		w.makeRoom()
		l = &lease{}
		l.target, l.release, _ = engine.Share(w.host, "write "+path, func() (*target, error) { return &target{path: path}, nil })
		w.open[path] = l
	}
	w.uses++
	l.used = w.uses
	return l.target
}

func (w *writer) makeRoom() {
	if len(w.open) < w.MaxOpenFiles {
		return
	}
	var oldest *lease
	for _, l := range w.open {
		if oldest == nil || l.used < oldest.used {
			oldest = l
		}
	}
	delete(w.open, oldest.path)
	_ = oldest.release() // everything written has been synced
}

// write appends a request's lines, rotating between two of them where it must.
func (w *writer) write(t *target, r *engine.Request) (written int, err error) {
	for rest := r.Body; len(rest) > 0; {
		// Another program, such as logrotate, may have moved the file.
		if t.file == nil || t.file.Moved() {
			_ = t.Close()
			if t.file, err = linefile.Open(t.path, w.isWhole); err != nil {
				return written, err
			}
		}
		next, size := written, 0
		for ; next < r.Len(); next++ {
			used, line := t.file.Size()+int64(size), len(r.Item(next))
			if w.Rotate != nil && used > 0 && used+int64(line) > int64(w.Rotate.MaxBytes) {
				break
			}
			size += line
		}
		if size == 0 {
			err = w.rotate(t)
		} else {
			err = t.file.Append(rest[:size])
		}
		if err != nil {
			return written, err
		}
		written, rest = next, rest[size:]
	}
	return written, nil
}

func (w *writer) rotate(t *target) error {
	if err := t.Close(); err != nil {
		return err
	}
	dir, extension := filepath.Dir(t.path), filepath.Ext(t.path)
	prefix := strings.TrimSuffix(filepath.Base(t.path), extension) + "-"
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var rotated []string
	when := time.Now().UTC().Truncate(time.Microsecond)
	for _, entry := range entries {
		stamp, ours := strings.CutPrefix(strings.TrimSuffix(entry.Name(), extension), prefix)
		if at, err := time.Parse(rotatedLayout, stamp); ours && err == nil && strings.HasSuffix(entry.Name(), extension) {
			rotated = append(rotated, entry.Name())
			// The names stay in order, and apart, even if the clock goes back.
			if !when.After(at) {
				when = at.Add(time.Microsecond)
			}
		}
	}
	rotated = append(rotated, prefix+when.Format(rotatedLayout)+extension)
	if err := os.Rename(t.path, filepath.Join(dir, rotated[len(rotated)-1])); err != nil || w.Rotate.Keep == nil {
		return err
	}
	for _, name := range rotated[:max(len(rotated)-*w.Rotate.Keep, 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}

func (w *writer) Close() (err error) {
	for _, l := range w.open {
		err = errors.Join(err, l.release())
	}
	return err
}
