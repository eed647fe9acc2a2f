package udp

import (
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// A socket is a bare descriptor. Go's network poller sees it only during Wait,
// or every packet would wake a thread, even while a rank is polling.
type socket struct {
	fd     int
	timer  int // a timerfd, because an idle Go scheduler rounds its own timers up to a millisecond
	waiter *wait.EpollWaiter
	port   uint16
	buffer int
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
	if s.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	if s.waiter, err = wait.NewEpollWaiter(fd, s.timer); err != nil {
		unix.Close(s.timer)
		unix.Close(fd)
		return nil, err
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
	if timeout == 0 {
		return
	}
	if timeout > 0 {
		s.setTimer(timeout)
		defer s.setTimer(0)
	}
	s.waiter.Sleep()
}

// setTimer makes the timer readable after d, or never if d is 0.
func (s *socket) setTimer(d time.Duration) {
	// It fails only for a bad descriptor or time.
	_ = unix.TimerfdSettime(s.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
}

func (s *socket) Wake() { s.waiter.Wake() }

func (s *socket) Port() uint16   { return s.port }
func (s *socket) Buffer() int    { return s.buffer }
func (s *socket) Refusal() error { return s.refusal }

func (s *socket) Close() error {
	s.waiter.Close()
	unix.Close(s.timer)
	return os.NewSyscallError("close", unix.Close(s.fd))
}
