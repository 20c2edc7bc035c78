package engine

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	// quietPeriod is the least time between two log lines about one node's faults.
	quietPeriod = 30 * time.Second
	// A fault's first few changes of cause are logged sooner: a server that has come
	// back and refuses the token is news.
	newCausePeriod = 3 * time.Second
	fewCauses      = 3
)

// Health is whether a node can do its work. It logs a fault when it begins and
// when it ends, not at every retry.
type Health struct {
	log   *slog.Logger
	fault atomic.Pointer[Fault]

	mu sync.Mutex
	// causes holds the last few that have been logged for the present fault.
	causes    []string
	lastLog   time.Time
	rejection time.Time // when one was last logged
}

// Fault is why a node holds the flow.
type Fault struct {
	Err   error
	Since time.Time
}

// Trouble reports that the node cannot go on for now. The error should say what
// a person can do about it.
func (h *Health) Trouble(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fault := &Fault{err, time.Now()}
	if earlier := h.fault.Load(); earlier != nil {
		fault.Since = earlier.Since
	}
	h.fault.Store(fault)
	quiet := quietPeriod
	if len(h.causes) > 0 && len(h.causes) < fewCauses {
		quiet = newCausePeriod
	}
	if cause := strings.Map(dropDigit, err.Error()); time.Since(h.lastLog) >= quiet && !slices.Contains(h.causes, cause) {
		h.log.Error("holding the flow, and trying again", "error", err.Error())
		h.causes, h.lastLog = append(h.causes[max(len(h.causes)-fewCauses, 0):], cause), time.Now()
	}
}

// dropDigit keeps a new port or count from passing for a new cause.
func dropDigit(r rune) rune {
	if unicode.IsDigit(r) {
		return -1
	}
	return r
}

// Recover reports that the node works. It is cheap to call when it already did.
func (h *Health) Recover() {
	if h.fault.Load() == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if fault := h.fault.Swap(nil); fault != nil && h.causes != nil {
		h.log.Info("recovered", "after", time.Since(fault.Since).Round(time.Millisecond))
		h.causes = nil
	}
}

// Forget drops the fault of a node that has stopped, which is no recovery.
func (h *Health) Forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault.Store(nil)
	h.causes, h.lastLog = nil, time.Time{}
}

// Fault returns the present fault, or nil.
func (h *Health) Fault() *Fault { return h.fault.Load() }

// noteRejection logs a sample of the reasons for which the node rejects events.
func (h *Health) noteRejection(reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.rejection) >= quietPeriod {
		h.log.Warn("rejected an event", "error", reason)
		h.rejection = time.Now()
	}
}

// rearm lets the next fault be logged at once: after a reload it is news.
func (h *Health) rearm() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastLog = time.Time{}
	clear(h.causes)
}

// reset forgets a fault whose source has been replaced.
func (h *Health) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault.Store(nil)
	h.lastLog, h.causes = time.Time{}, nil
}

// Backoff is the wait after a number of failures in a row: from 100 ms, doubling
// to 5 s, less up to half for jitter.
func Backoff(failures int) time.Duration {
	wait := min(100*time.Millisecond<<min(max(failures-1, 0), 6), 5*time.Second)
	return wait - rand.N(wait/2)
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
