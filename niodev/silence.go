package niodev

import (
	"fmt"
	"net"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/internal/transport/secure"
)

// A connection is judged by the peer's kernel, which acknowledges data and answers
// probes even if the process is busy or stopped. So silence means a cut link or a dead host.

func tcpOf(conn *secure.Conn) *net.TCPConn { return conn.Socket.(*net.TCPConn) }

// keepAlive has the kernel break an idle connection that is silent for limit. It counts in whole seconds.
func keepAlive(conn *secure.Conn, limit time.Duration) {
	interval := max(time.Second, (limit / 5).Truncate(time.Second))
	probes := max(2, int(limit/interval)-1)
	// Where a system lacks these options, the launcher's heartbeat is the only guard.
	_ = tcpOf(conn).SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: probes})
}

// watchSent reports a connection on which sent data goes unacknowledged for limit,
// when the kernel sends no keepalives. TCP_USER_TIMEOUT would do that too, but it
// also breaks a connection whose receiver merely does not read.
func (t *transport) watchSent(process, fd int, limit time.Duration) {
	if liveness.Watch(limit, t.ctx.Done(), func() bool { return !unanswered(fd, liveness.Period(limit)) }) {
		t.wire.Fail(process, fmt.Errorf("its host has been silent for %v (-heartbeat sets the limit)", limit))
	}
}

// watchRecords reports an encrypted record of which no more has come for limit. Its sender may only be busy.
func (t *transport) watchRecords(process int, conn *secure.Conn, limit time.Duration) {
	var last uint64
	moves := func() bool {
		before := last
		last = conn.Unfinished()
		return last == 0 || last != before
	}
	for liveness.Watch(limit, t.ctx.Done(), moves) {
		for began := time.Now().Add(-limit); !moves() && t.ctx.Err() == nil; t.pause(liveness.Period(t.job.Network.Silence)) {
			t.wire.Silent(process, time.Since(began), fmt.Errorf("a record never ended, so most likely %w", secure.ErrAltered))
		}
	}
}
