package rendezvous

import (
	"net"
	"net/netip"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/xdev"
)

// Listen opens a port on each address that the job's devices may use, for
// processes that will be told where they are.
func Listen(n xdev.Network) ([]net.Listener, error) {
	local, err := netaddr.Local(n)
	var listeners []net.Listener
	for _, prefix := range local {
		var l net.Listener
		l, err = netaddr.Bind(n, func(port uint16) (net.Listener, error) {
			return net.Listen("tcp", netip.AddrPortFrom(prefix.Addr(), port).String())
		})
		if err == nil {
			listeners = append(listeners, l)
		}
	}
	if len(listeners) == 0 {
		return nil, err
	}
	return listeners, nil
}
