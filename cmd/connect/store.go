package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/dataflow/dataflow/nodes/kafka"
)

// journal is the ordered log behind a store: a topic, or memory for a worker alone.
type journal interface {
	Read(ctx context.Context, from int64, wait time.Duration) (kafka.Page, error)
	Append(ctx context.Context, key string, value []byte) (offset int64, err error)
}

// memoryJournal keeps each entry until its one reader has had it.
type memoryJournal struct{ unread kafka.Page }

func (m *memoryJournal) Read(context.Context, int64, time.Duration) (kafka.Page, error) {
	page := m.unread
	m.unread.Entries = nil
	return page, nil
}

func (m *memoryJournal) Append(_ context.Context, key string, value []byte) (int64, error) {
	offset := m.unread.End
	m.unread = kafka.Page{Entries: append(m.unread.Entries, kafka.Entry{Offset: offset, Key: key, Value: value}), Next: offset + 1, End: offset + 1}
	return offset, nil
}

// store is the cluster's state, as far as this worker has read the journal. Every
// worker replays the same records by the same rules, so all come to agree.
type store struct {
	log     *slog.Logger
	journal journal
	// turn is held while the journal is in use.
	turn chan struct{}
	// changed is signalled when a connector changes.
	changed chan struct{}

	mu   sync.Mutex
	next int64
	// connectors is replaced and not edited, so readers can keep it.
	connectors map[string]*connector
	// revisions outlive their connectors, so that a stale write cannot undo a deletion.
	revisions map[string]int64
	reports   map[string]report
	// counted collects the offsets of the records that are not void, during a write.
	counted map[int64]bool
	// ours and foreign count the records read, by whose keys they have.
	ours, foreign int
	// lost, once set, is the answer to everything: what is in the journal now
	// cannot be laid on top of what was.
	lost error
}

func newStore(j journal, log *slog.Logger) *store {
	return &store{
		log: log, journal: j, turn: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		connectors: map[string]*connector{}, revisions: map[string]int64{}, reports: map[string]report{},
	}
}

// all returns the connectors by name. The map must not be changed.
func (s *store) all() map[string]*connector {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connectors
}

// allReports returns the workers' reports by member.
func (s *store) allReports() map[string]report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.reports)
}

// isForeign reports whether the journal has records, all of them someone else's.
func (s *store) isForeign() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.foreign > 0 && s.ours == 0
}

// read takes in one page of a journal, and reports whether that was the last.
func (s *store) read(ctx context.Context, j journal, wait time.Duration) (atEnd bool, err error) {
	s.mu.Lock()
	from, lost := s.next, s.lost
	s.mu.Unlock()
	if lost != nil {
		return false, lost
	}
	page, err := j.Read(ctx, from, wait)

	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, kafka.ErrJournalLost) {
		s.lost = fmt.Errorf("%w: restart the worker to go by what it holds now", err)
		return false, s.lost
	} else if err != nil {
		return false, err
	}
	if len(page.Entries) > 0 {
		s.connectors = maps.Clone(s.connectors)
	}
	for _, entry := range page.Entries {
		// The follower and a request may both have read it.
		if entry.Offset >= s.next {
			s.replay(entry)
		}
	}
	s.next = max(s.next, page.Next)
	return page.Next >= page.End, nil
}

func (s *store) replay(entry kafka.Entry) {
	if name, ok := strings.CutPrefix(entry.Key, connectorKey); ok {
		s.replayConnector(name, entry)
	} else if member, ok := strings.CutPrefix(entry.Key, reportKey); ok {
		delete(s.reports, member)
		if record, err := decodeRecord[reportRecord](entry.Value); err == nil {
			s.reports[member] = record.Connectors
		}
	} else {
		if s.foreign++; s.foreign == 1 {
			s.log.Warn("the storage topic holds records that dataflow did not write", "offset", entry.Offset)
		}
		return
	}
	s.ours++
}

func (s *store) replayConnector(name string, entry kafka.Entry) {
	record, err := decodeRecord[connectorRecord](entry.Value)
	last, known := s.revisions[name]
	switch {
	case entry.Value == nil:
		delete(s.connectors, name)
	case err != nil:
		s.connectors[name] = &connector{Target: running, revision: entry.Offset, unreadable: err}
	case known && last >= record.Seen:
		return
	case record.Connector == nil:
		delete(s.connectors, name)
	default:
		record.Connector.revision = entry.Offset
		s.connectors[name] = record.Connector
	}
	if s.revisions[name] = entry.Offset; s.counted != nil {
		s.counted[entry.Offset] = true
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// inTurn calls use with the journal to itself, and read to its end.
func (s *store) inTurn(ctx context.Context, use func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.readToEnd(ctx); err != nil {
		return err
	}
	return use()
}

func (s *store) readToEnd(ctx context.Context) error {
	for {
		if atEnd, err := s.read(ctx, s.journal, 0); atEnd || err != nil {
			return err
		}
	}
}

// catchUp returns once the store holds all that any worker had written by the call.
func (s *store) catchUp(ctx context.Context) error {
	return s.inTurn(ctx, func() error { return nil })
}

// edit turns a connector into its successor. nil stands for none, and the same
// pointer for no change.
type edit func(current *connector) (*connector, error)

// update changes one connector. When two workers do so at once, the journal's order
// decides: the later record is void, and its writer edits the winner's instead.
func (s *store) update(ctx context.Context, name string, change edit) error {
	return s.inTurn(ctx, func() error {
		for lost := false; ; lost = true {
			s.mu.Lock()
			current, seen := s.connectors[name], s.next
			s.mu.Unlock()
			next, refusal := change(current)
			if refusal != nil {
				next = current
			}
			// Compaction keeps a key's last record, so that must not be a void one.
			if next == current && (!lost || current != nil && current.unreadable != nil) {
				return refusal
			}
			if won, err := s.write(ctx, name, connectorRecord{recordVersion, seen, next}); err != nil {
				return err
			} else if won {
				return refusal
			}
		}
	})
}

// write appends a record, reads it back, and reports whether it counted.
func (s *store) write(ctx context.Context, name string, record connectorRecord) (won bool, err error) {
	s.mu.Lock()
	s.counted = map[int64]bool{}
	s.mu.Unlock()
	offset, err := s.journal.Append(ctx, connectorKey+name, encodeRecord(record))
	for err == nil && !s.hasRead(offset) {
		_, err = s.read(ctx, s.journal, 100*time.Millisecond)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	won, s.counted = s.counted[offset], nil
	if err != nil {
		return false, fmt.Errorf("%w; the change may have been stored or not", err)
	}
	return won, nil
}

func (s *store) hasRead(offset int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next > offset
}

// publish stores a member's report, or with nil removes it.
func (s *store) publish(ctx context.Context, member string, r report) error {
	var value []byte
	if r != nil {
		value = encodeRecord(reportRecord{recordVersion, r})
	}
	return s.inTurn(ctx, func() error {
		if _, err := s.journal.Append(ctx, reportKey+member, value); err != nil {
			return err
		}
		return s.readToEnd(ctx)
	})
}
