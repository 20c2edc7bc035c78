// Package linefile appends lines to a file so that they survive a crash.
package linefile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// File is a file of lines, open for appending. It is for one goroutine at a time.
type File struct {
	file *os.File
	size int64
	// device means that the file is a pipe or the like, which cannot seek or sync.
	device bool
}

// Open opens or creates a file that only its owner can read, and the folders on
// the way to it. A last line with no line break is a torn write, and is cut
// unless whole says that it is complete.
func Open(path string, whole func(line []byte) bool) (*File, error) {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		f.device = true
		return f, nil
	}
	if err := errors.Join(f.repair(whole), SyncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

func (f *File) repair(whole func([]byte) bool) (err error) {
	if f.size, err = f.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	start := f.size
	for window := make([]byte, 4096); start > 0; {
		window = window[:min(int64(len(window)), start)]
		start -= int64(len(window))
		if _, err := f.file.ReadAt(window, start); err != nil {
			return err
		}
		if i := bytes.LastIndexByte(window, '\n'); i >= 0 {
			start += int64(i) + 1
			break
		}
	}
	tail := make([]byte, f.size-start)
	if _, err := f.file.ReadAt(tail, start); err != nil || len(tail) == 0 {
		return err
	}
	if whole(tail) {
		return f.Append([]byte("\n"))
	}
	f.size = start
	return f.truncate(start)
}

// truncate goes by the name on Windows, which cuts no file through a handle that appends.
func (f *File) truncate(size int64) error {
	if runtime.GOOS == "windows" {
		return os.Truncate(f.file.Name(), size)
	}
	return f.file.Truncate(size)
}

// Append writes whole lines and syncs them. If it fails, it takes back what it
// wrote, so that trying again leaves no fragment.
func (f *File) Append(lines []byte) error {
	n, err := f.file.Write(lines)
	if f.device {
		return err
	}
	if err == nil {
		err = f.file.Sync()
	}
	// Another program may have written or truncated since, so ask where we are.
	end, seekErr := f.file.Seek(0, io.SeekCurrent)
	if err != nil && n > 0 && seekErr == nil {
		end -= int64(n)
		err = errors.Join(err, f.truncate(end))
	}
	if n > 0 && seekErr == nil {
		f.size = end
	}
	return err
}

// Size is the file's length after the last write.
func (f *File) Size() int64 { return f.size }

// Moved reports whether the file has been renamed or removed since it was opened.
func (f *File) Moved() bool {
	opened, err := f.file.Stat()
	if err != nil {
		return true
	}
	named, err := os.Stat(f.file.Name())
	return err != nil || !os.SameFile(opened, named)
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Replace gives a file new content, so that a crash leaves either the old or the new.
func Replace(path string, content []byte) error {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// MakeDir durably makes a folder that only its owner can enter, and those above it.
func MakeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the creation, renaming or removal of a folder's files durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
