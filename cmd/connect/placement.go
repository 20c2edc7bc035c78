package connect

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// newMember names one run of a worker. Its id alone would not do: that may be the
// same on two machines, and a restarted worker must not pass for its former self.
func newMember(workerID string) string { return workerID + "/" + rand.Text()[:10] }

func workerIDOf(member string) string { return member[:max(strings.LastIndex(member, "/"), 0)] }

// place returns the member that runs each of a connector's tasks. It ranks the
// members by a hash of their name and the connector's (rendezvous hashing), so all
// who know the same members agree, and one that comes or goes moves only its share.
func place(name string, tasks int, members []string) []string {
	if len(members) == 0 {
		return nil
	}
	weight := func(member string) uint64 { return xxhash.Sum64String(member + "\n" + name) }
	ranked := slices.SortedFunc(slices.Values(members), func(a, b string) int { return cmp.Compare(weight(a), weight(b)) })
	hosts := make([]string, tasks)
	for task := range hosts {
		hosts[task] = ranked[task%len(ranked)]
	}
	return hosts
}
