//go:build !linux

package transport

import (
	"net"
	"net/netip"
)

// datagramReader reads one datagram at a time.
type datagramReader struct {
	conn   *net.UDPConn
	buffer [maxDatagramBytes]byte
	size   int
	sender netip.AddrPort
}

func newDatagramReader(conn *net.UDPConn) *datagramReader { return &datagramReader{conn: conn} }

func (r *datagramReader) read() (err error) {
	r.size, r.sender, err = r.conn.ReadFromUDPAddrPort(r.buffer[:])
	return err
}

func (r *datagramReader) copyTo(b *backlog) { b.add(r.buffer[:r.size], r.sender) }

// setReceiveBuffer returns the size that the system allowed. The BSDs refuse
// one that is too large, where Linux cuts it down.
func setReceiveBuffer(conn *net.UDPConn, size int) (allowed int) {
	for size > 0 && conn.SetReadBuffer(size) != nil {
		size /= 2
	}
	return size
}

func kernelDrops(*net.UDPConn) uint32 { return 0 }
