package cassandra

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// maxRowBytes is under the server's 16MiB, past which it closes the connection.
const maxRowBytes = 15 << 20

var errRowTooLarge = errors.New("the row is over the limit of 15MiB")

// compileColumns returns what gives an event's row, which is nil for its body.
func (s *Cassandra) compileColumns(c *spec.Context) (*exprs.Expr, *types.Type) {
	setting := s.Columns
	if setting.Node == nil {
		c.Needs("objects, or `columns`", types.ObjectKind)
		return nil, c.Port.Body
	}
	if setting.Kind == dsl.List {
		fields := &dsl.Node{Kind: dsl.Map, Position: setting.Position}
		for _, name := range setting.Items {
			value := &dsl.Node{Kind: dsl.String, Text: fmt.Sprintf("{{ $event[%q] }}", name.Text), Position: name.Position}
			fields.Entries = append(fields.Entries, dsl.Entry{Key: name, Value: value})
		}
		setting.Node = fields
	}
	columns := c.Setting("columns", setting, types.ObjectKind)
	return columns, columns.Type
}

// encoder writes each row as a line: a JSON object, a space, and its write time.
// The values are bound later, by the types that the table turns out to have.
type encoder struct {
	env            *engine.Env
	table, columns *exprs.Expr
	// stamp is the last write time, in microseconds. Rows are written at once and
	// retried in any order, so it is what lets the later of two with one key win.
	stamp int64
	valid []byte // the last table name that was checked
}

func (e *encoder) Encode(v *event.View, item *engine.Item) error {
	table, err := e.table.Text(v)
	if err != nil {
		return err
	}
	if e.valid == nil || !bytes.Equal(table, e.valid) {
		if err := checkName("table", table); err != nil {
			return err
		}
		e.valid = append(e.valid[:0], table...)
	}
	row := v.Structured()
	if e.columns != nil {
		if row, err = e.columns.JSON(v); err != nil {
			return err
		}
	}
	if !event.IsObject(row) {
		return errors.New("a row must be an object of columns")
	}
	if len(row) > maxRowBytes {
		return errRowTooLarge
	}
	e.stamp = max(e.stamp+1, e.env.Now().UnixMicro())
	item.Body = append(strconv.AppendInt(append(event.AppendCompact(item.Body, row), ' '), e.stamp, 10), '\n')
	item.Destination, item.FromEvent = append(item.Destination, table...), e.table.FromEvent(table)
	return nil
}

// decodeItem is the reverse of Encode.
func decodeItem(item []byte) (row []byte, stamp int64) {
	space := bytes.LastIndexByte(item, ' ')
	stamp, _ = event.ParseInt(item[space+1 : len(item)-1])
	return item[:space], stamp
}
