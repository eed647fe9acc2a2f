package gmdev

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/mpjgo/mpj/gmdev/internal/nic"
	"github.com/mpjgo/mpj/gmdev/internal/udp"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lose has nftables drop a share of the packets that arrive at each host.
func lose(t testing.TB, c *netns.Cluster, percent int) {
	testenv.Program(t, "nft")
	for _, h := range c.Hosts {
		check(t, h.Nft(fmt.Sprintf(`table inet loss { chain input { type filter hook input priority 0;
			iifname != "lo" ip saddr != %s numgen random mod 100 < %d drop; }; }`, c.Head.Addr(0), percent)))
	}
}

// A tap shows a test the packets that a socket sends.
type tap struct {
	udp.Socket
	see func(to netip.AddrPort, size int)
}

func (t tap) Packet(to netip.AddrPort, size int) []byte {
	t.see(to, size)
	return t.Socket.Packet(to, size)
}

// across returns a launcher that deals processes out to a cluster's hosts. It
// shows see, unless that is nil, what process 0 sends.
func across(c *netns.Cluster, see func(to netip.AddrPort, size int)) devtest.Launcher {
	return devtest.InProcess(func(p *xdev.Process) (device xdev.Device, err error) {
		p.Job().Network.Remote = true
		var cfg nic.Config
		if see != nil && p.Job().Process == 0 {
			cfg.Listen = func(addr netip.AddrPort) (udp.Socket, error) {
				s, err := udp.Listen(addr)
				return tap{s, see}, err
			}
		}
		err = c.Hosts[p.Job().Process%len(c.Hosts)].Do(func() error {
			device, err = open(p, cfg)
			return err
		})
		return device, err
	}, devtest.OnePerProcess)
}

// sendAndCompare moves so many random bytes from rank 0 to rank 1.
func sendAndCompare(t *testing.T, launch devtest.Launcher, size int) {
	want := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	buffers := [][]byte{want, make([]byte, size)}
	check(t, launch(devtest.Settings{Ranks: 2}, func(e *xdev.Endpoint) error { return transfer(e, buffers[e.Rank()]) }))
	if !bytes.Equal(buffers[1], want) {
		t.Error("the message changed on its way")
	}
}

// lossyCluster returns two hosts that lose 5% of what they receive. The first
// sends packet by packet; the second's trains of packets are lost whole.
func lossyCluster(t *testing.T) *netns.Cluster {
	c := netns.New(t, 2)
	check(t, c.Hosts[0].IP("link set eth0 gso_max_segs 1"))
	lose(t, c, 5)
	return c
}

func TestRealLoss(t *testing.T) {
	const size, overhead, fullPacket = 8 << 20, 60, 1472
	var sent, inFull atomic.Int64
	sendAndCompare(t, across(lossyCluster(t), func(_ netip.AddrPort, size int) {
		if sent.Add(int64(max(0, size-overhead))); size == fullPacket {
			inFull.Add(int64(size - overhead))
		}
	}), size)
	// Sending again only what was lost takes 1/0.95 times the bytes.
	if excess := float64(sent.Load()) / size; excess < 1.01 || excess > 1.3 {
		t.Errorf("sent %.3f times the message", excess)
	}
	if inFull.Load() < sent.Load()/2 {
		t.Errorf("only %d of %d bytes went in packets of MTU 1500", inFull.Load(), sent.Load())
	}
}

func TestConformanceUnderRealLoss(t *testing.T) {
	testenv.Long(t)
	devtest.Run(t, across(lossyCluster(t), nil))
}

func TestLinkCutInMidTransfer(t *testing.T) {
	c := netns.New(t, 2)
	check(t, c.AddNetwork())
	const size = 16 << 20
	var sent [2]int // on each network; the NIC's lock guards it
	cutErr := errors.New("no link was cut")
	cut := -1
	sendAndCompare(t, across(c, func(to netip.AddrPort, n int) {
		for network := range sent {
			if to.Addr().String() == c.Hosts[1].Addr(network) {
				if sent[network] += n; cut < 0 && sent[network] > size/3 {
					cut, cutErr = network, c.Cut(c.Hosts[1], network)
				}
			}
		}
	}), size)
	check(t, cutErr)
	if sent[1-cut] < size/3 {
		t.Errorf("network %d was cut, and the networks carried %v bytes", cut, sent)
	}
}

func TestPathWithSmallerMTU(t *testing.T) {
	c := netns.New(t, 2)
	for _, h := range c.Hosts {
		check(t, h.IP("link set eth0 mtu 9000 gso_max_segs 1")) // the switch stays at 1500
	}
	var full atomic.Int64
	sendAndCompare(t, across(c, func(_ netip.AddrPort, size int) {
		if size == 1472 {
			full.Add(1)
		}
	}), 4<<20)
	if full.Load() < 1000 {
		t.Errorf("only %d packets had the size of the path", full.Load())
	}
}

func TestIPv6BesideDeadIPv4(t *testing.T) {
	c := netns.New(t, 2)
	testenv.Program(t, "nft")
	for i, h := range c.Hosts {
		if err := h.IP(fmt.Sprintf("addr add fd00::%d/64 dev eth0 nodad", i+1)); err != nil {
			t.Skipf("no IPv6 here: %v", err)
		}
		check(t, h.Nft("table ip wall { chain input { type filter hook input priority 0; policy drop; }; }"))
	}
	sendAndCompare(t, across(c, nil), 4<<20)
}
