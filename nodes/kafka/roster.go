package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/engine"
)

// rosterProtocol names the layout of what members tell each other: a member's
// name, and the names one to a line. A broker lets no other kind of client join.
const rosterType, rosterProtocol = "dataflow", "roster-v1"

// Roster is a group that shares no partitions: it only tells each member who the
// others are. It speaks the protocol itself, because it must know when the
// coordinator last heard from it, which sarama does not tell.
type Roster struct {
	cluster     *cluster
	group, self string
	session     time.Duration

	// Only Attend uses these.
	coordinator, memberID string
	generation            int32
	joined                bool

	mu      sync.Mutex
	members []string
	// expires is the earliest time at which the others could go on without this one.
	expires time.Time
	trouble error
}

// Roster returns a roster for the member called self, which is one line of text.
// The others go on without a member that has been silent for session.
func (c *Connector) Roster(group, self string, session time.Duration) *Roster {
	return &Roster{cluster: newCluster(c), group: group, self: self, session: session}
}

// Members lists the members in order, or says why this one is not among them.
func (r *Roster) Members() ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members == nil || time.Now().After(r.expires) {
		return nil, fmt.Errorf("group %s: %w", r.group, cmp.Or(r.trouble, errors.New("joining")))
	}
	return r.members, nil
}

// Attend keeps the membership until ctx ends, and then leaves. It tells report of
// each join, with nil, and of each failure that has lasted.
func (r *Roster) Attend(ctx context.Context, report func(error)) {
	defer r.cluster.close()
	defer r.leave()
	for failures := 0; ; {
		wasJoined := r.joined
		err := r.step(ctx)
		wait := min(r.session/5, time.Second)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			if !wasJoined || failures > 0 {
				report(nil)
			}
			failures = 0
		case isAny(err, kerr.MemberIDRequired, kerr.RebalanceInProgress, kerr.IllegalGeneration):
			r.joined, wait = false, 0
		case isAny(err, kerr.UnknownMemberID):
			r.joined, r.memberID, wait = false, "", 0
			r.update(func() { r.members = nil })
		default:
			failures++
			r.coordinator, wait = "", min(wait, engine.Backoff(failures))
			if r.update(func() { r.trouble = err }); failures > passingFailures {
				report(fmt.Errorf("group %s: %w", r.group, err))
			}
		}
		if !engine.Sleep(ctx, wait) {
			return
		}
	}
}

func (r *Roster) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// heard notes that the coordinator has had a request which was sent at some time.
func (r *Roster) heard(sent time.Time) {
	r.update(func() { r.expires, r.trouble = sent.Add(r.session), nil })
}

func (r *Roster) step(ctx context.Context) error {
	// A join waits for the other members, and for a new group's initial delay.
	ctx, cancel := context.WithTimeout(ctx, r.session+dialTimeout)
	defer cancel()
	if r.coordinator == "" {
		reply, err := askAny[*kmsg.FindCoordinatorResponse](ctx, r.cluster, &kmsg.FindCoordinatorRequest{CoordinatorKey: r.group})
		if err != nil {
			return err
		} else if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
			return err
		}
		r.coordinator = addressOf(reply.Host, reply.Port)
	}
	if r.joined {
		return r.heartbeat(ctx)
	}
	return r.join(ctx)
}

func (r *Roster) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.session/2)
	defer cancel()
	sent := time.Now()
	reply, err := ask[*kmsg.HeartbeatResponse](ctx, r.cluster, r.coordinator, &kmsg.HeartbeatRequest{Group: r.group, Generation: r.generation, MemberID: r.memberID})
	if err != nil {
		return err
	}
	if err = kerr.ErrorForCode(reply.ErrorCode); err == nil || isAny(err, kerr.RebalanceInProgress) {
		r.heard(sent)
	}
	return err
}

func (r *Roster) join(ctx context.Context) error {
	millis := int32(r.session.Milliseconds())
	joined, err := ask[*kmsg.JoinGroupResponse](ctx, r.cluster, r.coordinator, &kmsg.JoinGroupRequest{
		Group: r.group, MemberID: r.memberID, SessionTimeoutMillis: millis, RebalanceTimeoutMillis: millis,
		ProtocolType: rosterType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: rosterProtocol, Metadata: []byte(r.self)}},
	})
	if err != nil {
		return err
	}
	r.memberID, r.generation = cmp.Or(joined.MemberID, r.memberID), joined.Generation
	if err := kerr.ErrorForCode(joined.ErrorCode); err != nil {
		return err
	}

	// Only the leader is sent the members, and it passes their names on.
	var names []string
	for _, member := range joined.Members {
		names = append(names, string(member.ProtocolMetadata))
	}
	slices.Sort(names)
	request, list := &kmsg.SyncGroupRequest{Group: r.group, Generation: r.generation, MemberID: r.memberID}, strings.Join(slices.Compact(names), "\n")
	for _, member := range joined.Members {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.MemberID, MemberAssignment: []byte(list)})
	}
	sent := time.Now()
	synced, err := ask[*kmsg.SyncGroupResponse](ctx, r.cluster, r.coordinator, request)
	if err != nil {
		return err
	} else if err := kerr.ErrorForCode(synced.ErrorCode); err != nil {
		return err
	}
	r.joined = true
	r.update(func() { r.members = strings.Split(string(synced.MemberAssignment), "\n") })
	r.heard(sent)
	return nil
}

// leave spares the others the wait for the session to run out.
func (r *Roster) leave() {
	r.update(func() { r.members, r.trouble = nil, errors.New("left") })
	if r.coordinator != "" && r.memberID != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = ask[*kmsg.LeaveGroupResponse](ctx, r.cluster, r.coordinator, &kmsg.LeaveGroupRequest{Group: r.group, MemberID: r.memberID})
	}
}
