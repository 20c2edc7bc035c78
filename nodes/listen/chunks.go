package listen

import (
	"bytes"
	"container/list"
	"time"

	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/transport"
)

const (
	chunkHeaderBytes = 12
	maxChunks        = 128
	chunkTimeout     = 5 * time.Second
	// maxPendingBytes is the memory for one socket's unfinished messages.
	maxPendingBytes = 32 << 20
	// About what a message and each of its chunks take besides their bytes.
	messageOverhead, chunkOverhead = 256, 24
)

// assembler joins GELF chunks and decompresses messages. That is not left to the
// decoder, since a batch is bounded by the size of what goes into it.
type assembler struct {
	inflater inflater
	pending  map[messageID]*partial
	byAge    list.List
	bytes    int
}

type messageID struct {
	peer string
	id   [8]byte
}

// partial is a message that lacks chunks.
type partial struct {
	id      messageID
	chunks  [][]byte
	missing int
	bytes   int
	began   time.Time
	place   *list.Element
}

func newAssembler() transport.Unpacker { return &assembler{pending: map[messageID]*partial{}} }

func (a *assembler) Unpack(message []byte, from *event.Origin, now time.Time, into *transport.Collector) {
	if bytes.HasPrefix(message, []byte{0x1e, 0x0f}) {
		var fault string
		if message, fault = a.join(message, from.Peer, now); fault != "" {
			into.Count("gelf_bad_chunks_total", fault)
		}
		for a.bytes > maxPendingBytes {
			a.forget(a.oldest())
			into.Lose("too_many_unfinished_messages")
		}
	}
	if !isCompressed(message) {
		into.Add(message, from)
	} else if plain, err := a.inflater.inflate(message, into.Limit()); err != nil {
		into.Reject(message, from, err)
	} else {
		into.Add(append(into.Arena.Alloc(len(plain)), plain...), from)
	}
}

// join returns the message that a chunk completes, if any, or why it was ignored.
func (a *assembler) join(chunk []byte, peer string, now time.Time) (message []byte, fault string) {
	if len(chunk) < chunkHeaderBytes || chunk[10] >= chunk[11] || chunk[11] > maxChunks {
		return nil, "impossible"
	}
	id, index, count := messageID{peer, [8]byte(chunk[2:])}, chunk[10], int(chunk[11])
	p := a.pending[id]
	switch {
	case p == nil:
		p = &partial{id: id, chunks: make([][]byte, count), missing: count, began: now}
		a.pending[id], p.place = p, a.byAge.PushBack(p)
		a.charge(p, messageOverhead+chunkOverhead*count)
	case count != len(p.chunks):
		return nil, "impossible"
	case p.chunks[index] != nil:
		return nil, "repeated"
	}
	// Docker's last chunk can be empty, and its clone is still not nil.
	p.chunks[index] = bytes.Clone(chunk[chunkHeaderBytes:])
	a.charge(p, len(p.chunks[index]))
	if p.missing--; p.missing > 0 {
		return nil, ""
	}
	a.forget(p)
	return bytes.Join(p.chunks, nil), ""
}

func (a *assembler) charge(p *partial, bytes int) {
	p.bytes += bytes
	a.bytes += bytes
}

func (a *assembler) oldest() *partial { return a.byAge.Front().Value.(*partial) }

func (a *assembler) forget(p *partial) {
	delete(a.pending, p.id)
	a.byAge.Remove(p.place)
	a.bytes -= p.bytes
}

func (a *assembler) Expire(now time.Time, into *transport.Collector) {
	for len(a.pending) > 0 && now.Sub(a.oldest().began) >= chunkTimeout {
		a.forget(a.oldest())
		into.Lose("missing_chunk")
	}
}
