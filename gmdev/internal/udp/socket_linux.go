package udp

import (
	"encoding/binary"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A socket is a bare descriptor. Go's network poller never sees it, for then
// every packet would wake a thread, even while a rank is polling.
type socket struct {
	fd, wake int
	port     uint16
	buffer   int
	sender
	receiver
}

// Listen binds the fastest socket that the system has. One bound to the
// unspecified IPv6 address serves IPv4 too.
func Listen(addr netip.AddrPort) (Socket, error) {
	family := unix.AF_INET6
	if addr.Addr().Is4() {
		family = unix.AF_INET
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	s := &socket{fd: fd}
	if err := s.bind(addr); err != nil {
		unix.Close(fd)
		return nil, err
	}
	if s.wake, err = unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("eventfd", err)
	}
	s.tune()
	s.sender.init(family)
	s.receiver.init()
	return s, nil
}

func (s *socket) bind(addr netip.AddrPort) error {
	var local unix.Sockaddr
	if addr.Addr().Is4() {
		local = &unix.SockaddrInet4{Port: int(addr.Port()), Addr: addr.Addr().As4()}
	} else {
		local = &unix.SockaddrInet6{Port: int(addr.Port()), Addr: addr.Addr().As16()}
		s.try(unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0)
	}
	if err := unix.Bind(s.fd, local); err != nil {
		return os.NewSyscallError("bind", err)
	}
	local, err := unix.Getsockname(s.fd)
	switch local := local.(type) {
	case *unix.SockaddrInet4:
		s.port = uint16(local.Port)
	case *unix.SockaddrInet6:
		s.port = uint16(local.Port)
	}
	return os.NewSyscallError("getsockname", err)
}

// tune sets options that the socket can do without.
func (s *socket) tune() {
	if !s.try(unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, wantBuffer) {
		s.try(unix.SOL_SOCKET, unix.SO_RCVBUF, wantBuffer)
	}
	if !s.try(unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, wantBuffer) {
		s.try(unix.SOL_SOCKET, unix.SO_SNDBUF, wantBuffer)
	}
	// The kernel reports twice the size, to cover its own bookkeeping.
	size, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	s.buffer = size / 2
	// Never fragment: the mapper finds the path's MTU by what gets through.
	s.try(unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE)
	s.try(unix.IPPROTO_IPV6, unix.IPV6_MTU_DISCOVER, unix.IPV6_PMTUDISC_PROBE)
	s.try(unix.IPPROTO_IPV6, unix.IPV6_DONTFRAG, 1)
	s.try(unix.IPPROTO_UDP, unix.UDP_GRO, 1)
	s.segmenting = s.try(unix.IPPROTO_UDP, unix.UDP_SEGMENT, 0)
}

func (s *socket) try(level, option, value int) bool {
	return unix.SetsockoptInt(s.fd, level, option, value) == nil
}

func (s *socket) Wait(timeout time.Duration) {
	fds := [...]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}, {Fd: int32(s.wake), Events: unix.POLLIN}}
	var limit *unix.Timespec
	if timeout >= 0 {
		t := unix.NsecToTimespec(int64(timeout))
		limit = &t
	}
	if _, err := unix.Ppoll(fds[:], limit, nil); err == nil && fds[1].Revents != 0 {
		var count [8]byte
		_, _ = unix.Read(s.wake, count[:]) // it only clears the count
	}
}

func (s *socket) Wake() {
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _ = unix.Write(s.wake, one[:]) // it fails only if a wake-up is pending
}

func (s *socket) Port() uint16   { return s.port }
func (s *socket) Buffer() int    { return s.buffer }
func (s *socket) Refusal() error { return s.refusal }

func (s *socket) Close() error {
	unix.Close(s.wake)
	return os.NewSyscallError("close", unix.Close(s.fd))
}
