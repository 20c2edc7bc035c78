package transport

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

const (
	maxDatagramBytes = 64 << 10
	// maxBacklogBytes is how far reading may run ahead of the pipeline.
	maxBacklogBytes = 16 << 20
	// datagramOverhead is about what an entry of the backlog takes besides its bytes.
	datagramOverhead = 64
	maxKnownPeers    = 4096
	// gatherTime is the least time between two batches. A lone datagram does not
	// wait, and a stream of them costs one trip through the pipeline for dozens.
	gatherTime = time.Millisecond
)

// Unpacker turns one socket's datagrams into records.
type Unpacker interface {
	// Unpack may pass on parts of the datagram, but not keep them. Every datagram
	// received before now is unpacked before the next Expire.
	Unpack(datagram []byte, from *event.Origin, now time.Time, into *Collector)
	// Expire is called about once a second or more, and with a far time at the end.
	Expire(now time.Time, into *Collector)
}

// backlog is datagrams, end to end.
type backlog struct {
	data    []byte
	entries []datagram
}

type datagram struct {
	from netip.AddrPort
	size int
}

func (b *backlog) add(data []byte, from netip.AddrPort) {
	b.data, b.entries = append(b.data, data...), append(b.entries, datagram{from, len(data)})
}

func (b *backlog) size() int { return len(b.data) + datagramOverhead*len(b.entries) }

// datagrams serves a UDP socket. One goroutine only empties the kernel's buffer,
// which is small and cannot wait, and another runs the pipeline.
type datagrams struct {
	*Relay
	stopping      atomic.Bool
	arrived, room chan struct{}
	ended         chan struct{}

	mu      sync.Mutex
	waiting backlog
}

func serveDatagrams(r *Relay) *datagrams {
	d := &datagrams{Relay: r, arrived: make(chan struct{}, 1), room: make(chan struct{}, 1), ended: make(chan struct{})}
	_ = r.udp.SetReadDeadline(time.Time{})
	go d.receive()
	go d.deliver()
	return d
}

func (d *datagrams) drain(context.Context) {
	d.stopping.Store(true)
	_ = d.udp.SetReadDeadline(time.Now())
	<-d.ended
}

func (d *datagrams) receive() {
	defer close(d.arrived)
	reader, failures := newDatagramReader(d.udp), 0
	read := func() int {
		switch err := reader.read(); {
		case err == nil:
			failures = 0
			return d.store(reader)
		case !errors.Is(err, os.ErrDeadlineExceeded):
			failures++
			d.count("listener_errors_total", "read", 1, "error", err)
			time.Sleep(engine.Backoff(failures))
		}
		return 0
	}
	for d.awaitRoom(); !d.stopping.Load(); d.awaitRoom() {
		read()
	}
	// Linux doubles the size that was asked for.
	var last lastReads
	for last.next(2*int(d.shift().ReceiveBuffer), d.udp.SetReadDeadline, read) {
		d.awaitRoom()
	}
}

func (d *datagrams) store(reader *datagramReader) (bytes int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.waiting.size()
	reader.copyTo(&d.waiting)
	notify(d.arrived)
	return d.waiting.size() - before
}

func (d *datagrams) awaitRoom() {
	for {
		d.mu.Lock()
		size := d.waiting.size()
		d.mu.Unlock()
		if size < maxBacklogBytes {
			return
		}
		d.countKernelDrops()
		select {
		case <-d.room:
		case <-time.After(time.Second):
		}
	}
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (d *datagrams) deliver() {
	defer close(d.ended)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	unpacker, into, known := d.shift().NewUnpacker(), &Collector{relay: d.Relay}, peers{}
	var taken backlog
	for open := true; open; {
		select {
		case _, open = <-d.arrived:
		case <-tick.C:
			d.countKernelDrops()
		}
		// The buffers of a burst are let go once it has passed.
		if cap(taken.data) > max(4*len(taken.data), maxBatchBytes) {
			taken = backlog{}
		}
		d.mu.Lock()
		taken, d.waiting = d.waiting, backlog{taken.data[:0], taken.entries[:0]}
		d.mu.Unlock()
		notify(d.room)

		now, rest := time.Now(), taken.data
		for _, entry := range taken.entries {
			unpacker.Unpack(rest[:entry.size:entry.size], known.origin(entry.from), now, into)
			rest = rest[entry.size:]
		}
		unpacker.Expire(now, into)
		into.flush(len(d.arrived) > 0)
		time.Sleep(gatherTime - time.Since(now))
	}
	unpacker.Expire(time.Now().Add(time.Hour), into)
	into.flush(false)
	d.countKernelDrops()
}

func (d *datagrams) countKernelDrops() {
	total := kernelDrops(d.udp)
	// The count wraps, and two goroutines read it.
	if counted := d.drops.Load(); int32(total-counted) > 0 && d.drops.CompareAndSwap(counted, total) {
		d.lose("kernel_buffer_full", int(total-counted), "hint", "raise `receive_buffer`, or give slow sinks `when_full: spill`")
	}
}

func (r *Relay) sizeBuffer(s *source) {
	if got := setReceiveBuffer(r.udp, int(s.ReceiveBuffer)); got < int(s.ReceiveBuffer) {
		s.env.Log.Info("the system allows less than `receive_buffer`: on Linux, raise net.core.rmem_max", "allowed", dsl.Size(got).String())
	}
}

// peers saves spelling a sender's address for each of its datagrams.
type peers map[netip.AddrPort]*event.Origin

func (p peers) origin(address netip.AddrPort) *event.Origin {
	origin := p[address]
	if origin == nil {
		if len(p) >= maxKnownPeers {
			clear(p)
		}
		origin = &event.Origin{Peer: netip.AddrPortFrom(address.Addr().Unmap(), address.Port()).String()}
		p[address] = origin
	}
	return origin
}
