package link

import (
	"net/netip"
	"testing"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
)

func TestSameHostNeedsTheMachineAndEveryAddress(t *testing.T) {
	card := func(machine byte, addrs ...string) Card {
		c := Card{Machine: netaddr.MachineID{machine}}
		for _, a := range addrs {
			c.Addrs = append(c.Addrs, Addr{netip.MustParseAddrPort(a), 1500})
		}
		return must(ParseCard(c.Bytes()))
	}
	own := card(1, "172.17.0.1:1", "192.0.2.1:1")
	for name, c := range map[string]struct {
		other Card
		want  bool
	}{
		"another port":    {card(1, "172.17.0.1:2", "192.0.2.1:2"), true},
		"another machine": {card(2, "172.17.0.1:2", "192.0.2.1:2"), false},
		"a clone":         {card(1, "172.17.0.1:2", "192.0.2.2:2"), false},
		"fewer addresses": {card(1, "172.17.0.1:2"), false},
	} {
		if own.SameHost(c.other) != c.want {
			t.Errorf("%s should be the same host: %t", name, c.want)
		}
	}
}
