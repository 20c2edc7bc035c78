//go:build e2e && linux && soak

package faults

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var soakFor = flag.Duration("for", time.Hour, "how long the soak lasts")

// TestSoak reloads every two seconds under steady traffic, and compares what a
// copy uses in the second fifth of the run with what it uses in the last.
func TestSoak(t *testing.T) {
	const step, eventsPerStep = 2 * time.Second, 2000
	steps := int(*soakFor / step)
	c := newCluster(t, steps*eventsPerStep, "60s")
	r, start := c.copies[0], time.Now()
	samples := map[string][]float64{}
	for i := range steps {
		c.produce(eventsPerStep)
		c.write(r)
		c.reload(r, true)
		time.Sleep(time.Until(start.Add(time.Duration(i+1) * step)))

		var goroutines float64
		_, metrics := r.call(t, http.MethodGet, "/metrics")
		_, rest, _ := strings.Cut(metrics, "\ngo_goroutines ")
		if _, err := fmt.Sscan(rest, &goroutines); err != nil {
			t.Fatal(err)
		}
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.Process.Process.Pid))
		for name, value := range map[string]float64{"MiB": r.ResidentMiB(t), "goroutines": goroutines, "file descriptors": float64(len(descriptors))} {
			samples[name] = append(samples[name], value)
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for name, values := range samples {
		early, late := median(values[steps/5:2*steps/5]), median(values[4*steps/5:])
		if t.Logf("%s: %.0f early, %.0f late, over %d reloads", name, early, late, steps); late > early*1.2+3 {
			t.Errorf("%s grew", name)
		}
	}
	if b := c.audit(); b.repeated > 0 {
		t.Errorf("%d events came more than once", b.repeated)
	}
}
