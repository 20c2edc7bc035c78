package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	maxTaps = 16
	// tapBytes is how far a tap may fall behind before it skips events.
	tapBytes      = 4 << 20
	tapBlockBytes = 64 << 10
	// tapCheck is how often a tap looks whether a reload has replaced its node.
	tapCheck = 200 * time.Millisecond
)

// tapBuffer takes copies of events from the workers. All else, from masking to
// testing the condition, is done on the request's own goroutine.
type tapBuffer struct {
	wake    chan struct{}
	bytes   atomic.Int64
	skipped atomic.Int64

	mu     sync.Mutex
	blocks []*event.Block
	masks  []event.Mask // one for each event
}

func (b *tapBuffer) show(e *event.Event, mask event.Mask) {
	if b.bytes.Load() >= tapBytes {
		b.skipped.Add(1)
		return
	}
	// Even an empty event takes a slot.
	const slotBytes = 200
	size := e.Stored()
	b.mu.Lock()
	if len(b.blocks) == 0 || b.blocks[len(b.blocks)-1].Room() < size {
		b.blocks = append(b.blocks, event.NewBlock(max(size, tapBlockBytes)))
	}
	b.blocks[len(b.blocks)-1].Add(e)
	b.masks = append(b.masks, mask)
	b.bytes.Add(int64(size + slotBytes))
	b.mu.Unlock()
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// drain visits the events that have come, until visit returns false.
func (b *tapBuffer) drain(visit func(*event.Event, event.Mask) bool) bool {
	b.mu.Lock()
	blocks, masks := b.blocks, b.masks
	b.blocks, b.masks = nil, nil
	b.bytes.Store(0)
	b.mu.Unlock()
	for _, block := range blocks {
		for i := range block.Events {
			if !visit(&block.Events[i], masks[i]) {
				return false
			}
		}
		masks = masks[len(block.Events):]
		block.Release()
	}
	return true
}

// condition is a tap's `when`.
type condition struct {
	expr *exprs.Expr
	view *event.View
}

// compileCondition gives the expression no variables and no files to read.
func compileCondition(text string) (*condition, error) {
	index := event.NewIndex()
	var expr *exprs.Expr
	if text != "" {
		doc := dsl.Parse("when", event.AppendString([]byte("when: "), []byte(text)), dsl.Environment{
			LookupEnv: func(string) (string, bool) { return "", false },
			ReadFile:  func(string) ([]byte, error) { return nil, fs.ErrPermission },
		})
		if doc.Root != nil {
			scope := exprs.Scope{Doc: doc, Port: types.Unknown, Index: index, Now: time.Now}
			expr = scope.Condition(dsl.Expression{Node: doc.Root.Get("when")})
		}
		if problems := doc.Diagnostics(); problems.Failed() {
			return nil, errors.New("the condition is wrong: " + problems[0].Message)
		}
	}
	return &condition{expr, index.NewView(new(event.Arena))}, nil
}

// holds is false for an event on which the condition fails.
func (c *condition) holds(e *event.Event) bool {
	c.view.Arena.Reset()
	c.view.Load(e)
	ok, err := c.expr.Test(c.view)
	return ok && err == nil
}

// tapLine returns the line for an event, or nil if the condition does not hold.
// The condition sees the event masked, or it could be used to guess a secret.
func (s *server) tapLine(e *event.Event, mask event.Mask, when *condition) []byte {
	if len(mask) == 0 && !when.holds(e) {
		return nil
	}
	safe := mask.Apply(e)
	shown := event.Event{Kind: safe.Kind, Body: []byte(s.Redact(string(safe.Body)))}
	if shown.Kind == event.JSON && event.Validate(shown.Body) != nil {
		shown.Kind = event.Text
	}
	meta := []byte(s.Redact(string(safe.Meta)))
	if event.Validate(meta) != nil {
		meta = []byte("{}")
	}
	// Stars in place of the time cannot be restored, and leave the rest unset.
	if _ = shown.RestoreMeta(meta); !when.holds(&shown) {
		return nil
	}
	line := shown.AppendJSONLine([]byte(`{"event":`))
	return append(event.AppendCompact(append(line, `,"meta":`...), meta), "}\n"...)
}

// attachment keeps a tap on a node by its name. The engine's own tap lasts only
// as long as the node, which a reload may remove and a later one put back.
type attachment struct {
	*server
	target string
	buffer *tapBuffer
	node   *engine.Stats // stands for the node's identity
	detach func()
}

func (a *attachment) renew() error {
	running, port, err := a.Resolve(a.target)
	if err != nil {
		return err
	}
	nodes := running.Nodes()
	i := slices.IndexFunc(nodes, func(n engine.NodeState) bool { return n.Name == port.Node })
	if i >= 0 && nodes[i].Stats == a.node {
		return nil
	}
	detach, err := running.Attach(&engine.Tap{Port: port, Show: a.buffer.show})
	if err != nil {
		return err
	}
	a.detach()
	a.target, a.detach = running.Name()+"/"+port.String(), detach
	if i >= 0 {
		a.node = nodes[i].Stats
	}
	return nil
}

// tap streams lines of {"event", "meta"}, with a {"notice"} where there is a gap.
func (s *server) tap(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	when, err := compileCondition(query.Get("when"))
	limit, limitErr := strconv.ParseUint(query.Get("limit"), 10, 63)
	if limitErr != nil && query.Has("limit") {
		err = errors.New("the limit must be a whole number")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case s.taps <- struct{}{}:
		defer func() { <-s.taps }()
	default:
		http.Error(w, fmt.Sprintf("%d taps are open already", maxTaps), http.StatusTooManyRequests)
		return
	}
	a := &attachment{server: s, target: query.Get("node"), buffer: &tapBuffer{wake: make(chan struct{}, 1)}, detach: func() {}}
	if err := a.renew(); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	defer func() { a.detach() }()
	w.Header().Set("Content-Type", "application/x-ndjson")
	a.stream(r.Context(), w, when, limit)
}

func (a *attachment) stream(ctx context.Context, w http.ResponseWriter, when *condition, limit uint64) {
	notice := func(text string) { fmt.Fprintf(w, "{\"notice\":%s}\n", event.AppendString(nil, []byte(text))) }
	var sent uint64
	send := func(e *event.Event, mask event.Mask) bool {
		line := a.tapLine(e, mask, when)
		if line == nil {
			return true
		}
		_, err := w.Write(line)
		sent++
		return err == nil && sent != limit
	}
	check := time.NewTicker(tapCheck)
	defer check.Stop()
	for gone := false; http.NewResponseController(w).Flush() == nil; {
		select {
		case <-ctx.Done():
			a.buffer.drain(send)
			return
		case <-a.buffer.wake:
			if !a.buffer.drain(send) {
				return
			}
		case <-check.C:
			if skipped := a.buffer.skipped.Swap(0); skipped > 0 {
				notice(fmt.Sprintf("skipped %d events to keep up", skipped))
			}
			err := a.renew()
			if err != nil && !gone {
				notice("a reload has removed " + a.target + "; waiting for it to come back")
			}
			gone = err != nil
		}
	}
}
