// Package spill is the versioned, checksummed log of events on disk that backs a
// full queue. It keeps order, reads a record at a time, and survives a crash at
// any point: what Append has returned for is read again until it is committed.
package spill

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/engine/linefile"
)

// firstID leaves room below it for Prepend.
const firstID = 1 << 48

// Log is a folder of segment files. It is for one goroutine.
type Log struct {
	dir          string
	segmentBytes int64
	segments     []*segment // oldest first
	writing      *segment   // the last one, if this run made it
	lastID       uint64
	buffer       []byte
}

// Position is the end of a record.
type Position struct {
	segment uint64
	offset  int64
}

// Open opens the log in a folder, which is made only once something is written.
// Disk space is given back a segment at a time.
func Open(dir string, segmentBytes int64) (*Log, error) {
	l := &Log{dir: dir, segmentBytes: segmentBytes, lastID: firstID}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), ".")
		id, err := strconv.ParseUint(name, 16, 63)
		if err != nil {
			continue
		}
		// A damaged segment's name is not used again either.
		if l.lastID = max(l.lastID, id); segmentPath("", id) == entry.Name() {
			s, err := inspect(dir, id)
			if err != nil {
				return nil, err
			}
			l.segments = append(l.segments, s)
		}
	}
	return l, nil
}

// Size is the bytes on disk.
func (l *Log) Size() (bytes int64) {
	for _, s := range l.segments {
		bytes += s.size
	}
	return bytes
}

// Unread reports whether Next has more to give.
func (l *Log) Unread() bool { return l.reading() != nil }

func (l *Log) reading() *segment {
	for _, s := range l.segments {
		if s.next < s.size {
			return s
		}
	}
	return nil
}

// Append writes one record for each run of events, and syncs.
func (l *Log) Append(runs ...[]event.Event) (err error) {
	if l.writing != nil && l.writing.size < l.segmentBytes {
		return l.writing.write(l.encode(l.buffer[:0], runs))
	}
	if l.writing != nil {
		l.writing.close()
	}
	l.writing, err = l.create(len(l.segments), l.lastID+1, runs)
	l.lastID++
	return err
}

// Prepend is Append for events that are older than all in the log. It is for the
// end of a run: Next must not be called after it.
func (l *Log) Prepend(runs ...[]event.Event) error {
	if len(l.segments) == 0 {
		return l.Append(runs...)
	}
	_, err := l.create(0, l.segments[0].id-1, runs)
	return err
}

func (l *Log) encode(dst []byte, runs [][]event.Event) []byte {
	for _, events := range runs {
		dst = appendRecord(dst, events)
	}
	l.buffer = dst
	return dst
}

func (l *Log) create(at int, id uint64, runs [][]event.Event) (*segment, error) {
	if err := linefile.MakeDir(l.dir); err != nil {
		return nil, err
	}
	s := &segment{id: id, path: segmentPath(l.dir, id), next: int64(headerBytes)}
	if err := errors.Join(s.write(l.encode(appendHeader(l.buffer[:0]), runs)), linefile.SyncDir(l.dir)); err != nil {
		s.close()
		_ = os.Remove(s.path) // an empty segment would do no harm
		return nil, err
	}
	l.segments = slices.Insert(l.segments, at, s)
	return s, nil
}

// Next reads the next record. After a *DamageError it can be called again, and
// the position is that of what was passed over. The log must be Unread.
func (l *Log) Next() (*event.Block, Position, error) {
	s := l.reading()
	block, err := s.read(&l.buffer)
	return block, Position{s.id, s.next}, err
}

// Commit says that every record up to a position is finished. It does not sync:
// after a crash, a few records may be read again.
func (l *Log) Commit(to Position) (err error) {
	l.segments = slices.DeleteFunc(l.segments, func(s *segment) bool {
		if read := s.next >= s.size; read && (s.id < to.segment || s.id == to.segment && to.offset >= s.size) {
			err = errors.Join(err, l.remove(s))
			return true
		}
		if s.id == to.segment {
			if err = errors.Join(err, s.open()); err == nil {
				_, err = s.file.WriteAt(appendStart(nil, to.offset), int64(startOffset))
			}
		}
		return false
	})
	if len(l.segments) == 0 {
		l.buffer = nil
	}
	return err
}

func (l *Log) remove(s *segment) error {
	if s.close(); s == l.writing {
		l.writing = nil
	}
	if s.damaged {
		return os.Rename(s.path, s.path+".damaged")
	}
	return os.Remove(s.path)
}

// Close closes the files.
func (l *Log) Close() {
	for _, s := range l.segments {
		s.close()
	}
}
