package netaddr

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/xdev"
)

func addrs(texts ...string) (out []netip.AddrPort) {
	for _, text := range texts {
		out = append(out, netip.MustParseAddrPort(text))
	}
	return out
}

func TestSharedAddressesComeLast(t *testing.T) {
	local := []netip.Prefix{netip.MustParsePrefix("192.0.2.1/24"), netip.MustParsePrefix("198.51.100.7/24")}
	peer := addrs("192.0.2.1:9", "127.0.0.1:9", "203.0.113.4:9", "198.51.100.8:9")
	Order(peer, local)
	if want := addrs("198.51.100.8:9", "203.0.113.4:9", "192.0.2.1:9", "127.0.0.1:9"); !slices.Equal(peer, want) {
		t.Errorf("got %v, want %v", peer, want)
	}
}

func TestInterfacesAreChosen(t *testing.T) {
	got, err := Local(xdev.Network{Remote: true, Interfaces: []string{"127.0.0.0/8"}})
	if err != nil || len(got) == 0 || slices.ContainsFunc(got, func(p netip.Prefix) bool { return !p.Addr().IsLoopback() }) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = Local(xdev.Network{Remote: true, Interfaces: []string{"nosuch0"}})
	if err == nil || !strings.Contains(err.Error(), "nosuch0") || !strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("got %v, want the name and what there is instead", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(addrs("192.0.2.1:9", "[2001:db8::1]:65535")))
	f.Fuzz(func(t *testing.T, card []byte) {
		if got, err := Decode(card); err == nil && !slices.Equal(Encode(got), card) {
			t.Errorf("%x was read as %v", card, got)
		}
	})
}
