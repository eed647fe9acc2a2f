package udp

import (
	"bytes"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

type collector struct {
	from    netip.AddrPort
	packets [][]byte
}

func (c *collector) Input(from netip.AddrPort, packet []byte) {
	c.from, c.packets = from, append(c.packets, bytes.Clone(packet))
}

// eachSocket runs a test on both kinds of socket, over IPv4 and IPv6.
func eachSocket(t *testing.T, test func(t *testing.T, open func() (Socket, netip.AddrPort))) {
	for name, listen := range map[string]func(netip.AddrPort) (Socket, error){"native": Listen, "portable": ListenPortable} {
		for _, ip := range []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()} {
			t.Run(name+"/"+ip.String(), func(t *testing.T) {
				test(t, func() (Socket, netip.AddrPort) {
					s, err := listen(netip.AddrPortFrom(ip, 0))
					if err != nil && ip.Is6() {
						t.Skipf("no IPv6 here: %v", err)
					} else if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { s.Close() })
					return s, netip.AddrPortFrom(ip, s.Port())
				})
			})
		}
	}
}

func TestBatchesKeepPacketsApart(t *testing.T) {
	eachSocket(t, func(t *testing.T, open func() (Socket, netip.AddrPort)) {
		sender, from := open()
		a, toA := open()
		b, toB := open()
		for _, sizes := range [][]int{
			{1},
			slices.Repeat([]int{1472}, 50),
			slices.Repeat([]int{56}, 100),
			{1000, 1000, 300, 300, 1000, 48, 9000, 9000, 1},
			slices.Repeat([]int{100, 200, 300}, 20),
		} {
			// Packets go to a in runs of 70, with one to b before each.
			want := map[Socket][][]byte{}
			for i, size := range sizes {
				s, to := a, toA
				if i%71 == 0 {
					s, to = b, toB
				}
				packet := bytes.Repeat([]byte{byte(i)}, size)
				copy(sender.Packet(to, size), packet)
				want[s] = append(want[s], packet)
			}
			sender.Flush()
			for s, want := range want {
				var got collector
				for start := time.Now(); len(got.packets) < len(want) && time.Since(start) < 10*time.Second; {
					if !s.Receive(&got) {
						s.Wait(time.Second)
					}
				}
				slices.SortFunc(got.packets, bytes.Compare) // UDP promises no order
				if got.from != from || !slices.EqualFunc(got.packets, want, bytes.Equal) {
					t.Fatalf("sizes %v: %d of %d packets came from %v, and differ (%v)", sizes, len(got.packets), len(want), got.from, sender.Refusal())
				}
			}
		}
	})
}

func TestWaitEnds(t *testing.T) {
	eachSocket(t, func(t *testing.T, open func() (Socket, netip.AddrPort)) {
		s, self := open()
		s.Wake()
		s.Wait(-1)
		go s.Wake()
		s.Wait(-1)
		s.Wait(time.Microsecond)
		s.Packet(self, 1)
		s.Flush()
		var got collector
		for !s.Receive(&got) {
			s.Wait(-1)
		}
		if len(got.packets) != 1 {
			t.Errorf("got %d packets", len(got.packets))
		}
	})
}

// A goroutine blocked in a system call keeps its place in Go's scheduler for up
// to 10 ms. With GOMAXPROCS at 1, nothing else of the process runs meanwhile.
func TestWaitHoldsNoThread(t *testing.T) {
	eachSocket(t, func(t *testing.T, open func() (Socket, netip.AddrPort)) {
		s, _ := open()
		done := make(chan struct{})
		go func() {
			s.Wait(time.Hour)
			close(done)
		}()
		defer func() {
			s.Wake()
			<-done
		}()
		stacks := make([]byte, 1<<20)
		for start := time.Now(); time.Since(start) < 10*time.Second; time.Sleep(time.Millisecond) {
			for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
				parked := strings.Contains(stack, "[IO wait") || strings.Contains(stack, "[select")
				if parked && strings.Contains(stack, "TestWaitHoldsNoThread") && strings.Contains(stack, ").Wait(") {
					return
				}
			}
		}
		t.Error("the goroutine in Wait never parked")
	})
}
