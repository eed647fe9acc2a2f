package agent

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// A binding is where one process runs, and how many ranks compete for those CPUs.
type binding struct {
	cpus                []int // nil if it is not pinned
	hostRanks, cpuCount int   // as xdev.Job's HostRanks and CPUs
}

// bindProcesses places the processes whose ranks begin at starts, as -bind asks. PoolRanks
// counts their ranks, and those of other hosts that have the same CPUs.
func bindProcesses(bind string, starts []int, poolRanks int) ([]binding, error) {
	if bind == "" {
		return slices.Repeat([]binding{{hostRanks: poolRanks}}, len(starts)-1), nil
	}
	units, err := topology(bind)
	if err != nil {
		return nil, err
	}
	bindings, own := divideUnits(units, starts, wait.CPUs()), starts[len(starts)-1]-starts[0]
	for i := range bindings { // the other hosts divide the same units
		bindings[i].hostRanks = int((int64(bindings[i].hostRanks)*int64(poolRanks) + int64(own) - 1) / int64(own))
	}
	return bindings, nil
}

// divideUnits gives each process a run of units, which are cores or NUMA nodes, in
// proportion to its ranks. Neighbours share a unit only if there are too few.
// Usable is the number of CPUs that the quota allows to all of them.
func divideUnits(units [][]int, starts []int, usable int) []binding {
	count, total := len(starts)-1, starts[len(starts)-1]-starts[0]
	bindings := make([]binding, count)
	firsts, sharing := make([]int, count), make([]int, len(units))
	next, all := 0, 0
	for i := range bindings {
		first := i * len(units) / count
		last := first + 1
		if count <= len(units) {
			first = next
			last = min(max((starts[i+1]-starts[0])*len(units)/total, first+1), len(units)-(count-1-i))
			next = last
		}
		bindings[i].cpus = slices.Concat(units[first:last]...)
		firsts[i] = first
		sharing[first] += starts[i+1] - starts[i]
	}
	for _, unit := range units {
		all += len(unit)
	}
	for i := range bindings {
		p := &bindings[i]
		p.hostRanks, p.cpuCount = sharing[firsts[i]], len(p.cpus)
		if usable < all && total > usable {
			p.hostRanks, p.cpuCount = total, usable
		}
	}
	return bindings
}
