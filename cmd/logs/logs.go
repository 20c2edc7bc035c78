// Package logs makes the process's logger: text or JSON, with secrets taken out
// and repeats folded.
package logs

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	// foldPeriod is how long the repeats of a warning or error are only counted.
	foldPeriod = 30 * time.Second
	// maxFolds bounds the memory of folding. Further lines are written as they come.
	maxFolds = 1000
)

// Options set a logger up.
type Options struct {
	JSON  bool
	Level slog.Level
	// Redact takes the secrets out of a message or a value.
	Redact func(string) string
}

// New returns a logger, and a function that writes the repeats counted so far.
func New(w io.Writer, options Options) (log *slog.Logger, flush func()) {
	settings := &slog.HandlerOptions{Level: options.Level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		return redact(a, options.Redact)
	}}
	var inner slog.Handler = slog.NewTextHandler(w, settings)
	if options.JSON {
		inner = slog.NewJSONHandler(w, settings)
	}
	shared := &folds{open: map[string]*fold{}}
	return slog.New(&folder{Handler: inner, folds: shared}), shared.flush
}

// redact runs before quoting, which could change how a secret is spelt.
func redact(a slog.Attr, hide func(string) string) slog.Attr {
	switch a.Value.Kind() {
	case slog.KindDuration:
		return slog.String(a.Key, a.Value.String())
	case slog.KindString, slog.KindAny:
		if text := a.Value.String(); hide(text) != text {
			return slog.String(a.Key, hide(text))
		}
	}
	return a
}

// folder writes a warning or error the first time, and then only how often it came again.
type folder struct {
	slog.Handler
	folds *folds
	// scope spells the attributes and groups that the handler has been given.
	scope string
}

func (f *folder) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &folder{f.Handler.WithAttrs(attrs), f.folds, fmt.Sprint(f.scope, attrs)}
}

func (f *folder) WithGroup(name string) slog.Handler {
	return &folder{f.Handler.WithGroup(name), f.folds, f.scope + name + "."}
}

func (f *folder) Handle(ctx context.Context, r slog.Record) error {
	if r.Level < slog.LevelWarn {
		return f.Handler.Handle(ctx, r)
	}
	var key strings.Builder
	fmt.Fprintln(&key, f.scope, r.Level, r.Message)
	r.Attrs(func(a slog.Attr) bool {
		fmt.Fprintln(&key, a)
		return true
	})
	if f.folds.repeats(key.String(), f.Handler, r) {
		return nil
	}
	return f.Handler.Handle(ctx, r)
}

type folds struct {
	mu   sync.Mutex
	open map[string]*fold
}

type fold struct {
	handler slog.Handler
	record  slog.Record
	repeats int
	timer   *time.Timer
}

func (f *folds) repeats(key string, handler slog.Handler, r slog.Record) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if seen := f.open[key]; seen != nil {
		seen.repeats, seen.record.Time = seen.repeats+1, r.Time
		return true
	}
	if len(f.open) < maxFolds {
		f.open[key] = &fold{handler: handler, record: r.Clone(), timer: time.AfterFunc(foldPeriod, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.end(key)
		})}
	}
	return false
}

func (f *folds) flush() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range f.open {
		f.end(key)
	}
}

func (f *folds) end(key string) {
	seen := f.open[key]
	if seen == nil {
		return
	}
	delete(f.open, key)
	if seen.timer.Stop(); seen.repeats > 0 {
		seen.record.AddAttrs(slog.Int("repeated", seen.repeats))
		_ = seen.handler.Handle(context.Background(), seen.record) // there is nowhere to report it
	}
}
