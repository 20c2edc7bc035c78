package event

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	minBlockShift = 7
	maxBlockShift = 21
)

// Block owns copies of events, packed into one buffer, so that the memory they
// hold is known exactly and can be used again.
type Block struct {
	Events  []Event
	data    []byte
	headers []Header
	wires   []Wire
}

var blockPools [maxBlockShift + 1]sync.Pool

// NewBlock returns an empty block with room for at least size bytes.
func NewBlock(size int) *Block {
	shift := blockShift(size)
	if shift > maxBlockShift {
		return &Block{data: make([]byte, 0, size)}
	}
	if b, ok := blockPools[shift].Get().(*Block); ok {
		return b
	}
	return &Block{data: make([]byte, 0, 1<<shift)}
}

func blockShift(size int) int { return max(bits.Len(uint(max(size, 1)-1)), minBlockShift) }

// Release gives the block up. Nothing may use it or its events afterwards.
func (b *Block) Release() {
	shift := blockShift(cap(b.data))
	if shift > maxBlockShift {
		return
	}
	clear(b.Events)
	clear(b.headers)
	clear(b.wires)
	// Slots left from many small events would be charged to a few large ones.
	if cap(b.Events) > 4*len(b.Events)+16 && len(b.Events) > 0 {
		b.Events = nil
	}
	b.Events, b.data, b.headers, b.wires = b.Events[:0], b.data[:0], b.headers[:0], b.wires[:0]
	blockPools[shift].Put(b)
}

// Stored is the room that the event takes in a block.
func (e *Event) Stored() int {
	n := len(e.Body) + len(e.Key) + len(e.Extra)
	for _, h := range e.Headers {
		n += len(h.Name) + len(h.Value)
	}
	if e.Wire != nil {
		n += len(e.Wire.Bytes)
	}
	return n
}

// Room is the number of bytes that the block can still take.
func (b *Block) Room() int { return cap(b.data) - len(b.data) }

// Footprint is the memory that the block holds.
func (b *Block) Footprint() int {
	return int(unsafe.Sizeof(*b)) + cap(b.data) +
		cap(b.Events)*int(unsafe.Sizeof(Event{})) +
		cap(b.headers)*int(unsafe.Sizeof(Header{})) +
		cap(b.wires)*int(unsafe.Sizeof(Wire{}))
}

// Add copies an event in. The caller checks that e.Stored() fits in Room.
func (b *Block) Add(e *Event) {
	b.Events = append(b.Events, *e)
	own := &b.Events[len(b.Events)-1]
	own.Body, own.Key, own.Extra = b.keep(e.Body), b.keep(e.Key), b.keep(e.Extra)
	if e.Headers != nil {
		start := len(b.headers)
		for _, h := range e.Headers {
			b.headers = append(b.headers, Header{b.keep(h.Name), b.keep(h.Value)})
		}
		own.Headers = b.headers[start:len(b.headers):len(b.headers)]
	}
	if e.Wire != nil {
		b.wires = append(b.wires, Wire{e.Wire.Format, b.keep(e.Wire.Bytes)})
		own.Wire = &b.wires[len(b.wires)-1]
	}
}

func (b *Block) keep(p []byte) []byte {
	if p == nil {
		return nil
	}
	start := len(b.data)
	b.data = append(b.data, p...)
	return b.data[start:len(b.data):len(b.data)]
}

// Compact returns the same events in a smaller block if this one is mostly
// empty, and releases this one.
func (b *Block) Compact() *Block {
	if blockShift(len(b.data)) >= blockShift(cap(b.data)) {
		return b
	}
	small := NewBlock(len(b.data))
	for i := range b.Events {
		small.Add(&b.Events[i])
	}
	b.Release()
	return small
}
