package splunk_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

const (
	quickPolls = "ack_poll_interval: 10ms"
	oneByOne   = "batch: {max_events: 1}"
)

func awaitRequests(t *testing.T, server *hectest.Server, endpoint hectest.Endpoint, n int) {
	t.Helper()
	pipetest.Eventually(t, "requests to "+string(endpoint), func() bool { return server.Requests(endpoint) >= n })
}

// awaitPending waits until the sink has asked about n requests, and so has their replies.
func awaitPending(t *testing.T, server *hectest.Server, n int) {
	t.Helper()
	awaitRequests(t, server, hectest.EventEndpoint, n)
	asked := map[string]int{}
	var total atomic.Int32
	polls := make(chan struct{}, 1)
	server.Configure(func(o *hectest.Options) {
		o.Intercept = func(r *hectest.Request) *hectest.Reply {
			polls <- struct{}{}
			defer func() { <-polls }()
			ids := strings.Count(string(r.Content), ",") + 1
			total.Add(int32(ids - asked[r.Channel]))
			asked[r.Channel] = ids
			return nil
		}
	})
	pipetest.Eventually(t, "polls", func() bool { return int(total.Load()) >= n })
	server.Configure(func(o *hectest.Options) { o.Intercept = nil })
}

func TestOnlyATrueAckDelivers(t *testing.T) {
	var withhold atomic.Bool
	withhold.Store(true)
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Ack: true, Intercept: func(r *hectest.Request) *hectest.Reply {
		if r.Endpoint == hectest.AckEndpoint && withhold.Load() {
			return &hectest.Reply{Status: 200, Acks: map[int64]bool{0: false, 1000: true}}
		}
		return nil
	}})
	// All twenty leave through one slot, so waiting takes none.
	rig.Start(pipeline(server.URL, quickPolls, oneByOne, "concurrency: 1")).Send(numbered(0, 20)...)
	awaitRequests(t, server, hectest.EventEndpoint, 20)
	awaitRequests(t, server, hectest.AckEndpoint, server.Requests(hectest.AckEndpoint)+5)
	equal(t, rig.Node("hec").Stats.Out.Get(), 0)
	withhold.Store(false)
	rig.Finish()
	wantOnce(t, numbered(0, 20), server)
}

func TestAnOverdueAckIsSentAgain(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Ack: true, NeverAck: true})
	rig.Start(pipeline(server.URL, quickPolls, "ack_timeout: 50ms")).Send(numbered(0, 5)...)
	contains(t, awaitFault(t, rig), "within the `ack_timeout` of 50ms")
	server.Configure(func(o *hectest.Options) { o.NeverAck = false })
	rig.Finish()
	wantAtLeastOnce(t, numbered(0, 5), server)
}

func TestAFailingPollIsReportedAndSendsNothingAgain(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Ack: true, Intercept: func(r *hectest.Request) *hectest.Reply {
		if r.Endpoint == hectest.AckEndpoint {
			return hectest.Code(14)
		}
		return nil
	}})
	rig.Start(pipeline(server.URL, quickPolls)).Send(numbered(0, 5)...)
	contains(t, awaitFault(t, rig), "cannot ask for acknowledgements")
	server.Configure(func(o *hectest.Options) { o.Intercept = nil })
	rig.Finish()
	wantOnce(t, numbered(0, 5), server)
}

func TestIDsReusedAfterARestartVouchForNothingOld(t *testing.T) {
	for name, loseReplies := range map[string]int32{"replies arrive": 0, "replies are lost": 2} {
		t.Run(name, func(t *testing.T) {
			rig, server := newRig(t), hectest.Start(t, hectest.Options{Ack: true, NeverAck: true})
			// With this much patience, only noticing the reuse can save the first events.
			rig.Start(pipeline(server.URL, quickPolls, oneByOne, "concurrency: 1", "ack_timeout: 1h")).Send(numbered(0, 2)...)
			awaitPending(t, server, 2)
			server.Restart()
			var posts atomic.Int32
			server.Configure(func(o *hectest.Options) {
				o.NeverAck = false
				o.Intercept = func(r *hectest.Request) *hectest.Reply {
					r.LoseReply = r.IsData() && posts.Add(1) <= loseReplies
					return nil
				}
			})
			// A post passes over a channel that is being polled, so it may take several.
			sent := 2
			pipetest.Eventually(t, "the first events to be sent again", func() bool {
				rig.Send(numbered(sent, sent+1)...)
				sent++
				all := strings.Join(indexed(server), "")
				return strings.Contains(all, `{"n":0}`) && strings.Contains(all, `{"n":1}`)
			})
			rig.Finish()
			wantAtLeastOnce(t, numbered(0, sent), server)
		})
	}
}

func TestALostConnectionShortensTheWait(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Ack: true, NeverAck: true})
	rig.Start(pipeline(server.URL, quickPolls, oneByOne, "ack_timeout: 10s", "retry: {max_attempts: 1}")).Send(numbered(0, 3)...)
	awaitPending(t, server, 3)
	server.Close()
	rig.Finish()
	// The retry limit keeps the reason for which the wait ended.
	contains(t, fmt.Sprint(rig.Rejected()), "may have restarted")
}

func TestAStickyBalancerRepeatsNothing(t *testing.T) {
	rig, options := newRig(t), hectest.Options{Ack: true, AckDelay: 20 * time.Millisecond}
	a, b := hectest.Start(t, options), hectest.Start(t, options)
	rig.Run(pipeline(hectest.Balance(t, a, b).URL, quickPolls, "batch: {max_events: 5}"), numbered(0, 500)...)
	wantOnce(t, numbered(0, 500), a, b)
	if a.Count() == 0 || b.Count() == 0 {
		t.Errorf("the indexers have %d and %d events", a.Count(), b.Count())
	}
}

func TestThreeIndexersOfWhichOneRestartsAndOneNeverAcks(t *testing.T) {
	rig := newRig(t)
	steady := hectest.Start(t, hectest.Options{Ack: true})
	restarting := hectest.Start(t, hectest.Options{Ack: true, AckDelay: time.Hour})
	mute := hectest.Start(t, hectest.Options{Ack: true, NeverAck: true})
	rig.Start(pipeline(hectest.Balance(t, steady, restarting, mute).URL, quickPolls, "batch: {max_events: 10}", "ack_timeout: 200ms"))
	rig.Send(numbered(0, 300)...)
	awaitRequests(t, restarting, hectest.EventEndpoint, 3)
	restarting.Configure(func(o *hectest.Options) { o.AckDelay = 0 })
	restarting.Restart()
	rig.Send(numbered(300, 600)...)
	rig.Finish()
	wantAtLeastOnce(t, numbered(0, 600), steady, restarting)
	if mute.Requests(hectest.EventEndpoint) == 0 {
		t.Error("the indexer that never acks was never used")
	}
}

func TestABalancerThatForgetsCookiesLosesNothing(t *testing.T) {
	rig := newRig(t)
	good, mute := hectest.Start(t, hectest.Options{Ack: true}), hectest.Start(t, hectest.Options{Ack: true, NeverAck: true})
	balancer := hectest.Balance(t, good, mute)
	balancer.Forgetful.Store(true)
	rig.Start(pipeline(balancer.URL, quickPolls, oneByOne, "ack_timeout: 100ms")).Send(numbered(0, 40)...)
	awaitFault(t, rig)
	balancer.Forgetful.Store(false)
	rig.Finish()
	wantAtLeastOnce(t, numbered(0, 40), good)
}

func TestAckOnSendsNothingWithATokenThatHasItOff(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{})
	rig.Start(pipeline(server.URL, quickPolls, "ack: on")).Send(numbered(0, 5)...)
	contains(t, awaitFault(t, rig), "turn indexer acknowledgement on for the token")
	equal(t, server.Count(), 0)
	server.Configure(func(o *hectest.Options) { o.Ack = true })
	rig.Finish()
	wantOnce(t, numbered(0, 5), server)
}

func TestAckOffWaitsForNothingButStillPolls(t *testing.T) {
	rig, server := newRig(t), hectest.Start(t, hectest.Options{Ack: true, NeverAck: true})
	rig.Start(pipeline(server.URL, quickPolls, "ack: off")).Send(numbered(0, 5)...)
	awaitRequests(t, server, hectest.AckEndpoint, 1)
	rig.Finish()
	contains(t, rig.Stderr.String(), "but `ack` is off")
}
