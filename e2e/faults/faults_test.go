//go:build e2e && linux

// Package faults runs copies of the binary between real servers, injects faults
// from a seed, and checks every event against a ledger kept outside them.
package faults

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the events and the faults")
	faultCount = flag.Int("faults", 20, "how many faults to inject")
	eventCount = flag.Int("events", 300_000, "how many events to send")
)

func TestMain(m *testing.M) { harness.Main(m) }

// fault does its harm, undoes it, and reports whether it met traffic.
type fault struct {
	name   string
	inject func(*cluster, *replica) (hit bool)
}

var orderly = []fault{
	{"SIGTERM", underLoad(func(c *cluster, r *replica) { r.Stop(c); c.start(r) })},
	{"a copy joins or leaves", underLoad(joinOrLeave)},
	{"a good reload", underLoad(func(c *cluster, r *replica) { c.write(r); c.reload(r, true) })},
	{"a bad reload", underLoad(func(c *cluster, r *replica) {
		harness.WriteFile(c, r.dir, "pipeline.yaml", pipeline+"  typo: {type: stdout, inputs: [nothing]}\n")
		c.reload(r, false)
	})},
}

var violent = []fault{
	{"kill -9", underLoad(func(c *cluster, r *replica) { r.Kill(); c.start(r) })},
	{"SIGSTOP past the session timeout", underLoad(func(_ *cluster, r *replica) {
		r.Signal(syscall.SIGSTOP)
		time.Sleep(4 * time.Second)
		r.Signal(syscall.SIGCONT)
	})},
	{"InfluxDB is killed", underLoad(func(c *cluster, _ *replica) { c.influx.Process.Kill(); c.influx.Start(c.T) })},
	{"the indexer restarts and forgets its acks", underLoad(func(c *cluster, _ *replica) { c.hec.Restart() })},
	{"a full disk", fullDisk},
	{"HEC statuses", hecStatuses},
	{"a reset after a request took effect", atHEC(2, func(r *hectest.Request, _ int) *hectest.Reply { r.LoseReply = true; return nil })},
	{"a stall past the timeout", atHEC(1, func(*hectest.Request, int) *hectest.Reply { time.Sleep(2500 * time.Millisecond); return nil })},
	{"data is accepted and lost before its ack", func(c *cluster, r *replica) bool {
		c.hec.Configure(func(o *hectest.Options) { o.NeverAck = true })
		defer c.hec.Configure(func(o *hectest.Options) { o.NeverAck = false })
		return atHEC(3, func(*hectest.Request, int) *hectest.Reply { return nil })(c, r)
	}},
}

var brokerRestart = fault{"the broker restarts", underLoad(func(c *cluster, _ *replica) { c.kafka.Stop(c); c.kafka.Start(c.T) })}

// underLoad counts a fault as a hit if events were arriving, with more behind them.
func underLoad(harm func(*cluster, *replica)) func(*cluster, *replica) bool {
	return func(c *cluster, r *replica) bool {
		before := c.progress()
		flowing := within(15*time.Second, func() bool { return c.progress() > before })
		pending := c.lag() > 0
		harm(c, r)
		return flowing && pending
	}
}

func within(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	return holds()
}

func joinOrLeave(c *cluster, r *replica) {
	if out := slices.IndexFunc(c.copies, func(r *replica) bool { return r.Process == nil }); out >= 0 {
		c.start(c.copies[out])
		return
	}
	r.Stop(c)
	r.Process = nil
}

func (c *cluster) reload(r *replica, good bool) {
	if status, body := r.call(c.T, http.MethodPost, "/reload"); (status == http.StatusOK) != good {
		c.Fatalf("the reload was answered %d: %s", status, body)
	}
}

// atHEC meddles with the next few data requests.
func atHEC(requests int, meddle func(r *hectest.Request, n int) *hectest.Reply) func(*cluster, *replica) bool {
	return func(c *cluster, _ *replica) bool {
		var seen atomic.Int64
		c.hec.Configure(func(o *hectest.Options) {
			o.Intercept = func(r *hectest.Request) *hectest.Reply {
				if !r.IsData() {
					return nil
				}
				if n := int(seen.Add(1)); n <= requests {
					return meddle(r, n-1)
				}
				return nil
			}
		})
		defer c.hec.Configure(func(o *hectest.Options) { o.Intercept = nil })
		within(3*time.Second, func() bool { return seen.Load() >= int64(requests) })
		return within(15*time.Second, func() bool { return seen.Load() > 0 })
	}
}

// refusals is every answer that leaves a request unindexed. Codes 0, 24 and 25 accept it.
var refusals = func() (replies []*hectest.Reply) {
	for code := 1; code <= 28; code++ {
		if reply := hectest.Code(code); slices.Contains([]int{6, 12, 13, 15}, code) {
			replies = append(replies, reply.At(0))
		} else if code != 24 && code != 25 {
			replies = append(replies, reply)
		}
	}
	for _, status := range []int{200, 303, 404, 408, 413, 429, 502, 504} {
		replies = append(replies, hectest.Page(status))
	}
	return replies
}()

func hecStatuses(c *cluster, r *replica) bool {
	return atHEC(4, func(*hectest.Request, int) *hectest.Reply { return refusals[int(c.refusalsSent.Add(1))%len(refusals)] })(c, r)
}

// fullDisk caps the size of every copy's files, which cuts writes short as a full disk does.
func fullDisk(c *cluster, _ *replica) bool {
	limit := func(r *replica, bytes uint64) {
		harness.Must(c, unix.Prlimit(r.Process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	for _, r := range c.running() {
		var size int64
		if info, err := os.Stat(filepath.Join(r.dir, "audit.ndjson")); err == nil {
			size = info.Size()
		}
		limit(r, uint64(size)+40)
		defer limit(r, unix.RLIM_INFINITY)
	}
	return within(15*time.Second, func() bool {
		return slices.ContainsFunc(c.running(), func(r *replica) bool {
			status, _ := r.call(c.T, http.MethodGet, "/readyz")
			return status != http.StatusOK
		})
	})
}

// endure injects faults in a seeded order, each kind in turn, with events produced before each.
func (c *cluster) endure(kinds []fault, count, events int) {
	injected, hits := map[string]int{}, map[string]int{}
	var order []fault
	for i := range count {
		if len(order) == 0 {
			order = slices.Clone(kinds)
			c.random.Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] })
		}
		next, running := order[0], c.running()
		order = order[1:]
		c.produce((i+1)*events/count - c.produced)
		if injected[next.name]++; next.inject(c, running[c.random.IntN(len(running))]) {
			hits[next.name]++
		}
	}
	total := 0
	for _, kind := range kinds {
		total += hits[kind.name]
		c.Logf("%s: %d injected, %d met traffic", kind.name, injected[kind.name], hits[kind.name])
		if injected[kind.name] >= 3 && hits[kind.name] == 0 {
			c.Errorf("%s never met traffic", kind.name)
		}
	}
	if total < count*3/4 {
		c.Errorf("only %d of %d faults met traffic", total, count)
	}
	// Fresh events must still flow.
	c.settle()
	c.produce(freshEvents)
}

const freshEvents = 100

func TestFaultsLoseNothing(t *testing.T) {
	c := newCluster(t, *eventCount+freshEvents, "2s")
	c.endure(slices.Concat(orderly, violent, []fault{brokerRestart}), *faultCount, *eventCount)
	c.audit()
}

func TestOrderlyChangesRepeatNothing(t *testing.T) {
	c := newCluster(t, *eventCount/2+freshEvents, "60s")
	c.endure(orderly, *faultCount/2, *eventCount/2)
	if b := c.audit(); b.repeated > 0 {
		t.Errorf("%d events came more than once", b.repeated)
	}
}
