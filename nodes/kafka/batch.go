package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// The layout of a record batch: https://kafka.apache.org/documentation/#recordbatch
const (
	lengthAt         = 8
	lengthCountsFrom = 12
	magicAt          = 16
	crcAt            = 17
	attributesAt     = 21
	lastDeltaAt      = 23
	firstTimestampAt = 27
	maxTimestampAt   = 35
	producerAt       = 43
	batchHeaderBytes = 61

	batchMagic = 2

	codecMask     = 0x07
	logAppendTime = 0x08
	transactional = 0x10
	control       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// recordBatch is one whole batch as the brokers store it.
type recordBatch []byte

func (b recordBatch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b recordBatch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }

func (b recordBatch) size() int          { return lengthCountsFrom + int(b.int32At(lengthAt)) }
func (b recordBatch) firstOffset() int64 { return b.int64At(0) }
func (b recordBatch) attributes() byte   { return b[attributesAt+1] }
func (b recordBatch) checksum() uint32   { return crc32.Checksum(b[attributesAt:], castagnoli) }

// lastOffset stays as it was when compaction removes the last records.
func (b recordBatch) lastOffset() int64 { return b.firstOffset() + int64(b.int32At(lastDeltaAt)) }

func (b recordBatch) check() error {
	if b[magicAt] != batchMagic {
		return fmt.Errorf("has format %d, from before Kafka 0.11, which is not supported", b[magicAt])
	} else if b.size() < batchHeaderBytes || b[:b.size()].checksum() != uint32(b.int32At(crcAt)) {
		return errors.New("is damaged: it fails its checksum")
	}
	return nil
}

// wholeBatches returns the intact batches at the start of what a broker sent,
// which may end in the middle of one, and the offset that follows them. A
// damaged batch is an error only once nothing comes before it.
func wholeBatches(data []byte, next int64) ([]byte, int64, error) {
	end, from := 0, next
	for len(data)-end > magicAt {
		b := recordBatch(data[end:])
		if b.size() > len(b) {
			break
		}
		if err := b.check(); err != nil && next > from {
			break
		} else if err != nil {
			return nil, from, fmt.Errorf("the record batch at offset %d %w", next, err)
		}
		end, next = end+b.size(), max(next, b.lastOffset()+1)
	}
	return data[:end], next, nil //nolint:nilerr // the next fetch starts at the damaged batch
}
