package cassandra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/dataflow/dataflow/engine/event"
)

const (
	// tableLife is how soon a column that someone has added is noticed.
	tableLife      = 2 * time.Second
	maxKnownTables = 1000
	// maxCreatedTables keeps events from making tables until the cluster falls over.
	maxCreatedTables = 200
)

// table is a table as the server describes it.
type table struct {
	layout  *layout
	name    string
	columns []string
	index   map[string]int
	keys    []int // the positions of the primary key's columns
	// The driver cannot bind a tuple, so those go as JSON, which cannot be left unset.
	// They come last in columns, and insert binds only the plain ones before them.
	plain  int
	insert string
	read   time.Time
}

// unusableError says that a table cannot take rows, whatever they hold.
type unusableError struct{ error }

func unusable(format string, args ...any) error { return unusableError{fmt.Errorf(format, args...)} }

// position finds a column. CQL folds a name to lower case unless it was quoted.
func (t *table) position(name string) (int, bool) {
	i, ok := t.index[name]
	if !ok {
		i, ok = t.index[strings.ToLower(name)]
	}
	return i, ok
}

// bind gives a row's statement and its values. A column that the row lacks is left
// unset, which unlike null writes no tombstone.
func (t *table) bind(row []byte) (statement string, values []any, _ error) {
	cells := make([]cell, len(t.columns))
	for member := range event.Members(row) {
		i, ok := t.position(event.Borrow(member.Name()))
		if ok {
			cells[i] = cell{t.columns[i], member.Value}
		} else if !event.IsNull(member.Value) {
			return "", nil, rowError{fmt.Errorf("table %s has no column %.60q: add it, or choose the fields with `columns`", t.name, member.Name())}
		}
	}
	for _, i := range t.keys {
		if event.IsNull(cells[i].raw) {
			return "", nil, rowError{fmt.Errorf("the column %q has no value, but is in the primary key", t.columns[i])}
		}
	}
	values = make([]any, 0, len(cells))
	var tuples []string
	for i := range cells {
		switch c := &cells[i]; {
		case c.raw != nil && i >= t.plain:
			values, tuples = append(values, c), append(tuples, c.column)
		case c.raw != nil:
			values = append(values, c)
		case i < t.plain:
			values = append(values, gocql.UnsetValue)
		}
	}
	if tuples != nil {
		return t.layout.insert(t.name, t.columns[:t.plain], tuples), values, nil
	}
	return t.insert, values, nil
}

// table returns a table that is ready for rows, creating what it may.
func (s *sink) table(ctx context.Context, session *gocql.Session, name string, fromEvent bool) (*table, error) {
	// One at a time, also since changes of schema must not cross.
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[name]; t != nil && time.Since(t.read) < tableLife {
		return t, nil
	}
	t, err := s.describe(ctx, session, name)
	if err == nil && s.Create && (len(t.columns) == 0 || len(s.missing(t)) > 0) {
		if err = s.create(ctx, session, t, fromEvent); err == nil {
			t, err = s.describe(ctx, session, name)
		}
	}
	if err == nil {
		err = s.prepare(ctx, session, t)
	}
	if err != nil {
		return nil, err
	}
	if s.tables == nil || len(s.tables) >= maxKnownTables {
		s.tables = map[string]*table{}
	}
	s.tables[name] = t
	return t, nil
}

// local reads the server's own tables, which each node has whole.
func local(session *gocql.Session, statement string, values ...any) *gocql.Query {
	return session.Query(statement, values...).Consistency(gocql.One)
}

// describe gives a table that does not exist no columns.
func (l *layout) describe(ctx context.Context, session *gocql.Session, name string) (*table, error) {
	t := &table{layout: l, name: name, index: map[string]int{}, read: time.Now()}
	rows := local(session, "SELECT column_name, kind, type FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?", l.Keyspace, name).IterContext(ctx)
	var tuples []string
	isKey := map[string]bool{}
	for column, kind, cqlType := "", "", ""; rows.Scan(&column, &kind, &cqlType); {
		if isKey[column] = kind == "partition_key" || kind == "clustering"; strings.HasPrefix(cqlType, "frozen<tuple<") {
			tuples = append(tuples, column)
		} else {
			t.columns = append(t.columns, column)
		}
	}
	t.plain, t.columns = len(t.columns), append(t.columns, tuples...)
	for i, column := range t.columns {
		if t.index[column] = i; isKey[column] {
			t.keys = append(t.keys, i)
		}
	}
	return t, rows.Close()
}

func (l *layout) missing(t *table) []column {
	return slices.DeleteFunc(slices.Clone(l.declared), func(c column) bool {
		_, ok := t.position(c.name)
		return ok
	})
}

func (l *layout) hasKeyspace(ctx context.Context, session *gocql.Session) (bool, error) {
	var count int
	err := local(session, "SELECT count(*) FROM system_schema.keyspaces WHERE keyspace_name = ?", l.Keyspace).ScanContext(ctx, &count)
	return count > 0, err
}

func (l *layout) requireKeyspace(ctx context.Context, session *gocql.Session) error {
	exists, err := l.hasKeyspace(ctx, session)
	if err == nil && !exists {
		err = fmt.Errorf("the keyspace %s does not exist: make it, or set `create`", l.Keyspace)
	}
	return err
}

func (l *layout) create(ctx context.Context, session *gocql.Session, t *table, fromEvent bool) error {
	var statements []string
	if len(t.columns) > 0 {
		for _, column := range l.missing(t) {
			statements = append(statements, l.addColumn(t.name, column))
		}
	} else {
		var tables int
		exists, err := l.hasKeyspace(ctx, session)
		if err == nil {
			err = local(session, "SELECT count(*) FROM system_schema.tables WHERE keyspace_name = ?", l.Keyspace).ScanContext(ctx, &tables)
		}
		switch {
		case err != nil:
			return err
		case fromEvent && tables >= maxCreatedTables:
			return unusable("table %s does not exist, and events cannot create more than %d in a keyspace", t.name, maxCreatedTables)
		case !exists:
			statements = append(statements, l.createKeyspace(len(session.GetHosts())))
		}
		statements = append(statements, l.createTable(t.name))
	}
	for _, statement := range statements {
		if err := session.Query(statement).ExecContext(ctx); err != nil {
			err = fmt.Errorf("cannot create table %s: %w", t.name, err)
			// Releases differ in how long a name may be.
			if strings.Contains(err.Error(), "characters long") {
				return unusableError{err}
			}
			return err
		}
	}
	return nil
}

// prepare finds every fault of the table itself, so that no row is blamed for one.
func (l *layout) prepare(ctx context.Context, session *gocql.Session, t *table) error {
	if len(t.columns) == 0 {
		if err := l.requireKeyspace(ctx, session); err != nil {
			return err
		}
		return unusable("the table %s.%s does not exist: make it, or set `create`", l.Keyspace, t.name)
	}
	// Where events choose the table, each may well have only some of the columns.
	if missing := l.missing(t); len(missing) > 0 && l.oneTable {
		return unusable("table %s has no column %q: add it, set `create`, or leave it out of `columns`", t.name, missing[0].name)
	}
	for _, i := range t.keys {
		if l.exhaustive && !slices.ContainsFunc(l.declared, func(c column) bool { return strings.EqualFold(c.name, t.columns[i]) }) {
			return unusable("the primary key of table %s has the column %q, which is not in `columns`", t.name, t.columns[i])
		}
	}
	t.insert = l.insert(t.name, t.columns[:t.plain], nil)
	_, err := session.StatementMetadata(ctx, l.insert(t.name, t.columns[:t.plain], t.columns[t.plain:]), "")
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeInvalid {
		return unusable("table %s cannot take rows: %w", t.name, err)
	}
	return err
}
