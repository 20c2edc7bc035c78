package transport

import (
	"encoding/binary"
	"net"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const datagramsPerRead = 64

// datagramReader reads many datagrams in one system call. The one in x/net
// allocates an address for each.
type datagramReader struct {
	conn    syscall.RawConn
	headers [datagramsPerRead]mmsghdr
	vectors [datagramsPerRead]unix.Iovec
	senders [datagramsPerRead][unix.SizeofSockaddrInet6]byte
	// Only the pages that datagrams reach ever take memory.
	buffer []byte

	receive func(fd uintptr) bool
	count   int
	errno   syscall.Errno
}

type mmsghdr struct {
	unix.Msghdr
	size uint32
}

func newDatagramReader(conn *net.UDPConn) *datagramReader {
	r := &datagramReader{buffer: make([]byte, datagramsPerRead*maxDatagramBytes)}
	r.conn, _ = conn.SyscallConn() // it fails only for a nil conn
	for i := range r.headers {
		r.vectors[i] = unix.Iovec{Base: &r.buffer[i*maxDatagramBytes], Len: maxDatagramBytes}
		r.headers[i].Msghdr = unix.Msghdr{Name: &r.senders[i][0], Namelen: unix.SizeofSockaddrInet6, Iov: &r.vectors[i], Iovlen: 1}
	}
	r.receive = func(fd uintptr) bool {
		count, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, fd, uintptr(unsafe.Pointer(&r.headers)), datagramsPerRead, 0, 0, 0)
		r.count, r.errno = max(int(count), 0), errno
		return errno != unix.EAGAIN
	}
	return r
}

func (r *datagramReader) read() error {
	if err := r.conn.Read(r.receive); err != nil || r.errno == 0 || r.errno == unix.EINTR {
		return err
	}
	return r.errno
}

func (r *datagramReader) copyTo(b *backlog) {
	for i, header := range r.headers[:r.count] {
		sender := r.senders[i][:]
		ip := netip.AddrFrom16([16]byte(sender[8:]))
		if binary.NativeEndian.Uint16(sender) == unix.AF_INET {
			ip = netip.AddrFrom4([4]byte(sender[4:]))
		}
		b.add(r.buffer[i*maxDatagramBytes:][:header.size], netip.AddrPortFrom(ip, binary.BigEndian.Uint16(sender[2:])))
	}
}

func control(conn *net.UDPConn, use func(fd int)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// setReceiveBuffer returns the size that the kernel allowed.
func setReceiveBuffer(conn *net.UDPConn, size int) (allowed int) {
	control(conn, func(fd int) {
		// With CAP_NET_ADMIN, net.core.rmem_max does not apply.
		if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, size) != nil {
			_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, size)
		}
		doubled, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
		allowed = doubled / 2
	})
	return allowed
}

// kernelDrops is the number of datagrams that the socket has had no room for.
func kernelDrops(conn *net.UDPConn) uint32 {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	control(conn, func(fd int) {
		_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	})
	return info[unix.SK_MEMINFO_DROPS]
}
