package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/dataflow/dataflow/engine"
)

const (
	// stickyBytes is how much goes to one partition before records with no key move
	// on to the next.
	stickyBytes = 64 << 10
	// doubtTime is how long records with no key stay with an unavailable partition
	// that may have stored them. Moving them sooner would repeat them whenever a
	// broker restarts.
	doubtTime = 10 * time.Second
)

// run is the records of a request that have yet to be stored in one partition.
type run struct {
	index     int32
	positions []int32 // in the request
	keyed     bool
	// count is how many of them the present batch has; 0 before it is cut.
	count int
	lane  *lane
	// unsettled says that the broker may hold the present batch, and doubted since
	// when it is likely to.
	unsettled bool
	doubted   time.Time
	// err is why the last attempt failed.
	err error
}

// delivery is one Send. It splits a request into runs, and sends a batch of each
// in rounds until they are empty or have failed too often.
type delivery struct {
	*producer
	request  *engine.Request
	state    *topicState
	runs     []*run
	rejected map[int32]error
	// err is a fault of the whole topic or cluster.
	err error
}

func (d *delivery) send(ctx context.Context) {
	for failures := 0; ; failures++ {
		if d.state, d.err = d.awaitTopic(ctx, d.request.Destination, failures > 0); d.err != nil {
			return
		}
		if d.runs == nil {
			d.plan()
		}
		d.moveKeyless(failures == passingFailures)
		for _, run := range d.runs {
			run.err = nil
		}
		for d.round(ctx) {
		}
		if len(d.runs) == 0 || failures == passingFailures || !slices.ContainsFunc(d.runs, mayPass) {
			return
		}
		if !engine.Sleep(ctx, engine.Backoff(failures)/2) {
			return
		}
	}
}

func mayPass(r *run) bool { return !isRefusal(r.err) }

func isRefusal(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.InvalidTopicException)
}

// plan gives every record its partition.
func (d *delivery) plan() {
	count := len(d.state.leaders)
	byIndex := make([]*run, count)
	var key sarama.ByteEncoder
	message := &sarama.ProducerMessage{Key: &key}
	sticky, room := int32(0), 0
	for position := range d.request.Len() {
		item := record(d.request.Item(position))
		index := sticky
		if key = item.key(); key != nil {
			// It fails only if the key does not encode.
			index, _ = d.partitioner.Partition(message, int32(count))
		} else if room -= len(item); room < 0 {
			sticky, _ = d.nextAvailable(nil)
			index, room = sticky, stickyBytes
		}
		r := byIndex[index]
		if r == nil {
			r = &run{index: index, positions: make([]int32, 0, d.request.Len()/count+8)}
			byIndex[index], d.runs = r, append(d.runs, r)
		}
		r.positions, r.keyed = append(r.positions, int32(position)), r.keyed || key != nil
	}
}

// nextAvailable returns the next partition in turn that has a leader and is not
// shunned, or else any, and false.
func (d *delivery) nextAvailable(shunned func(index int32) bool) (index int32, ok bool) {
	for range d.state.leaders {
		index = int32(d.turn.Add(1) % uint32(len(d.state.leaders)))
		if d.state.leaders[index].address != "" && (shunned == nil || !shunned(index)) {
			return index, true
		}
	}
	return index, false
}

// moveKeyless takes records with no key away from partitions that have no leader,
// and with desperate also from those whose leader has failed them.
func (d *delivery) moveKeyless(desperate bool) {
	failing, unreachable := map[int32]bool{}, map[string]bool{}
	for _, r := range d.runs {
		leader, err := d.state.leader(r.index)
		if failing[r.index] = failing[r.index] || err != nil || desperate && r.err != nil; r.err != nil {
			_, answered := errors.AsType[*kerr.Error](r.err)
			unreachable[leader.address] = unreachable[leader.address] || desperate && !answered
		}
	}
	for _, r := range d.runs {
		if r.keyed || !failing[r.index] || !r.doubted.IsZero() && time.Since(r.doubted) < doubtTime {
			continue
		}
		if index, ok := d.nextAvailable(func(i int32) bool { return failing[i] || unreachable[d.state.leaders[i].address] }); ok {
			d.endBatch(r)
			r.index = index
		}
	}
}

// round sends one batch to each partition that has not failed, and reports
// whether there was any.
func (d *delivery) round(ctx context.Context) bool {
	byLeader, taken := map[string][]*run{}, map[int32]bool{}
	var laneErr error
	for _, r := range d.runs {
		if r.err != nil || taken[r.index] {
			continue
		}
		taken[r.index] = true
		leader, err := d.state.leader(r.index)
		if int(r.index) >= len(d.state.leaders) {
			// The topic has been made anew, smaller. The next Send plans afresh.
			d.endBatch(r)
		}
		if err == nil && r.lane == nil {
			if laneErr == nil {
				r.lane, laneErr = d.takeLane(ctx, d.partitionOf(r))
			}
			err = laneErr
		}
		if r.err = err; err == nil {
			d.cut(r)
			byLeader[leader.address] = append(byLeader[leader.address], r)
		}
	}
	var calls []*produceCall
	var others sync.WaitGroup
	for address, runs := range byLeader {
		call := &produceCall{delivery: d, address: address, runs: runs}
		if calls = append(calls, call); len(calls) < len(byLeader) {
			others.Go(func() { call.do(ctx) })
		} else {
			call.do(ctx)
		}
	}
	others.Wait()
	for _, call := range calls {
		call.settle()
	}
	d.runs = slices.DeleteFunc(d.runs, func(r *run) bool { return len(r.positions) == 0 })
	return len(taken) > 0
}

func (d *delivery) partitionOf(r *run) partition { return partition{d.request.Destination, r.index} }

// cut decides how many records the run's next batch has, unless it has one.
func (d *delivery) cut(r *run) {
	if r.count > 0 {
		return
	}
	room := int(d.state.maxBytes.Load())
	if r.count = len(r.positions); len(d.request.Body) <= room {
		return
	}
	for i, position := range r.positions {
		if room -= len(d.request.Item(int(position))); room < 0 {
			r.count = max(i, 1)
			return
		}
	}
}

// endBatch gives up the run's present batch, and its lane.
func (d *delivery) endBatch(r *run) {
	if r.lane != nil && !r.unsettled {
		d.returnLane(d.partitionOf(r), r.lane)
	}
	r.lane, r.count, r.unsettled, r.doubted = nil, 0, false, time.Time{}
}

func (d *delivery) reject(position int32, err error) {
	if d.rejected == nil {
		d.rejected = map[int32]error{}
	}
	d.rejected[position] = err
}

// result tells the engine what became of each record.
func (d *delivery) result() engine.Result {
	if d.err == nil && len(d.runs) == 0 && len(d.rejected) == 0 {
		return engine.Delivered()
	}
	fault := d.fault()
	if d.runs == nil {
		return fault
	}
	outcomes := map[int32]engine.Result{}
	var left []int32
	for _, r := range d.runs {
		left = append(left, r.positions...)
		if !r.unsettled {
			d.endBatch(r)
		}
	}
	slices.Sort(left)
	for _, position := range left {
		outcomes[position] = fault
	}
	for position, err := range d.rejected {
		outcomes[position] = engine.Reject(err)
	}
	if slices.ContainsFunc(d.runs, func(r *run) bool { return r.unsettled }) {
		d.park(d.request, left, d.runs)
	}
	result := engine.Delivered()
	for _, position := range slices.Sorted(maps.Keys(outcomes)) {
		result = result.With(int(position), int(position)+1, outcomes[position])
	}
	return result
}

// fault is the result for the records that are left.
func (d *delivery) fault() engine.Result {
	err := d.err
	if err == nil && len(d.runs) > 0 {
		r := slices.MinFunc(d.runs, func(a, b *run) int { return cmp.Compare(a.index, b.index) })
		if _, answered := errors.AsType[*kerr.Error](r.err); answered || errors.Is(r.err, errNoLeader) {
			err = explainPartition(d.partitionOf(r), "topic", r.err)
		} else {
			err = cmp.Or(r.err, fmt.Errorf("%s was not reached in time", d.partitionOf(r)))
		}
	}
	switch {
	case isRefusal(err), d.state != nil && d.state.missingFor() > creationTime:
		return d.request.Refused(err)
	case isAny(err, kerr.ClusterAuthorizationFailed, kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat):
		return engine.Hold(err)
	default:
		return engine.Retry(err)
	}
}
