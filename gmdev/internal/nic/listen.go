package nic

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/mpjgo/mpj/gmdev/internal/udp"
)

// listen binds the one socket: to the address if there is only one, and else to all.
func listen(cfg Config) (udp.Socket, error) {
	addr := cfg.Addrs[0]
	if len(cfg.Addrs) > 1 {
		addr = netip.IPv4Unspecified()
		if slices.ContainsFunc(cfg.Addrs, netip.Addr.Is6) {
			addr = netip.IPv6Unspecified()
		}
	}
	if cfg.Listen == nil {
		cfg.Listen = udp.Listen
	}
	return cfg.Listen(netip.AddrPortFrom(addr, cfg.Port))
}

// interfaceMTUs returns the MTU of the interface that has each address.
func interfaceMTUs(addrs []netip.Addr) ([]int, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	mtus := make([]int, len(addrs))
	for _, in := range interfaces {
		own, _ := in.Addrs() // one that has just gone has none
		for _, a := range own {
			prefix, err := netip.ParsePrefix(a.String())
			if err != nil {
				continue
			}
			for i, addr := range addrs {
				if addr == prefix.Addr() || addr.IsLoopback() && prefix.Contains(addr) {
					if mtus[i] = in.MTU; in.MTU <= 0 { // Windows gives none for loopback
						mtus[i] = 1500
					}
				}
			}
		}
	}
	if i := slices.Index(mtus, 0); i >= 0 {
		return nil, fmt.Errorf("no interface of this host has the address %v", addrs[i])
	}
	return mtus, nil
}
