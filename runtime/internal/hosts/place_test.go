package hosts

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/runtime/internal/device"
)

func TestPlaceIsCompleteAndProportional(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var hosts []Host
		for _, slots := range rapid.SliceOfN(rapid.IntRange(1, 40), 1, 12).Draw(t, "slots") {
			hosts = append(hosts, Host{Slots: slots, Counted: true})
		}
		np, instances, slots := rapid.IntRange(1, 2000).Draw(t, "np"), rapid.IntRange(1, 5).Draw(t, "instances"), Slots(hosts)
		p, err := Place(hosts, np, device.Choice{Device: device.Hybrid}, instances)
		if err != nil || p.Starts[len(p.Starts)-1] != np || len(slices.Compact(slices.Clone(p.Starts))) != len(p.Starts) {
			t.Fatalf("%+v, %v", p, err)
		}
		for i, n := range p.Nodes {
			ranks := p.Starts[n.First+n.Count] - p.Starts[n.First]
			excess := ranks*slots - np*hosts[i].Slots
			if np <= slots && ranks > hosts[i].Slots || np > slots && max(excess, -excess) >= slots || p.Nodes[i].Count != min(instances, ranks) {
				t.Fatalf("host %d has %d ranks in %+v", i, ranks, p)
			}
		}
	})
}
