package gm

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/gmdev/internal/link"
)

func TestWhichPeersGetPlainPackets(t *testing.T) {
	otherMachine := func(c *link.Card) { c.Machine[0]++ }
	otherAddresses := func(c *link.Card) { c.Addrs = append(c.Addrs, c.Addrs[0]) }
	for name, c := range map[string]struct {
		change           func(*link.Card)
		plaintext, plain bool
	}{
		"this host":                         {func(*link.Card) {}, false, true},
		"another machine, at our addresses": {otherMachine, false, false},
		"our machine, at other addresses":   {otherAddresses, false, false},
		"another machine, with Plaintext":   {otherMachine, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			n := must(Open(Config{Key: testKey, Plaintext: c.plaintext}))
			defer kill(n)
			socket := must(net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:0"))))
			defer socket.Close()
			peer := must(link.ParseCard(n.Address()))
			peer.ID++
			peer.Addrs[0].AddrPort = netip.MustParseAddrPort(socket.LocalAddr().String())
			c.change(&peer)
			must(n.Join([][]byte{n.Address(), peer.Bytes()}))
			check(must(n.OpenPort(0, 1, 0)).Send(nil, Endpoint{1, 0}, Low, 0))

			packet := make([]byte, 1500)
			check(socket.SetReadDeadline(time.Now().Add(time.Minute)))
			must(socket.Read(packet))
			if plain := packet[0]&1 != 0; plain != c.plain {
				t.Errorf("the packet is plain: %t", plain)
			}
		})
	}
}

func TestFIPSOnlyModeIsRefused(t *testing.T) {
	const mode = "fips140=only"
	if os.Getenv("GODEBUG") != mode {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "GODEBUG="+mode)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	} else if _, err := Open(Config{Key: testKey}); err == nil || !strings.Contains(err.Error(), mode) {
		t.Errorf("got %v", err)
	}
}
