package service

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/dataflow/dataflow/engine"
)

// terminal is standard error, with a last line that can be drawn again.
type terminal struct {
	out io.Writer

	mu    sync.Mutex
	drawn int // the width of the last line
	ended bool
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.erase()
	return t.out.Write(p)
}

func (t *terminal) erase() {
	if t.drawn > 0 {
		fmt.Fprintf(t.out, "\r%*s\r", t.drawn, "")
		t.drawn = 0
	}
}

func (t *terminal) draw(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		fmt.Fprintf(t.out, "\r%-*s", t.drawn, line)
		t.drawn = max(t.drawn, len(line))
	}
}

// end removes the last line for good.
func (t *terminal) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.erase()
	t.ended = true
}

// showProgress keeps a line of totals on a terminal, unless events go there too.
func (s *Service) showProgress(ctx context.Context) {
	if s.options.JSONLogs || !term.IsTerminal(int(os.Stderr.Fd())) {
		return
	}
	sharesScreen := term.IsTerminal(int(os.Stdout.Fd()))
	var before progress
	for before.time = time.Now(); engine.Sleep(ctx, 250*time.Millisecond); {
		now := s.progress()
		if now.read > 0 && (!sharesScreen || !now.prints && !s.options.DryRun) {
			line := now.since(before)
			if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
				line = line[:min(len(line), width-1)]
			}
			s.stderr.draw(line)
		}
		before = now
	}
}

type progress struct {
	time                  time.Time
	read, bytes, rejected uint64
	// size is the length of the input, or 0 if a source cannot know its own.
	size   float64
	prints bool
}

func (s *Service) progress() progress {
	p, sized := progress{time: time.Now()}, true
	for _, r := range s.Pipelines() {
		for _, n := range r.Nodes() {
			p.rejected += n.Stats.Rejected.Get()
			p.prints = p.prints || n.Type == "stdout"
			if n.Role != engine.SourceRole {
				continue
			}
			p.read, p.bytes = p.read+n.Stats.In.Get(), p.bytes+n.Stats.BytesIn.Get()
			if sized = sized && slices.Contains(n.Stats.Set.ListMetricNames(), n.Stats.Name("input_bytes")); sized {
				p.size += n.Stats.Gauge("input_bytes").Get()
			}
		}
	}
	if !sized {
		p.size = 0
	}
	return p
}

func (p progress) since(before progress) string {
	var line strings.Builder
	if p.size > 0 {
		// The counters leave out each record's line break.
		fmt.Fprintf(&line, "%3.0f%%  ", 100*min(float64(p.bytes+p.read)/p.size, 1))
	}
	rate := float64(p.read-min(before.read, p.read)) / p.time.Sub(before.time).Seconds()
	fmt.Fprintf(&line, "%s events read, %s, %s/s", humanize.Comma(int64(p.read)), humanize.IBytes(p.bytes), humanize.Comma(int64(rate)))
	if p.rejected > 0 {
		fmt.Fprintf(&line, ", %s rejected", humanize.Comma(int64(p.rejected)))
	}
	return line.String()
}
