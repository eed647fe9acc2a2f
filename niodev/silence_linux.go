package niodev

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission covers a link that is cut while data is in flight, when no keepalives are sent.
func limitRetransmission(conn *net.TCPConn, limit time.Duration) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
		})
	}
}
