// Package netaddr decides which addresses a network device offers to its peers,
// and in which order it tries theirs.
package netaddr

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/xdev"
)

// maxAddrs bounds the addresses that one process offers.
const maxAddrs = 32

// Local returns this host's addresses that the settings allow, each with the
// length of its subnet. A job on one machine gets loopback alone. Otherwise
// loopback comes last, for hosts that turn out to be one machine.
func Local(n xdev.Network) ([]netip.Prefix, error) {
	if !n.Remote {
		return []netip.Prefix{Loopback()}, nil
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var chosen []netip.Prefix
	var seen []string
	for _, ifc := range interfaces {
		addrs, err := ifc.Addrs()
		if err != nil || ifc.Flags&net.FlagUp == 0 {
			continue // it went away, or is down
		}
		for _, a := range addrs {
			p, err := netip.ParsePrefix(a.String())
			if err != nil || p.Addr().IsLinkLocalUnicast() {
				continue
			}
			seen = append(seen, ifc.Name+" "+p.String())
			named := func(want string) bool {
				subnet, err := netip.ParsePrefix(want)
				return want == ifc.Name || want == p.Addr().String() || err == nil && subnet.Contains(p.Addr())
			}
			if len(n.Interfaces) == 0 && !p.Addr().IsLoopback() || slices.ContainsFunc(n.Interfaces, named) {
				chosen = append(chosen, p)
			}
		}
	}
	chosen = chosen[:min(len(chosen), maxAddrs-1)]
	if len(n.Interfaces) == 0 {
		return append(chosen, Loopback()), nil
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no interface matches %s %s; this host has %s",
			n.Name("-iface"), strings.Join(n.Interfaces, ","), strings.Join(seen, ", "))
	}
	return chosen, nil
}

// Order sorts a peer's addresses, likeliest first: those on one of our subnets,
// then the rest, then those that are ours too, such as a bridge address that
// every host has. If all are ours, the peer is on this host and the order stays.
func Order(peer []netip.AddrPort, local []netip.Prefix) {
	rank := func(a netip.AddrPort) int {
		switch {
		case a.Addr().IsLoopback() || slices.ContainsFunc(local, func(p netip.Prefix) bool { return p.Addr() == a.Addr() }):
			return 2
		case slices.ContainsFunc(local, func(p netip.Prefix) bool { return p.Contains(a.Addr()) }):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(peer, func(a, b netip.AddrPort) int { return cmp.Compare(rank(a), rank(b)) })
}

// Bind calls bind with each port that the settings allow, until one works.
func Bind[T any](n xdev.Network, bind func(port uint16) (T, error)) (socket T, err error) {
	for port := n.MinPort; port <= max(n.MinPort, n.MaxPort); port++ {
		if socket, err = bind(uint16(port)); err == nil {
			return socket, nil
		}
	}
	if n.MinPort != 0 {
		err = fmt.Errorf("no free port in %d-%d; widen -ports: %w", n.MinPort, n.MaxPort, err)
	}
	return socket, err
}

// Encode writes addresses as a card for xdev.Job.Exchange.
func Encode(addrs []netip.AddrPort) (card []byte) {
	for _, a := range addrs {
		b, _ := a.MarshalBinary() // it cannot fail
		card = append(append(card, byte(len(b))), b...)
	}
	return card
}

// Decode reads a card that Encode wrote.
func Decode(card []byte) (addrs []netip.AddrPort, err error) {
	for len(card) > 0 {
		var a netip.AddrPort
		end := 1 + int(card[0])
		if end > len(card) || len(addrs) == maxAddrs || a.UnmarshalBinary(card[1:end]) != nil || !a.IsValid() {
			return nil, errors.New("its list of addresses is corrupt")
		}
		addrs, card = append(addrs, a), card[end:]
	}
	return addrs, nil
}
