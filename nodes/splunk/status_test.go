package splunk_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/splunk"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

var oversized = fmt.Sprintf(`{"big":%q}`, strings.Repeat("x", 300))

func TestOneBadEventCostsOnlyItself(t *testing.T) {
	for _, ack := range []bool{false, true} {
		for _, position := range []int{0, 30, 499} {
			t.Run(fmt.Sprint("ack ", ack, " at ", position), func(t *testing.T) {
				rig, good := newRig(t), numbered(0, 499)
				server := hectest.Start(t, hectest.Options{MaxEventBytes: 200, Ack: ack})
				rig.Run(pipeline(server.URL, "ack_poll_interval: 5ms"), slices.Insert(slices.Clone(good), position, oversized)...)
				wantOnce(t, good, server)
				rejected := rig.Rejected()
				if len(rejected) != 1 || rejected[0].Payload != oversized {
					t.Fatalf("rejected %+v", rejected)
				}
				contains(t, rejected[0].Error, `"Invalid data format" (code 6)`)
			})
		}
	}
}

func TestAnyMixOfBadEventsIsSortedOut(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		rig := pipetest.New(t, splunk.Nodes)
		server := hectest.Start(t, hectest.Options{MaxEventBytes: 200, MaxRequestBytes: 900, Indexes: []string{"a", "b"}})
		defer server.Close()
		var lines, good, bad []string
		for n, kind := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "b", "x", "y", "big"}), 1, 30).Draw(r, "kinds") {
			line := fmt.Sprintf(`{"n":%d,"index":%q}`, n, kind)
			if kind == "big" {
				line = oversized
			}
			if lines = append(lines, line); kind == "a" || kind == "b" {
				good = append(good, line)
			} else {
				bad = append(bad, line)
			}
		}
		// Wiring the port spares each run an fsync.
		printed := rig.Run(pipeline(server.URL, "index: '{{ index }}'")+"  bad: {type: stdout, inputs: [hec.rejected]}\n", lines...)
		if slices.Sort(good); !slices.Equal(indexed(server), good) || len(printed) != len(bad) {
			r.Fatalf("indexed %v\nrejected %v", indexed(server), printed)
		}
	})
}

func TestARefusalThatNamesNoEventIsBisected(t *testing.T) {
	for name, reply := range map[string]*hectest.Reply{
		"no number": hectest.Code(15), "out of range": hectest.Code(12).At(9000), "negative": hectest.Code(13).At(-1),
		"no data": hectest.Code(5), "too large": hectest.Page(http.StatusRequestEntityTooLarge),
	} {
		t.Run(name, func(t *testing.T) {
			rig := newRig(t)
			server := hectest.Start(t, hectest.Options{Intercept: func(r *hectest.Request) *hectest.Reply {
				if bytes.Contains(r.Content, []byte("poison")) {
					return reply
				}
				return nil
			}})
			rig.Run(pipeline(server.URL), slices.Insert(numbered(0, 40), 17, `"poison"`)...)
			wantOnce(t, numbered(0, 40), server)
			equal(t, len(rig.Rejected()), 1)
		})
	}
}

func TestFaultsOfTheServerHoldAndLoseNothing(t *testing.T) {
	redirect := hectest.Page(http.StatusSeeOther)
	redirect.Header.Set("Location", "/en-US/account/login?return_to=x")
	replies := map[*hectest.Reply]string{
		redirect:                            "a web interface or a login page",
		hectest.Page(http.StatusNotFound):   "the URL seems to be a proxy",
		hectest.Page(http.StatusBadRequest): "the URL seems to be a proxy",
		hectest.Page(http.StatusBadGateway): "502",
		hectest.Page(http.StatusOK):         "not HEC's reply",
		{Status: 200, Body: `{"ok":true}`}:  "not HEC's reply",
		hectest.Code(17):                    "not HEC's reply",
		hectest.Code(9).At(10):              "(code 9)",
		{Status: http.StatusRequestTimeout}: "408",
	}
	for _, code := range []int{1, 2, 3, 4, 21, 22} {
		replies[hectest.Code(code)] = "check `token`"
	}
	for _, code := range []int{8, 10, 11, 16, 18, 19, 20, 23, 26, 27, 28} {
		replies[hectest.Code(code)] = fmt.Sprintf("(code %d)", code)
	}
	// All wait out their backoff together.
	t.Parallel()
	var checks []func()
	for reply, want := range replies {
		rig, server := pipetest.New(t, splunk.Nodes), hectest.Start(t, hectest.Options{Intercept: firstPosts(1, reply)})
		rig.Start(pipeline(server.URL)).Send(numbered(0, 20)...)
		checks = append(checks, func() {
			rig.Finish()
			contains(t, awaitFault(t, rig), want)
			wantOnce(t, numbered(0, 20), server)
			equal(t, len(rig.Rejected()), 0)
		})
	}
	for _, check := range checks {
		check()
	}
}

func TestNearlyFullMeansAccepted(t *testing.T) {
	for _, code := range []int{24, 25} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			rig, server := newRig(t), hectest.Start(t, hectest.Options{Intercept: firstPosts(1, hectest.Code(code))})
			rig.Run(pipeline(server.URL), `"once"`)
			equal(t, server.Requests(hectest.EventEndpoint), 1)
			equal(t, len(rig.Rejected()), 0)
		})
	}
}

func TestAWrongTokenIsMendedByAReload(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{})
	rig.Start(pipeline(server.URL, "token: not-the-token")).Send(numbered(0, 20)...)
	if log := awaitFault(t, rig); strings.Contains(log, "not-the-token") {
		t.Errorf("the log shows the token: %s", log)
	}
	rig.Reload(pipeline(server.URL))
	rig.Finish()
	wantOnce(t, numbered(0, 20), server)
}

func TestARefusedIndexHoldsOrRejectsByWhoChoseIt(t *testing.T) {
	for _, endpoint := range []string{"event", "raw"} {
		t.Run(endpoint, func(t *testing.T) {
			rig, server := newRig(t), hectest.Start(t, hectest.Options{Indexes: []string{"app"}})
			good, fallback := `{"index":"app"}`, `{"n":1}`
			rig.Start(pipeline(server.URL, "endpoint: "+endpoint, `index: "{{ index ?? 'main' }}"`)).Send(fallback, good, `{"index":"typo"}`, good)
			contains(t, awaitFault(t, rig), `may not write to the index \"main\"`)
			pipetest.Eventually(t, "the others to finish", func() bool { return server.Count() == 2 && len(rig.Rejected()) == 1 })
			contains(t, rig.Rejected()[0].Error, `may not write to the index "typo"`)

			server.Configure(func(o *hectest.Options) { o.Indexes = []string{"app", "main"} })
			rig.Finish()
			wantOnce(t, []string{good, good, fallback}, server)
			equal(t, len(rig.Rejected()), 1)
		})
	}
}

func TestIndexesFromEventsShareRequests(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{})
	rig.Run(pipeline(server.URL, "index: 'index_{{ n }}'"), numbered(0, 500)...)
	if requests := server.Requests(hectest.EventEndpoint); server.Count() != 500 || requests > 10 {
		t.Errorf("%d events in %d requests", server.Count(), requests)
	}
}

func TestARefusedIndexStopsCostingARequestForEachEvent(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Indexes: []string{"index_0"}})
	rig.Start(pipeline(server.URL, "index: 'index_{{ n % 2 }}'")).Send(numbered(1, 2)...)
	pipetest.Eventually(t, "a rejection", func() bool { return len(rig.Rejected()) == 1 })
	rig.Send(numbered(2, 1002)...)
	pipetest.Eventually(t, "the rest", func() bool { return len(rig.Rejected()) == 501 && server.Count() == 500 })
	if requests := server.Requests(hectest.EventEndpoint); requests > 20 {
		t.Errorf("%d requests", requests)
	}
	server.Configure(func(o *hectest.Options) { o.Indexes = nil })
	rig.Send(numbered(1, 2)...)
	rig.Finish()
	equal(t, server.Count(), 501)
}

func TestARefusedTokenHoldsOrRejectsByWhoChoseIt(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Tokens: []string{"team-a"}})
	rig.Start(pipeline(server.URL, `token: "{{ token ?? 'shared' }}"`)).
		Send(`{"n":1}`, `{"token":"team-a"}`, `{"token":"guessed"}`, `{"token":"a\r\nX-Other: b"}`)
	contains(t, awaitFault(t, rig), "check `token`")
	server.Configure(func(o *hectest.Options) { o.Tokens = []string{"team-a", "shared"} })
	rig.Finish()
	wantOnce(t, []string{`{"n":1}`, `{"token":"team-a"}`}, server)
	if rejected := fmt.Sprint(rig.Rejected()); len(rig.Rejected()) != 2 || strings.Contains(rejected, "guessed") {
		t.Errorf("rejected %s", rejected)
	}
}

func TestRetryLimitsReject(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Intercept: firstPosts(100, hectest.Code(9))})
	rig.Run(pipeline(server.URL, "retry: {max_attempts: 2}"), `"lost cause"`)
	equal(t, server.Requests(hectest.EventEndpoint), 2)
	contains(t, rig.Rejected()[0].Error, "gave up after 2 attempts")
}

func TestASlowServerMeetsTheTimeout(t *testing.T) {
	var stalled atomic.Bool
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Intercept: func(r *hectest.Request) *hectest.Reply {
		if stalled.Swap(true) {
			return nil
		}
		<-r.Context().Done()
		return hectest.Code(9)
	}})
	rig.Run(pipeline(server.URL, "timeout: 200ms"), `"late"`)
	contains(t, awaitFault(t, rig), "did not answer within the `timeout`")
	wantAtLeastOnce(t, []string{"late"}, server)
}
