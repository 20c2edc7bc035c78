package rejects

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// maxGroups bounds a listing. Further reasons share one group for each node.
	maxGroups      = 1000
	maxReasonBytes = 300
	otherReasons   = "(other reasons)"
)

// Group is the records that one node rejected for one reason.
type Group struct {
	Node string `json:"node"`
	// Reason has N for the numbers, and … for the quoted texts, if they differ.
	Reason string    `json:"reason"`
	Count  int       `json:"count"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
}

// List groups the records in a pipeline's folder, largest group first. It only
// reads, so it is safe while another process writes.
func List(ctx context.Context, dir string, filter Filter) ([]Group, error) {
	type key struct{ node, pattern string }
	groups := map[key]*Group{}
	count := func(r *entry) {
		reason := withoutPlace(r.reason)
		k := key{r.node, pattern(reason)}
		if groups[k] == nil && len(groups) >= maxGroups {
			k.pattern, reason = otherReasons, otherReasons
		}
		g := groups[k]
		if g == nil {
			g = &Group{Node: r.node, Reason: strings.Clone(reason), First: r.time}
			groups[k] = g
		}
		if g.Count++; g.Reason != reason {
			g.Reason = k.pattern
		}
		if r.time.Before(g.First) {
			g.First = r.time
		}
		if r.time.After(g.Last) {
			g.Last = r.time
		}
	}

	var counted idSet
	err := scan(ctx, filepath.Join(dir, File), func(r *entry) error {
		if filter.chooses(r) {
			if count(r); r.masked {
				counted = append(counted, r.id)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// An original has no masked twin in the file if its node's rejected port is wired.
	slices.Sort(counted)
	err = scan(ctx, filepath.Join(dir, UnmaskedFile), func(r *entry) error {
		if filter.chooses(r) && !counted.has(r.id) {
			count(r)
		}
		return nil
	})
	list := make([]Group, 0, len(groups))
	for g := range maps.Values(groups) {
		list = append(list, *g)
	}
	slices.SortFunc(list, func(a, b Group) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Node, b.Node), strings.Compare(a.Reason, b.Reason))
	})
	return list, err
}

// Copy writes the chosen records as they are stored, and never an unmasked original.
func Copy(ctx context.Context, w io.Writer, dir string, filter Filter) error {
	return scan(ctx, filepath.Join(dir, File), func(r *entry) (err error) {
		if filter.chooses(r) {
			_, err = w.Write(r.line)
		}
		return err
	})
}

// place matches what event.Place puts before a source's error.
var place = regexp.MustCompile(`^(?:topic \S+, partition \d+, offset \d+|.+, line \d+|[\d.]+:\d+|\[\S+\]:\d+)$`)

func withoutPlace(reason string) string {
	if before, after, found := strings.Cut(reason, ": "); found && place.MatchString(before) {
		reason = after
	}
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
}

// pattern blanks what varies from event to event in a reason.
func pattern(reason string) string {
	var out strings.Builder
	for i := 0; i < len(reason); i++ {
		switch c := reason[i]; {
		case isDigit(c):
			if i == 0 || !isDigit(reason[i-1]) {
				out.WriteByte('N')
			}
		case c == '"' && strings.Contains(reason[i+1:], `"`):
			out.WriteString(`"…"`)
			i += 1 + strings.IndexByte(reason[i+1:], '"')
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
