package sample

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// run is a pipeline of samplers, on a clock that the test moves.
type run struct {
	*pipetest.Rig
	t     *testing.T
	clock atomic.Int64
	read  int
}

// pipeline chains samplers, and prints "<k> <weight>" for each event that is kept.
func pipeline(samplers ...string) string {
	yaml, last := "sources: {in: {type: stdin}}\ntransforms:\n", "in"
	for i, settings := range samplers {
		yaml += fmt.Sprintf("  s%d: {type: sample, inputs: [%s], %s}\n", i, last, settings)
		last = fmt.Sprint("s", i)
	}
	return yaml + `  shown: {type: map, inputs: [` + last + `], steps: [{set: {$event: "{{ k ?? '-' }} {{ $meta.sample_rate }}"}}]}
sinks: {out: {type: stdout, inputs: [shown], format: text}}`
}

func start(t *testing.T, samplers ...string) *run {
	r := &run{Rig: pipetest.New(t, Nodes), t: t}
	r.Host.Seed = new(uint64(1))
	r.Host.Clock = func() time.Time { return time.Unix(1767225600, r.clock.Load()) }
	r.Start(pipeline(samplers...))
	return r
}

func (r *run) advance(d time.Duration) { r.clock.Add(int64(d)) }

// kept holds the weights of the events that were kept, by their k.
type kept map[string][]int64

func (k kept) totals() (events int, weight float64) {
	for _, weights := range k {
		for _, w := range weights {
			events, weight = events+1, weight+float64(w)
		}
	}
	return events, weight
}

// rates lists each key's distinct weights.
func (k kept) rates() string {
	distinct := kept{}
	for key, weights := range k {
		distinct[key] = slices.Compact(slices.Sorted(slices.Values(weights)))
	}
	return fmt.Sprint(map[string][]int64(distinct))
}

func (r *run) inject(lines []string) {
	done := make(chan struct{})
	batch := &engine.Batch{Done: func() { close(done) }}
	for _, line := range lines {
		batch.Events = append(batch.Events, event.Event{Body: []byte(line)})
	}
	if err := r.Inject(r.t.Context(), "in", batch); err != nil {
		r.t.Error(err)
		return
	}
	<-done
}

// feed returns what has been kept since it was last called.
func (r *run) feed(lines ...[]string) kept {
	r.inject(slices.Concat(lines...))
	printed, result := r.Stdout.String(), kept{}
	for line := range strings.Lines(printed[r.read:]) {
		key, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		weight, _ := event.ParseInt([]byte(text))
		result[key] = append(result[key], weight)
	}
	r.read = len(printed)
	return result
}

func repeat(key string, n int, more ...string) []string {
	return slices.Repeat([]string{fmt.Sprintf(`{"k":%q%s}`, key, strings.Join(more, ""))}, n)
}

func unique(prefix string, n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf(`{"k":"%s%d"}`, prefix, i))
	}
	return lines
}

func expectRates(t *testing.T, got kept, want string) {
	t.Helper()
	if got.rates() != "map["+want+"]" {
		t.Errorf("the rates are %.300s, want %s", got.rates(), want)
	}
}

func expectVolume(t *testing.T, got kept, least, most int) {
	t.Helper()
	if events, _ := got.totals(); events < least || events > most {
		t.Errorf("kept %d events, want from %d to %d", events, least, most)
	}
}

const dynamic20 = "strategy: dynamic, rate: 20, key: k"

func TestWorkedRatesSurviveAReload(t *testing.T) {
	r := start(t, dynamic20)
	r.feed(repeat("d", 1), repeat("c", 10), repeat("b", 1000))
	r.advance(29 * time.Second)
	expectRates(t, r.feed(repeat("a", 10000)), "a:[20]")
	r.Reload(strings.Replace(pipeline(dynamic20), "format: text", "format: text, batch: {max_events: 500}", 1))
	r.advance(time.Second)
	expectRates(t, r.feed(repeat("a", 1000), repeat("b", 100), repeat("c", 10), repeat("d", 1), repeat("new", 5)), "a:[37] b:[5] c:[1] d:[1] new:[1]")
}

func TestWeightsAreUnbiased(t *testing.T) {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.3, 1, 2000)
	var traffic []string
	for i := range 200_000 {
		traffic = append(traffic, fmt.Sprintf(`{"k":"k%d","id":%d}`, zipf.Uint64(), i))
	}
	const hashed = "strategy: hash, rate: 2, key: id"
	for name, samplers := range map[string][]string{
		"random":             {"rate: 5"},
		"hash":               {"strategy: hash, rate: 5, key: id"},
		"hash with no key":   {"strategy: hash, rate: 5, key: missing"},
		"dynamic":            {"strategy: dynamic, rate: 20, key: k"},
		"dynamic, few keys":  {"strategy: dynamic, rate: 20, key: k, max_keys: 10"},
		"throughput":         {"strategy: throughput, rate: 200, key: k"},
		"hash after hash":    {hashed, hashed},
		"dynamic after hash": {hashed, "strategy: dynamic, rate: 2, key: k"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, samplers...)
			var events int
			var weight float64
			for part := range slices.Chunk(traffic, 2000) {
				n, w := r.feed(part).totals()
				events, weight = events+n, weight+w
				r.advance(time.Second)
			}
			if math.Abs(weight/float64(len(traffic))-1) > 0.02 || events > len(traffic)*6/10 {
				t.Errorf("%d events in, and %d out that weigh %.0f", len(traffic), events, weight)
			}
		})
	}
}

func TestHashedKeysShareTheirFate(t *testing.T) {
	got := start(t, "strategy: hash, rate: 4, key: k").feed(unique("t", 400), unique("t", 400))
	expectVolume(t, got, 140, 260)
	for key, weights := range got {
		if !slices.Equal(weights, []int64{4, 4}) {
			t.Fatalf("%s has the weights %v", key, weights)
		}
	}
}

func TestKeyThatRecursAfterAWindowOfSingles(t *testing.T) {
	r := start(t, dynamic20)
	r.feed(unique("u", 2000))
	r.advance(30 * time.Second)
	got := r.feed(repeat("u7", 500))
	expectRates(t, got, "u7:[1]")
	expectVolume(t, got, 500, 500)
}

func TestBurstOfNewKeysStaysNearTheGoal(t *testing.T) {
	for _, limit := range []string{"", ", max_keys: 50"} {
		r := start(t, dynamic20+limit)
		r.feed(repeat("a", 10000), repeat("rare", 1))
		for window := range 2 {
			r.advance(30 * time.Second)
			// Apart, since within a batch the workers race for the places in a full table.
			rare := r.feed(repeat("rare", 1))
			if expectVolume(t, r.feed(unique(fmt.Sprint(window, "-"), 40_000)), 1600, 2600); len(rare) != 1 {
				t.Error("the rare key was lost in the burst")
			}
		}
	}
}

func TestNewCommonKeyDoesNotCrowdOutNewRareOnes(t *testing.T) {
	r := start(t, dynamic20)
	r.feed(repeat("a", 1000))
	r.advance(30 * time.Second)
	expectVolume(t, r.feed(repeat("flood", 20_000)), 900, 1300)
	expectVolume(t, r.feed(unique("rare", 50)), 50, 50)
}

func TestMinPerSecond(t *testing.T) {
	r := start(t, dynamic20+", min_per_second: 10")
	expectRates(t, r.feed(repeat("a", 299)), "a:[20]")
	r.advance(30 * time.Second)
	expectRates(t, r.feed(repeat("a", 300)), "a:[1]")
	r.advance(30 * time.Second)
	expectRates(t, r.feed(repeat("a", 300)), "a:[20]")
}

func TestGroupsAndGoalsHaveTheirOwnState(t *testing.T) {
	r := start(t, `strategy: dynamic, rate: "{{ goal }}", key: [x, y], group_by: team, max_groups: 3`)
	r.feed(
		repeat("", 1000, `,"goal":10,"team":"a","x":"p_q","y":"r"`), repeat("", 1, `,"goal":10,"team":"a","x":"p","y":"q_r"`),
		repeat("", 1000, `,"goal":5,"team":"a","x":[1, 2]`), repeat("", 1, `,"goal":10,"team":"b","x":"p_q","y":"r"`),
	)
	r.advance(30 * time.Second)
	expectRates(t, r.feed(
		repeat("common", 200, `,"goal":10,"team":"a","x":"p_q","y":"r"`), repeat("tuple", 200, `,"goal":10,"team":"a","x":"p","y":"q_r"`),
		repeat("goal", 200, `,"goal":5,"team":"a","x":[1,2]`), repeat("team", 200, `,"goal":10,"team":"b","x":"p_q","y":"r"`),
		repeat("overflow", 200, `,"goal":7,"team":"c"`), repeat("nil", 1), repeat("one", 1, `,"goal":1`), repeat("bad", 1, `,"goal":0.5`),
	), "common:[10] goal:[5] nil:[1] one:[1] overflow:[7] team:[1] tuple:[1]")
	if rejected := r.Rejected(); len(rejected) != 1 || !strings.Contains(rejected[0].Error, "whole number from 1, not 0.5") {
		t.Errorf("rejected %v", rejected)
	}

	// Silent groups make room.
	r.advance(time.Minute)
	r.feed(repeat("", 1, `,"goal":7,"team":"c"`))
	r.advance(30 * time.Second)
	expectRates(t, r.feed(repeat("admitted", 50, `,"goal":7,"team":"c"`)), "admitted:[1]")
}

func TestKeysAndGroupsExpire(t *testing.T) {
	r := start(t, dynamic20)
	r.feed(repeat("a", 1000))
	r.advance(2 * time.Minute)
	expectRates(t, r.feed(repeat("a", 1000)), "a:[20]")
	r.advance(6 * time.Minute)
	expectRates(t, r.feed(repeat("a", 50)), "a:[1]")
	r.advance(time.Hour)
	expectRates(t, r.feed(repeat("b", 1000)), "b:[20]")
}

func TestThroughput(t *testing.T) {
	r := start(t, "strategy: throughput, rate: 100, key: k, window: 10s")
	window := func(second func(i int) []string) kept {
		all := kept{}
		for i := range 10 {
			for key, weights := range r.feed(second(i), repeat("rare", 1)) {
				all[key] = append(all[key], weights...)
			}
			r.advance(time.Second)
		}
		return all
	}
	steady := func(int) []string { return slices.Concat(repeat("a", 2000), repeat("b", 200)) }
	expectVolume(t, window(steady), 900, 1600)
	warm := window(steady)
	if expectVolume(t, warm, 750, 1100); len(warm["rare"]) != 10 {
		t.Errorf("kept %d of 10 rare events", len(warm["rare"]))
	}
	expectVolume(t, window(func(int) []string { return repeat("rare", 5000) }), 1000, 3000)
	expectVolume(t, window(func(i int) []string { return unique(fmt.Sprint(i, "-"), 3000) }), 1000, 2300)
	window(func(int) []string { return repeat("a", 50) })
	expectVolume(t, window(func(int) []string { return repeat("a", 50) }), 510, 510)
}

func TestWorkersShareTheCounts(t *testing.T) {
	r := start(t, dynamic20)
	r.feed(repeat("a", 1), repeat("b", 1), repeat("c", 1), repeat("d", 1))
	var workers sync.WaitGroup
	for _, lines := range [][]string{repeat("a", 5000), repeat("a", 4999), repeat("b", 999), repeat("c", 9)} {
		workers.Go(func() { r.inject(lines) })
	}
	workers.Wait()
	r.feed()
	r.advance(30 * time.Second)
	expectRates(t, r.feed(repeat("a", 1000), repeat("b", 100)), "a:[37] b:[5]")
}

func TestSettingsAreChecked(t *testing.T) {
	for settings, want := range map[string]string{
		"rate: 0":                 "whole number from 1",
		"rate: 2, key: k":         "`key` has no effect with `strategy: random`",
		"rate: 2, strategy: hash": "needs a `key`",
		"rate: 2, strategy: hash, key: k, window: 1s":      "`window` has no effect",
		"rate: 2, strategy: throughput, min_per_second: 1": "`min_per_second` has no effect",
		"rate: 2, strategy: dynamic, min_per_second: -1":   "cannot be below 0",
		"strategy: dynamic": "rate",
	} {
		if got := pipetest.New(t, Nodes).Problems(pipeline(settings)); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", settings, got, want)
		}
	}
}
