//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

// BenchmarkConnect logs how soon a new connector delivers, and what idle ones cost.
//
//	go test -tags e2e -run '^$' -bench Connect -benchtime 1x ./e2e
func BenchmarkConnect(b *testing.B) {
	const connectors, mostMiB = 100, 300
	kafka, hec := harness.SharedKafka(b), hectest.Start(b, hectest.Options{})
	topic, prefix, admin := kafka.Topic(b, 3), harness.Unique("idle"), kadm.NewClient(kafka.Client(b))
	kafka.Produce(b, topic, 3, func(int) []byte { return []byte(`{"a":1}`) })
	w := startConnectWorker(b, harness.Unique("cluster"))
	create := func(i int) {
		w.call(b, fmt.Sprintf("PUT /connectors/%s-%d/config", prefix, i), fmt.Sprintf(
			`{"connector.class": %q, "topics": %q, "splunk.hec.uri": %q, "splunk.hec.token": %q}`, connectSplunkClass, topic, hec.URL, hectest.Token))
	}
	create(0)
	harness.Eventually(b, "the first connector's events", func() bool { return hec.Count() == 3 })

	posted, group := time.Now(), "connect-"+prefix+"-1"
	create(1)
	harness.Eventually(b, "the group to form", func() bool {
		groups, _ := admin.DescribeGroups(b.Context(), group)
		return groups[group].State == "Stable"
	})
	formed := time.Now()
	harness.Eventually(b, "the first event", func() bool { return hec.Count() > 3 })
	b.Logf("first event: %s after the request, %s after the group formed", time.Since(posted), time.Since(formed))

	for i := 2; i < connectors; i++ {
		create(i)
	}
	harness.Eventually(b, "every connector's events", func() bool { return hec.Count() >= 3*connectors })
	const idle = 20 * time.Second
	before := w.CPUSoFar(b)
	time.Sleep(idle)
	b.Logf("%d idle connectors: %.0f MiB resident, %.0f MiB at the peak, %s of CPU in %s", connectors, w.ResidentMiB(b), w.PeakMiB(b), w.CPUSoFar(b)-before, idle)
	if w.PeakMiB(b) > mostMiB {
		b.Errorf("that is over %d MiB", mostMiB)
	}
	w.Stop(b)
}
