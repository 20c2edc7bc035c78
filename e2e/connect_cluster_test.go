//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

func TestConnectClusterOutlivesItsWorkers(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var refusing atomic.Bool
	indexed := map[string]bool{}
	hec := hectest.Start(t, hectest.Options{
		OnEvent: func(e hectest.Event) {
			mu.Lock()
			defer mu.Unlock()
			indexed[e.Text()] = true
		},
		Intercept: func(*hectest.Request) *hectest.Reply {
			if refusing.Load() {
				return hectest.Page(http.StatusServiceUnavailable)
			}
			return nil
		},
	})
	kafka, jvm, group, sink := harness.SharedKafka(t), harness.FreeAddress(t), harness.Unique("cluster"), harness.Unique("splunk")
	logs, beans, produced := kafka.Topic(t, 6), kafka.Topic(t, 1), 0
	produce := func() {
		kafka.Produce(t, logs, 600, func(i int) []byte { return fmt.Appendf(nil, `{"n":%d}`, produced+i) })
		produced += 600
	}
	awaitDelivery := func() {
		harness.Eventually(t, "every event", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(indexed) == produced
		})
	}
	jmxFixture(t, jvm, 1)

	workers := map[string]*connectWorker{}
	var last *connectWorker
	for range 3 {
		last = startConnectWorker(t, group)
		workers[last.address] = last
	}
	// awaitAgreement waits until all run the sink, and know that they do.
	awaitAgreement := func() {
		for _, w := range workers {
			harness.Eventually(t, "the sink on every worker", func() bool { return slices.Equal(w.hosts(t, sink), slices.Sorted(maps.Keys(workers))) })
		}
	}
	// onlyPoller returns the worker that all name for the source, and checks that no other has polled.
	onlyPoller := func() (poller *connectWorker) {
		for _, w := range workers {
			harness.Eventually(t, "a poll by the worker that the status names", func() bool {
				hosts := w.hosts(t, "jmx")
				return len(hosts) == 1 && workers[hosts[0]] != nil && workers[hosts[0]].read(t, "jmx") > 0
			})
		}
		for _, w := range workers {
			if w.read(t, "jmx") == 0 {
				continue
			} else if poller != nil {
				t.Fatalf("both %s and %s have polled", poller.address, w.address)
			}
			poller = w
		}
		return poller
	}

	last.call(t, "PUT /connectors/"+sink+"/config", fmt.Sprintf(
		`{"connector.class": %q, "tasks.max": 3, "topics": %q, "splunk.hec.uri": %q, "splunk.hec.token": %q}`, connectSplunkClass, logs, hec.URL, hectest.Token))
	awaitAgreement()
	last.call(t, "PUT /connectors/jmx/config", fmt.Sprintf(`{"connector.class": %q, "topic": %q, "jmx.url": %q}`, connectJMXClass, beans, connectJMXURL(jvm)))
	for _, w := range workers {
		if names := w.call(t, "GET /connectors", ""); names != `["jmx","`+sink+`"]` {
			t.Fatalf("%s lists %s", w.address, names)
		}
	}

	for len(workers) > 1 {
		// The victim dies holding events that Splunk has not taken.
		victim := onlyPoller()
		refusing.Store(true)
		harness.Eventually(t, "the victim to get partitions", func() bool {
			before := victim.read(t, sink)
			produce()
			return victim.read(t, sink) > before
		})
		victim.Kill()
		delete(workers, victim.address)
		refusing.Store(false)
		awaitDelivery()
		awaitAgreement()
	}
	onlyPoller().Stop(t)

	// The connectors outlive the last worker too.
	clear(workers)
	last = startConnectWorker(t, group)
	workers[last.address] = last
	produce()
	awaitDelivery()
	onlyPoller().Stop(t)
}
