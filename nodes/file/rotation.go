package file

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// identity stays with a file when it is renamed. Each file system counts its
// inodes from the start, so the number alone is not enough.
type identity struct{ device, inode uint64 }

// deviceOf finds the device of a stored path. It is not stored with it, since it
// can change between boots.
func deviceOf(path string) uint64 {
	for _, name := range []string{path, filepath.Dir(path)} {
		if info, err := os.Stat(name); err == nil {
			return identify(name, info).device
		}
	}
	return 0
}

// isStillIn reports whether a file holds what has been read of this one.
func (f *followed) isStillIn(file *os.File, info os.FileInfo) bool {
	return f.startsAs(file) && (info.Size() >= f.Offset || isArchive(file.Name()))
}

func (f *followed) startsAs(file *os.File) bool {
	head, err := readHead(file, f.Head.Length)
	return err == nil && head == f.Head
}

// reopen opens the file under a name, if that is this file or, where copies are
// allowed, a copy of it.
func (f *followed) reopen(name string, copies bool) (bool, error) {
	file, err := os.Open(name)
	if err != nil {
		return false, err
	}
	info, err := file.Stat()
	if err != nil || identify(name, info).inode != f.Inode && (!copies || f.Head.Length == 0) || !f.isStillIn(file, info) {
		return false, errors.Join(err, file.Close())
	}
	f.close()
	id := identify(name, info)
	f.file, f.name, f.device, f.Inode = file, name, id.device, id.inode
	return true, nil
}

// relocate looks beside a name that the file had for where rotation has moved, copied
// or packed it. taken holds the files that are followed already.
func (f *followed) relocate(former string, taken map[identity]*followed) bool {
	last := resolved(former)
	var archives []os.FileInfo
	for name, info := range filesBeside(last) {
		id := identify(name, info)
		switch copied := isNamedAfter(name, last) && taken[id] == nil; {
		case !copied && id.inode != f.Inode:
		case isArchive(name):
			archives = append(archives, info)
		default:
			if found, _ := f.reopen(name, copied); found {
				return true
			}
		}
	}
	// Old archives may start alike, so they come last, and the newest first.
	slices.SortFunc(archives, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, archive := range archives {
		if found, _ := f.reopen(filepath.Join(filepath.Dir(last), archive.Name()), true); found {
			return true
		}
	}
	return false
}

// isNamedAfter holds for app.log.1 and app-20260301.log, beside app.log.
func isNamedAfter(name, original string) bool {
	return name != original && strings.HasPrefix(name, strings.TrimSuffix(original, filepath.Ext(original))) &&
		filepath.Dir(name) == filepath.Dir(original)
}

// mayBeCopiedTo reports whether a new file looks like the copy that is made of
// this one before it is truncated.
func (f *followed) mayBeCopiedTo(path string, info os.FileInfo) bool {
	if f.ended || f.Head.Length == 0 || path == f.Path || !isNamedAfter(path, f.Path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return info.Size() == 0 || f.startsAs(file)
}

var digits = regexp.MustCompile(`\d+`)

// successors finds the files that took this rotated file's first name and were
// rotated in their turn, all while the source was stopped or held. They are the
// newer ones that are named as it now is, but for the numbers. If it is an archive,
// they may be packed or not.
func (f *followed) successors(taken map[identity]*followed) (found []*followed) {
	own, err := f.file.Stat()
	if err != nil {
		return nil
	}
	original := resolved(f.Path)
	files, shape := filesBeside(original), ""
	for name, info := range files {
		if os.SameFile(info, own) && isNamedAfter(name, original) {
			shape = digits.ReplaceAllString(name, "0")
		}
	}
	for name, info := range files {
		like := digits.ReplaceAllString(name, "0")
		alike := like == shape && !isBeingPacked(name) || like+archiveSuffix == shape
		if alike && info.ModTime().After(own.ModTime()) && taken[identify(name, info)] == nil {
			found = append(found, discover(f.Path, name, info, false))
		}
	}
	slices.SortFunc(found, olderFirst)
	return found
}

func olderFirst(a, b *followed) int { return a.modified.Compare(b.modified) }

// resolved follows links. Kubernetes offers links to logs that it rotates elsewhere.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// filesBeside lists the regular files in a path's folder.
func filesBeside(path string) iter.Seq2[string, os.FileInfo] {
	dir := filepath.Dir(path)
	entries, _ := os.ReadDir(dir)
	return func(yield func(string, os.FileInfo) bool) {
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !yield(filepath.Join(dir, entry.Name()), info) {
				return
			}
		}
	}
}
