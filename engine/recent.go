package engine

import (
	"slices"
	"strings"
	"sync"
)

const (
	recentCount = 5
	recentBytes = 2 << 10
)

// recentRejections remembers a node's last few rejections, for showing to a person.
type recentRejections struct {
	mu      sync.Mutex
	records []Record
}

// add takes a record that has been masked.
func (r *recentRejections) add(record *Record) {
	brief := Record{
		Error: opening(record.Error), Node: record.Node, Time: record.Time, Payload: opening(record.Payload),
		Encoding: record.Encoding, Masked: record.Masked, Truncated: record.Truncated || len(record.Payload) > recentBytes,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.records) == recentCount {
		r.records = slices.Delete(r.records, 0, 1)
	}
	r.records = append(r.records, brief)
}

// opening copies the start of a long text, so that the rest can be freed.
func opening(text string) string {
	if len(text) <= recentBytes {
		return text
	}
	return strings.Clone(text[:recentBytes])
}

func (r *recentRejections) list() []Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.records)
}
