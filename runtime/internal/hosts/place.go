package hosts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/xdev"
)

// A Plan says where every rank runs.
type Plan struct {
	// Starts is as in xdev.Job.
	Starts []int
	// Nodes holds the hosts that got ranks, in the order of their ranks.
	Nodes []Node
	// Oversubscribed is a warning, if there are more ranks than slots.
	Oversubscribed string
	// OverLimit is a warning, if hosts get more ranks than their max_slots.
	OverLimit string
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
	shares := plan.shares(hosts, np)
	plan.OverLimit = overLimit(hosts, shares)
	for i, ranks := range shares {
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
	counted := slices.ContainsFunc(hosts, func(h Host) bool { return h.Counted })
	if slots := Slots(hosts); counted && np > slots {
		p.Oversubscribed = fmt.Sprintf("%d ranks on %d slots: the hosts get more ranks than slots, in proportion", np, slots)
		return oversubscribe(hosts, np)
	}
	shares, left := make([]int, len(hosts)), np
	for i, h := range hosts {
		if shares[i] = block(np, len(hosts), i); counted {
			shares[i] = min(h.Slots, left)
		}
		left -= shares[i]
	}
	return shares
}

// oversubscribe deals more ranks than there are slots. What a host would get
// beyond its max_slots goes to the others, for as long as one has room.
func oversubscribe(hosts []Host, np int) []int {
	slots := make([]int, len(hosts))
	for i, h := range hosts {
		slots[i] = h.Slots
	}
	shares, weights := make([]int, len(hosts)), slices.Clone(slots) // a full host has no weight
	for open := len(hosts); open > 0; {
		parts, before := apportion(np, weights), open
		for i, h := range hosts {
			if limit := max(h.MaxSlots, h.Slots); h.MaxSlots > 0 && parts[i] > limit {
				shares[i], weights[i] = limit, 0
				np -= limit
				open--
			}
		}
		if open == before {
			slots = weights
			break
		}
	}
	for i, part := range apportion(np, slots) {
		shares[i] += part
	}
	return shares
}

// apportion cuts total in proportion to weights, by the method of largest remainders.
func apportion(total int, weights []int) []int {
	var sum int64
	for _, w := range weights {
		sum += int64(w)
	}
	parts, order, left := make([]int, len(weights)), make([]int, len(weights)), total
	for i, w := range weights {
		parts[i], order[i] = int(int64(total)*int64(w)/sum), i
		left -= parts[i]
	}
	remainder := func(i int) int64 { return int64(total) * int64(weights[i]) % sum }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(remainder(b), remainder(a)) })
	for _, i := range order[:left] {
		parts[i]++
	}
	return parts
}

func overLimit(hosts []Host, shares []int) string {
	const mostNamed = 8
	var over []string
	for i, h := range hosts {
		if h.MaxSlots > 0 && shares[i] > h.MaxSlots {
			over = append(over, fmt.Sprintf("%s gets %d ranks with max_slots=%d", h.Name, shares[i], h.MaxSlots))
		}
	}
	if len(over) > mostNamed {
		over = append(over[:mostNamed], fmt.Sprintf("and %d more hosts pass theirs", len(over)-mostNamed))
	}
	if over == nil {
		return ""
	}
	return strings.Join(over, ", ") + ": run fewer ranks, or add hosts"
}
