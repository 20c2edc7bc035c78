package file

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/format"
)

// burstBytes is how much of one file is read before the others get their turn.
const burstBytes = 16 << 20

// followed is one file, under whatever name it has now. A file that is truncated
// becomes another followed.
type followed struct {
	// position is how far it has been read. Path is the name that its events carry.
	position
	finished atomic.Pointer[position]
	tracker  *engine.Tracker[position]

	name  string   // where it was last seen
	file  *os.File // nil while closed
	lines *format.LineReader
	// size and modified are what it had when it was last read to its end.
	size     int64
	modified time.Time
	grew     time.Time
	// matched says that the last scan found it under one of the source's patterns.
	matched bool
	// ended means that no more will be read from it.
	ended bool
}

func follow(at position) *followed {
	f := &followed{position: at, name: at.Path, size: -1, grew: time.Now()}
	f.finished.Store(&at)
	f.tracker = engine.NewTracker(func(p position) { f.finished.Store(&p) })
	return f
}

// discover starts following a file that is new to the source.
func discover(path string, info os.FileInfo, fromEnd bool) *followed {
	at := position{Path: path, Inode: inode(path, info)}
	if fromEnd {
		at.Offset = info.Size()
	}
	// If it cannot be opened, reading it will say why.
	if file, err := os.Open(path); err == nil {
		at.Head, _ = readHead(file, headBytes)
		file.Close()
	}
	f := follow(at)
	f.modified = info.ModTime()
	return f
}

func (f *followed) close() {
	if f.file != nil {
		f.file.Close()
		f.file, f.lines = nil, nil
	}
}

// isStillIn reports whether a file holds what has been read of this one.
func (f *followed) isStillIn(file *os.File, info os.FileInfo) bool {
	head, err := readHead(file, f.Head.Length)
	return err == nil && head == f.Head && info.Size() >= f.Offset
}

// reopen opens the file under a name, if that is this file or, where copies are
// allowed, a copy of it.
func (f *followed) reopen(name string, copies bool) (bool, error) {
	file, err := os.Open(name)
	if err != nil {
		return false, err
	}
	info, err := file.Stat()
	if err != nil || inode(name, info) != f.Inode && (!copies || f.Head.Length == 0) || !f.isStillIn(file, info) {
		return false, errors.Join(err, file.Close())
	}
	f.close()
	f.file, f.name, f.Inode = file, name, inode(name, info)
	return true, nil
}

// relocate looks beside the file's last name for where rotation has moved or
// copied it. taken holds the inodes that are followed already.
func (f *followed) relocate(taken map[uint64]*followed) bool {
	dir, base := filepath.Split(f.name)
	stem := strings.TrimSuffix(base, filepath.Ext(base))
	entries, _ := os.ReadDir(filepath.Clean(dir))
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		moved := inode(name, info) == f.Inode
		if copied := strings.HasPrefix(entry.Name(), stem) && name != f.name && taken[inode(name, info)] == nil; moved || copied {
			if found, _ := f.reopen(name, copied); found {
				return true
			}
		}
	}
	return false
}

var errReplaced = errors.New("the file no longer holds what was read from it")

// read sends the file's new lines, and reports whether it reached the end. If
// last, an unfinished line at the end is sent too.
func (f *followed) read(ctx context.Context, out engine.Outlet, s *Source, last bool) (atEnd bool, err error) {
	for start := f.Offset; f.Offset-start < burstBytes; {
		info, err := f.file.Stat()
		if err != nil {
			return false, err
		}
		if info.Size() == f.size && info.ModTime().Equal(f.modified) && !last {
			return true, nil
		}
		if f.lines == nil {
			if f.lines, err = linesFrom(f.file, f.Path, f.place, s); err != nil {
				return false, err
			}
		}
		f.lines.Follow = !last
		batch, readErr := f.lines.Next()
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			f.lines = nil
			return false, readErr
		}
		// Looking after the read catches a truncation that came just before it.
		if now, err := f.file.Stat(); err != nil || !f.isStillIn(f.file, now) {
			f.lines = nil
			return false, errors.Join(errReplaced, err)
		}
		if err := f.send(ctx, out, batch); err != nil {
			return false, err
		}
		if atEnd = readErr != nil; atEnd {
			f.size, f.modified = info.Size(), info.ModTime()
			break
		}
	}
	// An idle file keeps no buffer.
	if !f.lines.Skipping() {
		f.lines = nil
	}
	return atEnd, nil
}

func (f *followed) send(ctx context.Context, out engine.Outlet, batch *engine.Batch) (err error) {
	if f.lines.Offset == f.Offset {
		return nil
	}
	if f.Head.Length < headBytes {
		if f.Head, err = readHead(f.file, headBytes); err != nil {
			f.lines = nil
			return err
		}
	}
	reached := position{f.Path, f.Inode, f.Head, place{f.lines.Offset, f.lines.Line}}
	if err := f.tracker.Send(ctx, out, batch, reached); err != nil {
		return err
	}
	f.position, f.grew = reached, time.Now()
	return nil
}
