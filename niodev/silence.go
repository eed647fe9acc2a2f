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

// A health is what monitor knows of one connection.
type health struct {
	process, fd int
	conn        *secure.Conn
	unanswered  time.Duration // for how long sent data has gone unacknowledged
	unfinished  uint64        // what conn said at the last look
	stuck       time.Duration // for how long it has said that
}

// monitor looks at every connection once in each period, until the transport closes.
func (t *transport) monitor(limit time.Duration) {
	liveness.AwaitSilence(limit, t.ctx.Done(), func() bool {
		t.mu.Lock()
		all := t.monitored
		t.mu.Unlock()
		for _, w := range all {
			t.adopting.RLock() // which keeps its descriptor open
			if !t.peers.At(w.process).dropped {
				t.inspect(w, limit)
			}
			t.adopting.RUnlock()
		}
		return true
	})
}

func (t *transport) inspect(w *health, limit time.Duration) {
	period := liveness.Period(limit)
	// The kernel sends no keepalives while sent data goes unacknowledged. TCP_USER_TIMEOUT
	// would do this too, but it also breaks a connection whose receiver merely does not read.
	if w.unanswered += period; !unanswered(w.fd, period) {
		w.unanswered = 0
	} else if w.unanswered >= limit {
		t.wire.Fail(w.process, fmt.Errorf("its host has been silent for %v (%s sets the limit)", limit, t.wire.Job().Network.Name("-heartbeat")))
	}
	// The sender of an unfinished record may only be busy. A cut link is reported as that, and sooner.
	before := w.unfinished
	if w.unfinished, w.stuck = w.conn.Unfinished(), w.stuck+period; w.unfinished == 0 || w.unfinished != before {
		w.stuck = 0
	} else if w.stuck >= 2*limit {
		t.wire.Silent(w.process, w.stuck, fmt.Errorf("a record never ended, so most likely %w", secure.ErrAltered))
	}
}
