package cassandra

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/dataflow/dataflow/engine"
)

// writers is how many of a request's rows are in flight. Rows go one by one: a
// BATCH over many partitions only moves the work to one coordinator.
const writers = 64

type sink struct {
	*layout
	connection

	mu     sync.Mutex
	tables map[string]*table
}

// rowError is a fault of one row.
type rowError struct{ error }

func (s *sink) Send(ctx context.Context, r *engine.Request) engine.Result {
	connected, err := s.get(ctx)
	if err != nil {
		return engine.Retry(err)
	}
	t, err := s.table(ctx, connected.session, r.Destination, r.FromEvent)
	if err != nil {
		return s.failure(connected, r, err)
	}
	result := engine.Delivered()
	for i, err := range writeAll(ctx, connected.session, t, r) {
		if err != nil {
			result = result.With(i, i+1, s.failure(connected, r, err))
		}
	}
	return result
}

// writeAll returns each row's outcome. After a fault that is not a row's own, the
// rows that have not left share it.
func writeAll(ctx context.Context, session *gocql.Session, t *table, r *engine.Request) []error {
	outcomes := make([]error, r.Len())
	var next atomic.Int64
	var fault atomic.Pointer[error]
	var group sync.WaitGroup
	for range min(writers, r.Len()) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < r.Len(); i = int(next.Add(1)) - 1 {
				if earlier := fault.Load(); earlier != nil {
					outcomes[i] = *earlier
				} else if outcomes[i] = write(ctx, session, t, r.Item(i)); outcomes[i] != nil && !isRowError(outcomes[i]) {
					fault.CompareAndSwap(nil, &outcomes[i])
				}
			}
		})
	}
	group.Wait()
	return outcomes
}

// The server has one code for a bad row and for a write that no row could make.
var notTheRow = regexp.MustCompile(`(?i)consistency|disk usage|does not exist|doesn't exist|unconfigured|undefined column|unknown column|expiration|\bttl\b|timestamp_`)

func write(ctx context.Context, session *gocql.Session, t *table, item []byte) error {
	row, stamp := decodeItem(item)
	statement, values, err := t.bind(row)
	if err != nil {
		return err
	}
	err = session.Query(statement, values...).WithTimestamp(stamp).ExecContext(ctx)
	refusal, ok := errors.AsType[gocql.RequestError](err)
	if ok && (refusal.Code() == gocql.ErrCodeFunctionFailure || refusal.Code() == gocql.ErrCodeInvalid && !notTheRow.MatchString(refusal.Message())) {
		return rowError{fmt.Errorf("the server refused the row: %w", err)}
	}
	return err
}

func isRowError(err error) bool {
	_, ok := errors.AsType[rowError](err)
	return ok
}

func (s *sink) failure(connected *attempt, r *engine.Request, err error) engine.Result {
	if isRowError(err) {
		return engine.Reject(err)
	}
	if _, ok := errors.AsType[unusableError](err); ok {
		return r.Refused(err)
	}
	refusal, answered := errors.AsType[gocql.RequestError](err)
	switch {
	case errors.Is(err, gocql.ErrNoConnections):
		// A new session starts from `hosts` again, whose addresses may have changed.
		s.drop(connected)
	case answered && refusal.Code() == gocql.ErrCodeUnauthorized:
		return r.Refused(err)
	case answered && refusal.Code() == gocql.ErrCodeUnavailable:
		err = fmt.Errorf("%w: too few replicas are up for this `consistency`", err)
	}
	return engine.Retry(fmt.Errorf("cannot write to Cassandra: %w", err))
}

// probe checks all that can be checked without writing. name is empty if events choose it.
func (s *sink) probe(ctx context.Context, name string) error {
	connected, err := s.get(ctx)
	if err != nil || s.Create {
		return err
	}
	if name == "" {
		return s.requireKeyspace(ctx, connected.session)
	}
	_, err = s.table(ctx, connected.session, name, false)
	return err
}
