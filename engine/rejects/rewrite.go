package rejects

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dataflow/dataflow/engine/linefile"
)

// remove takes records out of the file. The rest are copied to a new file, which
// takes the old one's place only once it is synced, so a crash leaves one or the
// other. Appends wait only while those that came meanwhile are copied.
func (s *Store) remove(ctx context.Context, gone func(*entry) bool) error {
	old, size, err := s.snapshot()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer old.Close()
	fresh, err := os.OpenFile(s.path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(fresh.Name())
	defer fresh.Close()

	kept, lines := bufio.NewWriterSize(fresh, 256<<10), 0
	keep := func(r *entry) (err error) {
		if lines = r.number; !gone(r) {
			_, err = kept.Write(r.line)
		}
		return err
	}
	copyFrom := func(part io.Reader) error {
		return errors.Join(scanLines(ctx, s.path, part, lines, keep), kept.Flush(), fresh.Sync())
	}
	if err := copyFrom(io.LimitReader(old, size)); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil || s.file.Moved() || !s.is(old) {
		return fmt.Errorf("%s was moved while it was being rewritten", s.path)
	}
	if err := copyFrom(old); err != nil {
		return err
	}
	// Windows renames no file that is open. The next append opens the new one.
	err = errors.Join(old.Close(), fresh.Close(), s.file.Close())
	if s.file = nil; err == nil {
		err = os.Rename(fresh.Name(), s.path)
	}
	return errors.Join(err, linefile.SyncDir(filepath.Dir(s.path)))
}

// draftSuffix names the new file while it is being written.
const draftSuffix = ".new"

// snapshot opens the file for reading, with a length at which no write is under way.
func (s *Store) snapshot() (*os.File, int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, err := os.Open(s.path)
	if err != nil {
		return nil, 0, err
	}
	if err := s.open(); err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, s.file.Size(), nil
}

func (s *Store) is(file *os.File) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(s.path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}
