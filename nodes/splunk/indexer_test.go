package splunk_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

func startTwo(t *testing.T, second hectest.Options) (a, b *hectest.Server, urls string) {
	a, b = hectest.Start(t, hectest.Options{}), hectest.Start(t, second)
	return a, b, a.URL + ", " + b.URL
}

// feedUntilUsed sends events from a number on until a server has some, and returns the next number.
func feedUntilUsed(t *testing.T, rig *pipetest.Rig, server *hectest.Server, next int) int {
	pipetest.Eventually(t, "the indexer to be used", func() bool {
		rig.Send(numbered(next, next+1)...)
		next++
		return server.Count() > 0
	})
	return next
}

func TestURLsTakeTurns(t *testing.T) {
	rig := newRig(t)
	a, b, urls := startTwo(t, hectest.Options{})
	rig.Run(pipeline(urls, oneByOne), numbered(0, 20)...)
	equal(t, []int{a.Count(), b.Count()}, []int{10, 10})
}

func TestAnIndexerThatFailsRestsAndHoldsNothingUp(t *testing.T) {
	rig := newRig(t)
	a, b, urls := startTwo(t, hectest.Options{Intercept: firstPosts(1, hectest.Code(9))})
	rig.Run(pipeline(urls, oneByOne, "concurrency: 1", "rest_after_error: 1h"), numbered(0, 20)...)
	wantOnce(t, numbered(0, 20), a)
	equal(t, b.Requests(hectest.EventEndpoint), 1)
	if log := rig.Stderr.String(); strings.Count(log, "resting an indexer") != 1 || strings.Contains(log, "holding") {
		t.Errorf("the log is %s", log)
	}
}

func TestAnIndexerThatWasDownIsUsedAgain(t *testing.T) {
	rig := newRig(t)
	a, b, urls := startTwo(t, hectest.Options{})
	b.Close()
	rig.Start(pipeline(urls, oneByOne, "rest_after_error: 20ms", "health_interval: 0s")).Send(numbered(0, 10)...)
	pipetest.Eventually(t, "the first events", func() bool { return a.Count() == 10 })
	b = hectest.Start(t, hectest.Options{Addr: b.Addr()})
	sent := feedUntilUsed(t, rig, b, 10)
	rig.Finish()
	wantOnce(t, numbered(0, sent), a, b)
	equal(t, a.Requests(hectest.HealthEndpoint), 0)
}

func TestAnUnhealthyIndexerIsLeftOutUntilItRecovers(t *testing.T) {
	rig := newRig(t)
	a, b, urls := startTwo(t, hectest.Options{Intercept: func(*hectest.Request) *hectest.Reply { return hectest.Code(18) }})
	rig.Start(pipeline(urls, oneByOne, "health_interval: 10ms"))
	awaitRequests(t, b, hectest.HealthEndpoint, 2)
	rig.Send(numbered(0, 10)...)
	pipetest.Eventually(t, "the first events", func() bool { return a.Count() == 10 })
	equal(t, b.Requests(hectest.EventEndpoint), 0)
	b.Configure(func(o *hectest.Options) { o.Intercept = nil })
	sent := feedUntilUsed(t, rig, b, 10)
	rig.Finish()
	wantOnce(t, numbered(0, sent), a, b)
}

func TestWithAllIndexersDownTheFlowHolds(t *testing.T) {
	rig := newRig(t)
	a, b, urls := startTwo(t, hectest.Options{})
	a.Close()
	b.Close()
	rig.Start(pipeline(urls, "rest_after_error: 1h", "health_interval: 1h")).Send(numbered(0, 10)...)
	contains(t, awaitFault(t, rig), "cannot reach")
	b = hectest.Start(t, hectest.Options{Addr: b.Addr()})
	rig.Finish()
	wantOnce(t, numbered(0, 10), b)
}

func TestURLsKeepAPrefixAndMayNameAnEndpoint(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Ack: true})
	proxy := httptest.NewServer(http.StripPrefix("/splunk", server))
	defer proxy.Close()
	urls := strings.Join([]string{proxy.URL + "/splunk/", server.URL + "/", server.URL + "/services/collector/event"}, ", ")
	rig.Run(pipeline(urls, oneByOne, quickPolls), numbered(0, 3)...)
	wantOnce(t, numbered(0, 3), server)
	equal(t, rig.Stderr.String(), "")
}

func TestRequestOptions(t *testing.T) {
	var last atomic.Pointer[hectest.Request]
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Intercept: func(r *hectest.Request) *hectest.Reply {
		last.Store(r)
		return nil
	}})
	rig.Run(pipeline(server.URL, "compression: gzip", "keep_alive: false", "auto_extract_timestamp: true"), `"a"`)
	wantOnce(t, []string{"a"}, server)
	r := last.Load()
	equal(t, []string{r.Header.Get("Content-Encoding"), r.Header.Get("Connection"), r.URL.RawQuery}, []string{"gzip", "close", "auto_extract_timestamp=true"})
}

func TestProbeChecksEveryURLAndWritesNothing(t *testing.T) {
	rig := newRig(t)
	plain, acking, urls := startTwo(t, hectest.Options{Ack: true})
	down := hectest.Start(t, hectest.Options{})
	down.Close()
	for yaml, want := range map[string]string{
		pipeline(urls):                         "",
		pipeline(acking.URL, "ack: on"):        "",
		pipeline(urls, "token: '{{ token }}'"): "",
		pipeline(urls, "ack: on"):              plain.URL + ` answered 400, "ACK is disabled"`,
		pipeline(urls, "token: wrong"):         "check `token`",
		pipeline(urls + ", " + down.URL):       "cannot reach " + down.URL,
		pipeline(plain.URL + "/web"):           "a wrong path",
	} {
		var got string
		if err := rig.Compile(yaml).Node("hec").Probe(t.Context(), new(engine.Env)); err != nil {
			got = err.Error()
		}
		if contains(t, got, want); want == "" {
			equal(t, got, "")
		}
	}
	equal(t, plain.Count()+acking.Count(), 0)
}
