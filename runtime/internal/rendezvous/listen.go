package rendezvous

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/mpjgo/mpj/xdev"
)

// Listen opens a port for processes that will be told its addresses.
// Unless the job is remote, it listens on loopback only.
func Listen(n xdev.Network) (net.Listener, []string, error) {
	host, ips := "127.0.0.1", []string{"127.0.0.1"}
	if n.Remote {
		host, ips = "", usable(n.Interfaces)
		if len(ips) == 0 {
			return nil, nil, fmt.Errorf("no interface that is up matches %q", n.Interfaces)
		}
	}
	var err error
	// Devices take their ports from the bottom of the range.
	for port := n.MaxPort; port >= n.MinPort; port-- {
		var l net.Listener
		if l, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
			for i, ip := range ips {
				ips[i] = net.JoinHostPort(ip, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
			}
			return l, ips, nil
		}
	}
	return nil, nil, errors.Join(errors.New("no port is free"), err)
}

func usable(wanted []string) []string {
	var ips []string
	interfaces, _ := net.Interfaces()
	for _, iface := range interfaces {
		addrs, _ := iface.Addrs()
		for _, addr := range addrs {
			own, err := netip.ParsePrefix(addr.String())
			chosen := len(wanted) == 0 || slices.ContainsFunc(wanted, func(name string) bool {
				prefix, err := netip.ParsePrefix(name)
				return name == iface.Name || err == nil && prefix.Contains(own.Addr())
			})
			if err == nil && chosen && iface.Flags&net.FlagUp != 0 && own.Addr().IsGlobalUnicast() {
				ips = append(ips, own.Addr().String())
			}
		}
	}
	return ips
}
