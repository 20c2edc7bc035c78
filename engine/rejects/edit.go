package rejects

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/dataflow/dataflow/engine"
)

// Result says what a replay or discard did with the records that it chose.
type Result struct {
	// Removed counts the records that have left the file.
	Removed int `json:"removed"`
	// Kept counts those that have not, by the reason.
	Kept map[string]int `json:"kept,omitempty"`
}

// folder is a pipeline's two files, held for one change. The caller makes sure
// that no other process uses them.
type folder struct {
	masked, originals *Store
	// chosen counts the records that the filter chose at the start.
	chosen  int
	release func()
}

// hold reads both files through, so that one that cannot be understood is
// refused before anything has been done.
func hold(ctx context.Context, host *engine.Host, dir string, filter Filter) (*folder, error) {
	masked, releaseMasked, err := Open(host, filepath.Join(dir, File))
	if err != nil {
		return nil, err
	}
	originals, releaseOriginals, err := Open(host, filepath.Join(dir, UnmaskedFile))
	if err != nil {
		return nil, errors.Join(err, releaseMasked())
	}
	closeBoth := func() { _, _ = releaseMasked(), releaseOriginals() } // everything written has been synced
	if !masked.editing.TryLock() {
		closeBoth()
		return nil, errors.New("another replay or discard is under way")
	}
	f := &folder{masked: masked, originals: originals, release: func() {
		masked.editing.Unlock()
		closeBoth()
	}}
	groups, err := List(ctx, dir, filter)
	if err != nil {
		f.release()
		return nil, err
	}
	for _, g := range groups {
		f.chosen += g.Count
	}
	return f, nil
}

// Discard removes the chosen records for good, with their originals.
func Discard(ctx context.Context, host *engine.Host, dir string, filter Filter) (Result, error) {
	f, err := hold(ctx, host, dir, filter)
	if err != nil {
		return Result{}, err
	}
	defer f.release()
	if f.chosen == 0 {
		return Result{}, nil
	}
	if err := errors.Join(f.masked.remove(ctx, filter.chooses), f.originals.remove(ctx, filter.chooses)); err != nil {
		return Result{}, err
	}
	return Result{Removed: f.chosen}, nil
}
