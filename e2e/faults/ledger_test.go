//go:build e2e && linux

package faults

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/dataflow/dataflow/engine/event"
)

// fate is where an event must end up.
type fate uint8

const (
	filtered fate = iota
	inSplunk
	inInfluxDB
	inFile           // and in Splunk too
	rejectedAtSource // not JSON
	rejectedAtSplunk // names an index that the token does not allow
	fates
)

var kinds = [fates]string{"debug", "log", "metric", "audit", "broken", "stray"}

// ledger knows every event from the seed alone, and records what arrives.
type ledger struct {
	seed uint64

	mu                sync.Mutex
	arrived, rejected []uint8 // by id
	filed             []uint8
	wrong             []string
	total             int
}

func newLedger(seed uint64, events int) *ledger {
	return &ledger{seed: seed, arrived: make([]uint8, events), rejected: make([]uint8, events), filed: make([]uint8, events)}
}

func (l *ledger) hash(id int) uint64 { return xxhash.Sum64(fmt.Append(nil, l.seed, id)) }

func (l *ledger) fate(id int) fate {
	switch n := l.hash(id) % 10_000; {
	case n < 2:
		return rejectedAtSplunk
	case n < 7:
		return rejectedAtSource
	case n < 200:
		return inInfluxDB
	case n < 700:
		return inFile
	case n < 3000:
		return filtered
	default:
		return inSplunk
	}
}

func (l *ledger) record(id int) []byte {
	hash, fate := l.hash(id), l.fate(id)
	record := fmt.Appendf(nil, `{"id":%d,"kind":"%s","hash":"%x","v":1.0,"pad":"%s"}`, id, kinds[fate], hash, strings.Repeat("é\\n", int(hash>>60)))
	if fate == rejectedAtSource {
		return record[:len(record)-1]
	}
	return record
}

// note records an event that has turned up at a place, byte for byte.
func (l *ledger) note(where fate, record []byte) {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(record, []byte(`{"id":`)), []byte(","))
	id, ok := event.ParseInt(digits)
	ok = ok && id >= 0 && id < int64(len(l.arrived)) && bytes.Equal(record, l.record(int(id)))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total++
	if !ok || !l.fate(int(id)).allows(where) {
		l.wrong = append(l.wrong, fmt.Sprintf("%s as %s", record, kinds[where]))
		return
	}
	times := l.arrived
	switch where {
	case rejectedAtSource, rejectedAtSplunk:
		times = l.rejected
	case inFile:
		times = l.filed
	}
	times[id] = min(times[id], 254) + 1
}

// allows reports whether an event may turn up at a place. A status that blames an
// event may be injected for a good one, which is then rejected.
func (f fate) allows(where fate) bool {
	return f == where || (f == inSplunk || f == inFile) && (where == inSplunk || where == rejectedAtSplunk)
}

func (l *ledger) progress() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

type balance struct {
	delivered, filtered, rejected, repeated int
	// blamed counts the good events among the rejected.
	blamed int
	lost   []int
	wrong  []string
}

func (l *ledger) balance(events int) balance {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := balance{wrong: l.wrong}
	for id := range events {
		switch fate := l.fate(id); {
		case fate == filtered:
			b.filtered++
		case fate == inFile && l.filed[id] == 0:
			b.lost = append(b.lost, id)
		case l.arrived[id] > 0:
			b.delivered++
		case l.rejected[id] > 0:
			if b.rejected++; fate < rejectedAtSource {
				b.blamed++
			}
		default:
			b.lost = append(b.lost, id)
		}
		if int(l.arrived[id])+int(l.rejected[id]) > 1 || l.filed[id] > 1 {
			b.repeated++
		}
	}
	return b
}
