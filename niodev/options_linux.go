package niodev

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// setOption applies a socket option that the connection also works without.
func setOption(conn *net.TCPConn, set func(fd int) error) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = set(int(fd)) })
	}
}

// tune turns pacing off inside one host, where there is no network to congest
// and its timers only cost time. Between hosts, the system's choice stands.
func tune(conn *net.TCPConn) {
	local, remote := conn.LocalAddr().(*net.TCPAddr), conn.RemoteAddr().(*net.TCPAddr)
	if local.IP.Equal(remote.IP) {
		setOption(conn, func(fd int) error { return unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
}

// limitRetransmission covers a link that is cut while data is in flight, when no keepalives are sent.
func limitRetransmission(conn *net.TCPConn, limit time.Duration) {
	setOption(conn, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
	})
}
