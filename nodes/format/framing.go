package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"github.com/dataflow/dataflow/engine/event"
)

// framing is how a record names its schema.
type framing string

const (
	noFraming        framing = "none"
	byteFraming      framing = "byte"
	confluentFraming framing = "confluent"
)

// Confluent's frame is one of these bytes, then an id or a GUID, then for Protobuf
// the message's indexes. It comes before the record, or else in a header.
const (
	idMagic   = 0
	guidMagic = 1

	valueSchemaHeader = "__value_schema_id"
	keySchemaHeader   = "__key_schema_id"

	maxIndexes = 32
)

// frame is what names a record's schema.
type frame struct {
	id      uint32
	guid    []byte // in place of id
	indexes []int
	size    int
}

var errShortFrame = errors.New("the record ends before its schema has been named, so the `framing` may be wrong")

// parse reads the frame at the start of data, and reuses f's memory.
func (f *frame) parse(data []byte, by framing, indexed bool) error {
	f.id, f.guid, f.indexes, f.size = 0, nil, f.indexes[:0], 0
	switch {
	case by == noFraming:
		return nil
	case len(data) == 0:
		return errShortFrame
	case by == byteFraming:
		f.id, f.size = uint32(data[0]), 1
		return nil
	case data[0] == idMagic && len(data) >= 5:
		f.id, f.size = binary.BigEndian.Uint32(data[1:]), 5
	case data[0] == guidMagic && len(data) >= 17:
		f.guid, f.size = data[1:17], 17
	case data[0] <= guidMagic:
		return errShortFrame
	default:
		return fmt.Errorf("the record starts with the byte 0x%02x, not the 0x00 of `framing: confluent`", data[0])
	}
	if indexed {
		return f.parseIndexes(data)
	}
	return nil
}

// parseIndexes reads a count and that many indexes. A count of 0 is short for [0].
func (f *frame) parseIndexes(data []byte) error {
	count, err := f.number(data)
	if count > maxIndexes {
		return fmt.Errorf("the record claims %d message indexes, over the limit of %d", count, maxIndexes)
	}
	if count == 0 {
		f.indexes = append(f.indexes, 0)
	}
	for err == nil && len(f.indexes) < count {
		var index int
		index, err = f.number(data)
		f.indexes = append(f.indexes, index)
	}
	return err
}

func (f *frame) number(data []byte) (int, error) {
	n, size := binary.Varint(data[f.size:])
	if size <= 0 || n < 0 || n > 1<<30 {
		return 0, errors.New("the record's message indexes are malformed, so the `framing` may be wrong")
	}
	f.size += size
	return int(n), nil
}

// String names the schema in messages.
func (f *frame) String() string {
	if f.guid != nil {
		return "schema " + uuid.UUID(f.guid).String()
	}
	return fmt.Sprint("schema id ", f.id)
}

// prefix is the frame for the records of a schema.
func (by framing) prefix(id uint32, indexes []int) []byte {
	if by == noFraming {
		return nil
	}
	if by == byteFraming {
		return []byte{byte(id)}
	}
	prefix := binary.BigEndian.AppendUint32([]byte{idMagic}, id)
	if slices.Equal(indexes, []int{0}) {
		return append(prefix, 0)
	}
	if len(indexes) > 0 {
		prefix = binary.AppendVarint(prefix, int64(len(indexes)))
	}
	for _, index := range indexes {
		prefix = binary.AppendVarint(prefix, int64(index))
	}
	return prefix
}

func lastHeader(e *event.Event, name string) []byte {
	for _, header := range slices.Backward(e.Headers) {
		if string(header.Name) == name {
			return header.Value
		}
	}
	return nil
}
