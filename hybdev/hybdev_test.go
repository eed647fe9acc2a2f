package hybdev_test

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/mpjgo/mpj/hybdev"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/niodev"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

// lastApart makes the last of more than two processes stand for another host.
func lastApart(open xdev.Opener) xdev.Opener {
	return func(p *xdev.Process) (xdev.Device, error) {
		p.Job().NoSharedMemory = p.Job().Process == 2
		return open(p)
	}
}

func TestConformance(t *testing.T) {
	uneven := map[int][]int{1: {0, 1}, 2: {0, 1, 2}, 4: {0, 2, 3, 4}, 7: {0, 1, 5, 7}}
	devtest.Run(t, devtest.InProcess(lastApart(hybdev.Over(niodev.Open)), func(ranks int) []int { return uneven[ranks] }))
}

// A spy notes which ranks a network device is asked to send to.
type spy struct {
	xdev.Device
	ranks *atomic.Int32
}

func (s spy) Link(to topo.Distance) xdev.Link { return spyLink{s.Device.Link(to), s.ranks} }

type spyLink struct {
	xdev.Link
	ranks *atomic.Int32
}

func (s spyLink) SendEager(r *xdev.Request) bool {
	s.ranks.Or(1 << r.Peer)
	return s.Link.SendEager(r)
}

func TestNetworkCarriesOnlyWhatLeavesTheHost(t *testing.T) {
	var ranks atomic.Int32
	open := lastApart(hybdev.Over(func(p *xdev.Process) (xdev.Device, error) {
		network, err := niodev.Open(p)
		return spy{network, &ranks}, err
	}))
	err := devtest.InProcess(open, func(int) []int { return []int{0, 2, 3, 4} })(devtest.Settings{Ranks: 4}, func(e *xdev.Endpoint) error {
		for peer := 1; peer < 4; peer++ {
			r := e.NewRequest()
			switch e.Rank() {
			case 0:
				r.Peer = peer
				e.Send(r)
			case peer:
				r.Source = xdev.AnySource
				e.Recv(r)
			default:
				continue
			}
			if err := r.Wait(nil); err != nil {
				return fmt.Errorf("the message to rank %d: %w", peer, err)
			}
		}
		return nil
	})
	want := int32(1 << 3)
	if runtime.GOOS != "linux" {
		want |= 1 << 2
	}
	if err != nil || ranks.Load() != want {
		t.Errorf("the network sent to the ranks %04b, not %04b; %v", ranks.Load(), want, err)
	}
}

func TestNetworkKeepsNoBudgetForTheHost(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("processes share memory only on Linux")
	}
	const budget, allowance = 48 << 20, 4 << 20 // a third of the network's quarter
	for _, c := range []struct {
		name string
		open xdev.Opener
		want int
	}{
		{"one host", hybdev.Over(niodev.Open), budget - budget/4},
		{"two hosts", lastApart(hybdev.Over(niodev.Open)), budget - budget/4 - allowance},
	} {
		var free int
		open := func(p *xdev.Process) (xdev.Device, error) {
			d, err := c.open(p)
			if p.Job().Process == 0 {
				free = p.Budget().Free()
			}
			return d, err
		}
		run := devtest.InProcess(open, func(int) []int { return []int{0, 1, 2, 3} })
		if err := run(devtest.Settings{Ranks: 3, Budget: budget}, func(*xdev.Endpoint) error { return nil }); err != nil || free != c.want {
			t.Errorf("%s: %d bytes of the budget are free, not %d; %v", c.name, free, c.want, err)
		}
	}
}
