package niodev

import (
	"net"
	"net/netip"
	"strconv"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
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
			t.workers.Go(func() { secure.Accept(t.ctx, l, t.job.Processes(), t.admit) })
		}
		addrs = append(addrs, netip.AddrPortFrom(local.Addr(), port))
	}
	return addrs, nil
}

// admit uses socket if it proves itself. There is no time limit, since a true peer may be busy or suspended.
func (t *transport) admit(socket net.Conn, keep func() bool) {
	conn, process, err := t.answer(socket)
	// One that was dropped gets no verdict: told to yield, its dialer would wait for ever.
	if err != nil || !keep() {
		return
	}
	t.mu.Lock()
	p := t.peers.At(process)
	// When both dial, the lower process's connection wins.
	use := !p.claimed && (!p.dialing || process < t.job.Process)
	p.claimed = p.claimed || use
	t.mu.Unlock()

	if !use {
		_, _ = conn.Write([]byte{verdictYield}) // the dialer has no use for this connection anyway
		conn.Close()
		return
	}
	if _, err := conn.Write([]byte{verdictUse}); err != nil {
		conn.Close()
		t.wire.Fail(process, err)
		return
	}
	t.connected(process, conn)
}
