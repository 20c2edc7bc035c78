package file

import (
	"context"
	"errors"
	"io"
	"os"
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

	device uint64
	name   string   // where it was last seen
	file   *os.File // nil while closed
	lines  *format.LineReader
	// size and modified are what it had when it was last read to its end.
	size     int64
	modified time.Time
	// wanted is when it last grew, or was last found under one of the patterns.
	wanted time.Time
	// matched says that the last scan found it under one of the source's patterns.
	matched bool
	// succeeded says that its successors have been looked for.
	succeeded bool
	// ended means that no more will be read from it.
	ended bool
}

func follow(at position, device uint64) *followed {
	f := &followed{position: at, device: device, name: at.Path, size: -1, wanted: time.Now()}
	f.finished.Store(&at)
	f.tracker = engine.NewTracker(func(p position) { f.finished.Store(&p) })
	return f
}

// discover starts following a file that is new to the source. It is now at name,
// and its events will carry path.
func discover(path, name string, info os.FileInfo, fromEnd bool) *followed {
	id := identify(name, info)
	at := position{Path: path, Inode: id.inode}
	if fromEnd {
		at.Offset = info.Size()
	}
	// If it cannot be opened, reading it will say why.
	if file, err := os.Open(name); err == nil {
		at.Head, _ = readHead(file, headBytes)
		file.Close()
	}
	f := follow(at, id.device)
	f.name, f.modified = name, info.ModTime()
	return f
}

func (f *followed) close() {
	if f.file != nil {
		f.file.Close()
		f.file, f.lines = nil, nil
	}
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
	// An idle file keeps no buffer, but an archive could not seek back to its place.
	if !f.lines.Skipping() && !isArchive(f.name) {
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
	f.position, f.wanted = reached, time.Now()
	return nil
}
