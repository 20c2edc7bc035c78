//go:build e2e && splunkconnector && linux

package e2e

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/generate"
)

// BenchmarkSplunkConnector logs what the connector and its import spend on one topic.
// CPU is counted over the last two thirds of the records, once the JVM has warmed up.
//
//	go test -tags e2e,splunkconnector -run '^$' -bench SplunkConnector -benchtime 1x ./e2e
func BenchmarkSplunkConnector(b *testing.B) {
	const warmUp, measured = 1_000_000, 2_000_000
	kafka, random := harness.SharedKafka(b), rand.New(rand.NewPCG(8, 8))
	topic := kafka.Topic(b, 3)
	kafka.Produce(b, topic, warmUp+measured, func(i int) []byte { return generate.AppendLog(nil, random, int64(i), time.Now()) })

	measure := func(b *testing.B, settings string, start func(map[string]string) *harness.Process) (cpuPerEvent, peakMiB float64) {
		var events atomic.Int64
		// It only counts, since it shares the machine with what is measured.
		hec := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			events.Add(int64(bytes.Count(body, []byte("trace_id"))))
			_, _ = io.WriteString(w, `{"text":"Success","code":0}`)
		}))
		defer hec.Close()
		process := start(withSettings(splunkConnector(topic, hec.URL, quickConnector...), settings))
		defer process.Kill()
		await := func(count int64) (cpu time.Duration, seen int64) {
			for seen < count {
				harness.Eventually(b, "more events", func() bool { return events.Load() > seen })
				time.Sleep(10 * time.Millisecond)
				seen = events.Load()
			}
			return process.CPUSoFar(b), seen
		}
		cpuBefore, before := await(warmUp)
		cpuAfter, after := await(warmUp + measured)
		return float64((cpuAfter - cpuBefore).Microseconds()) / float64(after-before), process.PeakMiB(b)
	}
	for _, converter := range [][2]string{{"StringConverter", ""}, {"JsonConverter", asJSON}} {
		b.Run(converter[0], func(b *testing.B) {
			theirCPU, theirMiB := measure(b, converter[1], func(config map[string]string) *harness.Process {
				// The options of Kafka's own start script, in place of the harness's.
				worker := startSplunkWorker(b, strings.Fields("-Xms256M -Xmx2G -XX:TieredStopAtLevel=4 -XX:-UseSerialGC -XX:+UseG1GC "+
					"-XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 -XX:MaxInlineLevel=15")...)
				worker.Create(b, config)
				return worker.Process
			})
			ourCPU, ourMiB := measure(b, converter[1], func(config map[string]string) *harness.Process { return runConnector(b, kafka, config) })
			b.Logf("the connector: %.2f µs of CPU an event, %.0f MiB at the peak", theirCPU, theirMiB)
			b.Logf("its import: %.2f µs (%.0f%%), %.0f MiB (%.0f%%)", ourCPU, 100*ourCPU/theirCPU, ourMiB, 100*ourMiB/theirMiB)
		})
	}
}
