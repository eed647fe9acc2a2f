package niodev

import (
	"crypto/tls"
	"net"
	"time"
)

func tcpOf(conn net.Conn) *net.TCPConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*net.TCPConn)
}

// watchForSilence has the kernel break a connection whose link is cut. The
// peer's kernel answers the probes, so a rank that only computes is safe. Where
// a system lacks these options, the launcher's heartbeat is the only guard.
func watchForSilence(conn net.Conn, silence time.Duration) {
	const probes = 4
	interval := max(time.Second, silence/(probes+1))
	_ = tcpOf(conn).SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: probes})
	limitRetransmission(tcpOf(conn), silence)
}
