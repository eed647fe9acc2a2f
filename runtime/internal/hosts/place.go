package hosts

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/xdev"
)

// A Plan says where every rank runs.
type Plan struct {
	// Starts is as in xdev.Job.
	Starts []int
	// Nodes holds the hosts that got ranks, in the order of their ranks.
	Nodes []Node
	// Warning is set if there are more ranks than slots.
	Warning string
}

// A Node is a host with its share of a job: Count processes from First on.
type Node struct {
	Host
	First, Count int
}

// Slots returns the number of ranks that hosts offer.
func Slots(hosts []Host) int {
	total := 0
	for _, h := range hosts {
		total += h.Slots
	}
	return total
}

// Place deals np ranks to hosts. Instances holds for hosts that name none.
func Place(hosts []Host, np int, dev device.Choice, instances int) (*Plan, error) {
	if np < 1 || np > xdev.MaxRanks {
		return nil, fmt.Errorf("%d ranks: the number must be from 1 to %d", np, xdev.MaxRanks)
	}
	if dev.Device == device.Shared && len(hosts) > 1 {
		return nil, fmt.Errorf("smpdev runs on one host, and %d are named: use hybdev", len(hosts))
	}
	plan := &Plan{Starts: []int{0}}
	for i, ranks := range plan.shares(hosts, np) {
		if ranks == 0 {
			continue
		}
		node := Node{Host: hosts[i], First: len(plan.Starts) - 1}
		if node.Instances == 0 {
			node.Instances = instances
		}
		node.Count = dev.Processes(ranks, node.Instances)
		for p := range node.Count {
			plan.Starts = append(plan.Starts, plan.Starts[len(plan.Starts)-1]+block(ranks, node.Count, p))
		}
		plan.Nodes = append(plan.Nodes, node)
	}
	return plan, nil
}

// block returns the size of part i when total is cut into even parts.
func block(total, parts, i int) int {
	if i < total%parts {
		return total/parts + 1
	}
	return total / parts
}

// shares returns the number of ranks of each host.
func (p *Plan) shares(hosts []Host, np int) []int {
	counted := false
	for _, h := range hosts {
		counted = counted || h.Counted
	}
	slots, left := Slots(hosts), np
	shares := make([]int, len(hosts))
	for i, h := range hosts {
		switch {
		case !counted:
			shares[i] = block(np, len(hosts), i)
		case np <= slots:
			shares[i] = min(h.Slots, left)
		default:
			shares[i] = int(int64(np) * int64(h.Slots) / int64(slots))
		}
		left -= shares[i]
	}
	if counted && np > slots {
		p.Warning = fmt.Sprintf("%d ranks on %d slots: the hosts get more ranks than slots, in proportion", np, slots)
		// What rounding down left over goes to the hosts that lost most by it.
		order := make([]int, len(hosts))
		for i := range order {
			order[i] = i
		}
		lost := func(i int) int64 { return int64(np) * int64(hosts[i].Slots) % int64(slots) }
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lost(b), lost(a)) })
		for _, i := range order[:left] {
			shares[i]++
		}
	}
	return shares
}
