// Package contract holds what every sink and every source must do, as two suites
// of tests. This package's own tests run them on the whole catalog.
package contract

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine"
)

// breakouts each end a value, or start something new, in some protocol.
var breakouts = []string{
	`"`, `'`, `\`, `\\`, `\"`, "`", ",", "=", " ", ";", ":", "|", "#", "@", "&", "?", "+", "*", "%", "%2e%2e", "%00", "%s",
	"\n", "\r\n", "\r", "\t", "\x00", "\x1b[2J", "\x7f", "\u0085", "\u2028", "\ufeff", "\u202e", "é", "😀",
	".", "..", "../", `..\`, "/", "//", "~",
	`"}{"event":"forged"}`, `","index":"forged`, `"},{"data":{"id":"forged"}}`, "\nforged,id=forged text=1", ":1|c\nforged:1|c",
	"\r\nX-Forged: 1", "?db=forged", `"} 1` + "\nforged 1", "'); DROP TABLE forged; --", "<img src=x onerror=forged()>", "</script>",
	"{{ 1 + 1 }}", "${HOME}", "$1", "null", "word",
}

// Hostile returns texts that try to leave their place: each breakout alone, then
// seeded mixtures of them. They are the same on every run.
func Hostile() []string {
	texts, mixture := slices.Clone(breakouts), rapid.SliceOfN(rapid.SampledFrom(breakouts), 2, 5)
	for seed := range 60 {
		texts = append(texts, strings.Join(mixture.Example(seed), ""))
	}
	return texts
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Quote spells text as a JSON string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// firstID is the first integer that a float64 cannot hold.
const firstID = 1<<53 + 1

// ids returns the ids of the events from one position up to another.
func ids(from, to int) (list []string) {
	for n := from; n < to; n++ {
		list = append(list, strconv.Itoa(firstID+n))
	}
	return list
}

func expectIDs(t *testing.T, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("the events that arrived (-want +got):\n%s", diff)
	}
}

// expectBalance checks that all that came into a stopped node has left it.
func expectBalance(t *testing.T, node engine.NodeState, rejected int) {
	t.Helper()
	s := node.Stats
	if s.In.Get() == 0 || s.Out.Get()+uint64(rejected) != s.In.Get() || s.Rejected.Get() != uint64(rejected) {
		t.Errorf("%s counts %d in, %d out and %d rejected; want them to add up, with %d rejected", node.Name, s.In.Get(), s.Out.Get(), s.Rejected.Get(), rejected)
	}
}

func stop(t *testing.T, rig *pipetest.Rig) {
	t.Helper()
	must(t, rig.Stop(pipetest.Patience))
}

// clause runs one part of a contract, beside the others.
func clause[S any](t *testing.T, name string, subject S, check func(S, *testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		check(subject, t)
	})
}
