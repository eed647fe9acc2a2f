package niodev

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
)

const (
	// spareGreetings is how many unproven connections are kept beyond one per
	// process. Past that the oldest is dropped, so silent ones cannot lock peers out.
	// There is no time limit, since a true peer may be busy or suspended.
	spareGreetings = 128
)

// listen returns the addresses that peers may dial.
func (t *transport) listen() (addrs []netip.AddrPort, err error) {
	everywhere := t.job.Network.Remote && len(t.job.Network.Interfaces) == 0
	var port uint16
	for i, local := range t.local {
		if i == 0 || !everywhere {
			host := local.Addr().String()
			if everywhere {
				host = ""
			}
			l, err := netaddr.Bind(t.job.Network, func(port uint16) (net.Listener, error) {
				config := net.ListenConfig{KeepAlive: -1}
				config.SetMultipathTCP(false)
				return netaddr.Listen(t.ctx, config, host, strconv.Itoa(int(port)))
			})
			if err != nil {
				return nil, err
			}
			port = l.Addr().(*net.TCPAddr).AddrPort().Port()
			context.AfterFunc(t.ctx, func() { l.Close() })
			t.workers.Go(func() { t.accept(l) })
		}
		addrs = append(addrs, netip.AddrPortFrom(local.Addr(), port))
	}
	return addrs, nil
}

func (t *transport) accept(l net.Listener) {
	for t.ctx.Err() == nil {
		conn, err := l.Accept()
		t.mu.Lock()
		if len(t.greeting) > 0 && (err != nil || len(t.greeting) >= len(t.peers)+spareGreetings) {
			t.greeting[0].Close()
			t.greeting = slices.Delete(t.greeting, 0, 1)
		}
		if err == nil {
			t.greeting = append(t.greeting, conn)
			t.workers.Go(func() { t.admit(conn) })
		}
		t.mu.Unlock()
		if err != nil { // out of descriptors, most likely; the dialer reports it if that lasts
			t.pause(10 * time.Millisecond)
		}
	}
}

func (t *transport) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	}
}

// admit uses raw if it proves itself, and drops it in silence if not.
func (t *transport) admit(raw net.Conn) {
	conn := raw
	if t.tls != nil {
		conn = tls.Server(raw, t.tls)
	}
	stop := context.AfterFunc(t.ctx, func() { raw.Close() })
	process, err := answer(conn, t.job)

	t.mu.Lock()
	i := slices.Index(t.greeting, raw)
	if i >= 0 {
		t.greeting = slices.Delete(t.greeting, i, i+1)
	}
	p := &t.peers[process]
	// One that was dropped gets no verdict: told to yield, its dialer would wait for ever.
	proven := stop() && err == nil && i >= 0
	// When both dial, the lower process's connection wins.
	use := proven && !p.claimed && (!p.dialing || process < t.job.Process)
	p.claimed = p.claimed || use
	t.mu.Unlock()

	if !use {
		if proven {
			_, _ = conn.Write([]byte{verdictYield}) // the dialer has no use for this connection anyway
		}
		raw.Close()
		return
	}
	if _, err := conn.Write([]byte{verdictUse}); err != nil {
		raw.Close()
		t.wire.Fail(process, err)
		return
	}
	t.connected(process, conn)
}
