package cassandra

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format/transcode"
)

// cell is a column's JSON. The driver asks for its bytes by the type that the
// server gave when the statement was prepared, so the two cannot disagree.
type cell struct {
	column string
	raw    []byte
}

func (c *cell) MarshalCQL(info gocql.TypeInfo) ([]byte, error) {
	data, err := jsonValue(event.Borrow(c.raw)).MarshalCQL(info)
	if err == nil && len(data) > maxRowBytes {
		err = errRowTooLarge
	}
	if err != nil {
		return nil, rowError{fmt.Errorf("column %q: %w", c.column, err)}
	}
	return data, nil
}

// jsonValue is a cell's value, or a part of one.
type jsonValue string

func (v jsonValue) MarshalCQL(info gocql.TypeInfo) ([]byte, error) {
	raw := event.BytesOf(string(v))
	if event.IsNull(raw) {
		return nil, nil
	}
	if isText(info) {
		// A text column takes any value: a string as itself, the rest as JSON.
		return event.ValueOf(raw, nil).AppendText([]byte{}), nil
	}
	if info.Type() == gocql.TypeDecimal {
		unscaled, scale, err := transcode.Decimal(raw)
		if err != nil {
			return nil, err
		}
		return append(binary.BigEndian.AppendUint32(nil, uint32(scale)), transcode.TwosComplement(unscaled, 0)...), nil
	}
	value, err := native(raw, info)
	if err != nil {
		return nil, err
	}
	return gocql.Marshal(info, value)
}

func isText(info gocql.TypeInfo) bool {
	return info.Type() == gocql.TypeText || info.Type() == gocql.TypeVarchar || info.Type() == gocql.TypeAscii
}

var integerBits = map[gocql.Type]int{gocql.TypeTinyInt: 8, gocql.TypeSmallInt: 16, gocql.TypeInt: 32, gocql.TypeBigInt: 64}

// native gives the Go value that the driver takes for a type.
func native(raw []byte, info gocql.TypeInfo) (any, error) {
	switch kind := info.Type(); kind {
	case gocql.TypeTinyInt, gocql.TypeSmallInt, gocql.TypeInt, gocql.TypeBigInt:
		return transcode.Int(raw, integerBits[kind])
	case gocql.TypeVarint:
		return transcode.Unscaled(raw, 0)
	case gocql.TypeDouble:
		return transcode.Float(raw, 64)
	case gocql.TypeFloat:
		f, err := transcode.Float(raw, 32)
		return float32(f), err
	case gocql.TypeBoolean:
		b, err := transcode.Bool(raw)
		return b == 1, err
	case gocql.TypeBlob:
		data, err := transcode.Binary(raw, nil)
		return append([]byte{}, data...), err
	case gocql.TypeTimestamp:
		if transcode.IsNumber(raw) {
			return transcode.Int(raw, 64)
		}
		t, err := transcode.Time(raw, time.RFC3339Nano, nil)
		return t.UnixMilli(), err
	case gocql.TypeDate:
		return transcode.Time(raw, time.DateOnly, nil)
	case gocql.TypeTime:
		t, err := transcode.Time(raw, time.TimeOnly, nil)
		return t.AddDate(1970, 0, 0).UnixNano(), err
	case gocql.TypeUUID, gocql.TypeTimeUUID, gocql.TypeInet, gocql.TypeDuration:
		text, err := transcode.Text(raw, nil)
		return string(text), err
	case gocql.TypeMap:
		return entries(raw, info.(gocql.CollectionType).Key)
	case gocql.TypeUDT:
		return fields(raw, info.(gocql.UDTTypeInfo))
	default:
		return elements(raw, kind == gocql.TypeTuple)
	}
}

var errNullInside = errors.New("a collection cannot hold null")

// elements reads a list, set, tuple or vector.
func elements(raw []byte, nullable bool) (values []any, _ error) {
	if !event.IsList(raw) {
		return nil, transcode.Mismatch("a list", raw)
	}
	values = []any{}
	for element := range event.Elements(raw) {
		if event.IsNull(element) && !nullable {
			return nil, errNullInside
		}
		values = append(values, jsonValue(event.Borrow(element)))
	}
	return values, nil
}

var unquotedKeys = map[gocql.Type]bool{
	gocql.TypeTinyInt: true, gocql.TypeSmallInt: true, gocql.TypeInt: true, gocql.TypeBigInt: true, gocql.TypeVarint: true,
	gocql.TypeFloat: true, gocql.TypeDouble: true, gocql.TypeDecimal: true, gocql.TypeBoolean: true,
}

// entries reads a map, and leaves out its nulls, which Cassandra cannot store.
func entries(raw []byte, keyType gocql.TypeInfo) (map[jsonValue]jsonValue, error) {
	if !event.IsObject(raw) {
		return nil, transcode.Mismatch("an object", raw)
	}
	values := map[jsonValue]jsonValue{}
	for member := range event.Members(raw) {
		key := member.Key
		if unquotedKeys[keyType.Type()] && event.Validate(member.Name()) == nil {
			key = event.TrimJSON(member.Name())
		}
		if !event.IsNull(member.Value) {
			values[jsonValue(key)] = jsonValue(event.Borrow(member.Value))
		}
	}
	return values, nil
}

func fields(raw []byte, info gocql.UDTTypeInfo) (map[string]any, error) {
	var names transcode.Names
	for _, field := range info.Elements {
		names.Add(field.Name)
	}
	members, err := new(transcode.Members).Push(raw, &names)
	values := map[string]any{}
	for i, member := range members {
		values[info.Elements[i].Name] = jsonValue(event.Borrow(member))
	}
	return values, err
}
