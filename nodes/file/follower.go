package file

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/fsnotify/fsnotify"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/linefile"
)

const (
	// scanInterval is how often files are looked for and positions saved. Notices
	// from the system come sooner, but not on every file system.
	scanInterval = time.Second
	// rotationGrace is how long a rotation may take. A renamed file is still read
	// until it has been quiet that long, since its writer may not have reopened yet.
	rotationGrace = 5 * time.Second
)

// follower follows the files that a source's patterns name.
type follower struct {
	*Source
	env   *engine.Env
	files []*followed // oldest first
	// doubted holds when each new file that may be a copy was first seen.
	doubted map[identity]time.Time
	// changed wakes the follower, and listed tells it to look for files again.
	changed, listed chan struct{}
	watcher         *fsnotify.Watcher

	// The positions are saved on a goroutine of their own, since Send may block.
	mu     sync.Mutex
	toSave []*followed
	stored []byte
}

func newFollower(s *Source, env *engine.Env) (*follower, error) {
	_, err := loadCheckpoint(checkpointPath(env))
	return &follower{Source: s, env: env, changed: make(chan struct{}, 1), listed: make(chan struct{}, 1)}, err
}

func (w *follower) Close() error { return nil }

func (w *follower) Run(ctx context.Context, out engine.Outlet) error {
	saved, err := loadCheckpoint(checkpointPath(w.env))
	if err != nil {
		return err
	}
	for _, at := range cmp.Or(saved, &checkpoint{}).Files {
		w.files = append(w.files, follow(at, deviceOf(at.Path)))
	}
	stopBackground := w.startBackground()
	defer func() {
		for _, f := range w.files {
			f.close()
			f.tracker.Drain(out.Grace(), out)
		}
		stopBackground()
		w.publish()
		w.save()
	}()

	err = w.scan(saved == nil && w.Start == "end")
	w.locate()
	for ctx.Err() == nil {
		more, readErr := w.readAll(ctx, out)
		if fault := errors.Join(err, readErr); fault != nil && ctx.Err() == nil {
			w.env.Health.Trouble(fault)
		} else {
			w.env.Health.Recover()
		}
		if more {
			notify(w.changed)
		}
		select {
		case <-w.listed:
			err = w.scan(false)
		case <-w.changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// startBackground turns ticks and notices into signals, and saves the positions.
func (w *follower) startBackground() (stop func()) {
	var notices chan fsnotify.Event
	var overflows chan error
	if w.watcher, _ = fsnotify.NewWatcher(); w.watcher != nil {
		notices, overflows = w.watcher.Events, w.watcher.Errors
	}
	done, ticker := make(chan struct{}), time.NewTicker(scanInterval)
	var background sync.WaitGroup
	background.Go(func() {
		for {
			select {
			case notice := <-notices:
				if notice.Has(fsnotify.Write) {
					notify(w.changed)
				} else {
					notify(w.listed)
				}
			case <-overflows: //nolint:errcheck // the next scan finds whatever was missed
			case <-ticker.C:
				notify(w.listed)
				w.save()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		background.Wait()
		if ticker.Stop(); w.watcher != nil {
			w.watcher.Close()
		}
	}
}

// scan finds the files that match now. If fromEnd, new ones are read from their end.
func (w *follower) scan(fromEnd bool) (err error) {
	known, dirs, doubted := w.byIdentity(), map[string]bool{}, map[identity]time.Time{}
	for _, f := range w.files {
		f.matched = false
	}
	var found []*followed
	for _, pattern := range w.Paths {
		base, _ := doublestar.SplitPattern(filepath.ToSlash(string(pattern)))
		dirs[base] = true
		paths, matchErr := w.match(pattern)
		err = errors.Join(err, matchErr)
		for _, path := range paths {
			info, statErr := os.Stat(path)
			if statErr != nil || !info.Mode().IsRegular() || isCompressed(path) {
				continue
			}
			id := identify(path, info)
			if known[id] == nil {
				if since := cmp.Or(w.doubted[id], time.Now()); time.Since(since) < rotationGrace && w.mayBeCopy(path, info) {
					doubted[id] = since
					continue
				}
				known[id] = discover(path, path, info, fromEnd)
				found = append(found, known[id])
			}
			f := known[id]
			f.matched, f.wanted, f.name, dirs[filepath.Dir(path)] = true, time.Now(), path, true
		}
	}
	w.doubted = doubted
	for dir := range dirs {
		if w.watcher != nil {
			_ = w.watcher.Add(dir) // the next scan stands in for a watch that fails
		}
	}
	slices.SortStableFunc(found, olderFirst)
	w.files = append(w.files, found...)
	// A new file is on record before it is read, so that it is looked for after a
	// crash even if it has been rotated out of the patterns by then.
	if w.publish(); len(found) > 0 || fromEnd {
		w.save()
	}
	return err
}

// locate finds every file before any is read. A saved inode may be another file's by
// now, and would hide that one, or leave its own to be read again as a successor.
func (w *follower) locate() {
	taken := map[identity]*followed{}
	var moved []*followed
	for _, f := range w.files {
		if same, err := f.reopen(f.name, false); same || err != nil && !errors.Is(err, fs.ErrNotExist) {
			taken[identity{f.device, f.Inode}] = f
		} else {
			moved = append(moved, f)
		}
		f.close()
	}
	for _, f := range moved {
		if !w.lose(f, taken) {
			taken[identity{f.device, f.Inode}] = f
		}
		f.close()
	}
}

// mayBeCopy is reason to put a new file off. If the original is then truncated, the
// copy takes its place, and is not read from its start.
func (w *follower) mayBeCopy(path string, info os.FileInfo) bool {
	return slices.ContainsFunc(w.files, func(f *followed) bool { return f.mayBeCopiedTo(path, info) })
}

func (w *follower) byIdentity() map[identity]*followed {
	known := make(map[identity]*followed, len(w.files))
	for _, f := range w.files {
		if !f.ended {
			known[identity{f.device, f.Inode}] = f
		}
	}
	return known
}

// readAll gives each file a turn, and reports whether any has more.
func (w *follower) readAll(ctx context.Context, out engine.Outlet) (more bool, err error) {
	open := 0
	for i := 0; i < len(w.files); i++ {
		f := w.files[i]
		if f.ended || ctx.Err() != nil {
			continue
		}
		atEnd, readErr := w.readOne(ctx, out, f)
		if readErr != nil {
			err = errors.Join(err, fmt.Errorf("cannot follow %s: %w", f.name, readErr))
		}
		w.succeed(f)
		if more = more || !atEnd && readErr == nil; f.file != nil {
			if open++; open > w.MaxOpenFiles {
				f.close()
			}
		}
	}
	w.files = slices.DeleteFunc(w.files, func(f *followed) bool { return f.ended && f.finished.Load().Offset == f.Offset })
	w.publish()
	return more, err
}

// succeed puts the successors of a rotated file next in turn, once.
func (w *follower) succeed(f *followed) {
	if !f.matched && !f.succeeded && f.file != nil {
		w.files, f.succeeded = slices.Insert(w.files, slices.Index(w.files, f)+1, f.successors(w.byIdentity())...), true
	}
}

func (w *follower) readOne(ctx context.Context, out engine.Outlet, f *followed) (atEnd bool, err error) {
	if f.file == nil {
		if info, err := os.Stat(f.name); err == nil && f.matched && info.Size() == f.size && info.ModTime().Equal(f.modified) {
			return true, nil
		}
		if same, err := f.reopen(f.name, false); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		} else if !same && w.lose(f, w.byIdentity()) {
			return true, nil
		}
	}
	// It is not let go before its successors have been looked for.
	last := !f.matched && f.succeeded && time.Since(f.wanted) >= rotationGrace
	atEnd, err = f.read(ctx, out, w.Source, last)
	switch {
	case errors.Is(err, errReplaced):
		return w.lose(f, w.byIdentity()), nil
	case errors.Is(err, errDamaged):
		w.env.Log.Error("gave up the rest of a rotated file", "path", f.name, "line", f.Line, "error", err)
		w.succeed(f)
		f.close()
		f.ended = true
		return true, nil
	case atEnd && last:
		f.close()
		f.ended = true
	}
	return atEnd, err
}

// lose deals with a file that is no longer where it was: its unread lines may be
// in a rotated file nearby, and its name may now hold another file.
func (w *follower) lose(f *followed, taken map[identity]*followed) (ended bool) {
	if f.matched, f.size = false, -1; !f.relocate(f.name, taken) && !f.relocate(f.Path, taken) {
		if f.file == nil {
			w.env.Log.Warn("a followed file is gone, and with it any lines after the last one read", "path", f.Path, "line", f.Line)
		}
		f.close()
		f.ended = true
	}
	notify(w.listed)
	return f.ended
}

func (w *follower) publish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.toSave = append(w.toSave[:0], w.files...)
}

// save stores the finished prefix of each file, if anything has changed.
func (w *follower) save() {
	w.mu.Lock()
	defer w.mu.Unlock()
	saved := checkpoint{Version: checkpointVersion, Files: make([]position, len(w.toSave))}
	for i, f := range w.toSave {
		saved.Files[i] = *f.finished.Load()
	}
	content, err := json.Marshal(saved)
	if err == nil && !w.env.DryRun && !bytes.Equal(content, w.stored) {
		err = linefile.Replace(checkpointPath(w.env), content)
	}
	if err != nil {
		w.env.Log.Error("cannot save the read positions, so a restart would repeat lines", "error", err)
		return
	}
	w.stored = content
}
