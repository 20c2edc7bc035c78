package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dataflow/dataflow/e2e/pipetest"
)

func (b *broker) connector() *Connector { return &Connector{seeds: b.ListenAddrs(), clientID: "test"} }

func (b *broker) journal(topic string) *Journal {
	j, err := b.connector().Journal(topic)
	must(b.t, err)
	b.t.Cleanup(j.Close)
	return j
}

func TestJournalIsReadInOrderWhoeverWroteIt(t *testing.T) {
	b, ctx := newBroker(t, 1), t.Context()
	j := b.journal("journal")
	must(t, j.Prepare(ctx, 0))
	must(t, j.Prepare(ctx, 0))
	for _, entry := range []Entry{{0, "a", []byte("one")}, {1, "a", nil}} {
		offset, err := j.Append(ctx, entry.Key, entry.Value)
		must(t, err)
		same(t, "offset", offset, entry.Offset)
	}
	long := slices.Repeat([]byte("z"), 500)
	must(t, b.newClient(kgo.ProducerBatchCompression(kgo.GzipCompression())).ProduceSync(ctx,
		&kgo.Record{Topic: "journal", Key: []byte("b"), Value: long}, &kgo.Record{Topic: "journal", Key: []byte("c"), Value: long}).FirstErr())

	page, err := j.Read(ctx, 1, 0)
	must(t, err)
	same(t, "page", page, Page{Entries: []Entry{{1, "a", nil}, {2, "b", long}, {3, "c", long}}, Next: 4, End: 4})
	first := b.newClient(kgo.ConsumeTopics("journal")).PollRecords(ctx, 1).Records()[0]
	same(t, "as another client reads it", string(first.Key)+"="+string(first.Value), "a=one")
	if _, err := j.Read(ctx, 9, 0); !errors.Is(err, ErrJournalLost) {
		t.Errorf("reading past the end gave %v", err)
	}
}

func TestJournalRefusesATopicThatWouldLoseOrReorder(t *testing.T) {
	b := newBroker(t, 2)
	_, err := b.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact,delete")}, "expiring")
	must(t, err)
	for topic, reason := range map[string]string{"t": "2 partitions", "expiring": "cleanup.policy is compact,delete"} {
		unfit, ok := errors.AsType[UnfitError](b.journal(topic).Prepare(t.Context(), 0))
		if !ok {
			t.Fatalf("%s was not refused", topic)
		}
		contains(t, unfit.Error(), reason)
	}
}

func TestRosterFollowsItsMembers(t *testing.T) {
	b := newBroker(t, 1)
	attend := func(name string) (*Roster, func()) {
		ctx, cancel := context.WithCancel(t.Context())
		roster := b.connector().Roster("workers", name, 500*time.Millisecond)
		var attending sync.WaitGroup
		attending.Go(func() { roster.Attend(ctx, func(error) {}) })
		leave := func() { cancel(); attending.Wait() }
		t.Cleanup(leave)
		return roster, leave
	}
	expect := func(roster *Roster, names ...string) {
		t.Helper()
		pipetest.Eventually(t, "the members", func() bool {
			members, err := roster.Members()
			return slices.Equal(members, names) && (err != nil) == (names == nil)
		})
	}
	first, _ := attend("b")
	second, leave := attend("a")
	expect(first, "a", "b")
	expect(second, "a", "b")
	leave()
	expect(first, "b")

	// A member that is not heard must not go on as if it were.
	var deaf atomic.Bool
	deaf.Store(true)
	b.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return nil, errors.New("cut off"), deaf.Load()
	})
	expect(first)
	deaf.Store(false)
	expect(first, "b")
}
