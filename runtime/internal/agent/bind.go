package agent

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// A place is where one process runs, and how crowded it is there.
type place struct {
	cpus                []int // nil if it is not pinned
	hostRanks, cpuCount int   // as xdev.Job's HostRanks and CPUs
}

// seat places the processes whose ranks begin at starts, as -bind asks. Crowd
// counts their ranks, and those of other hosts that have the same CPUs.
func seat(bind string, starts []int, crowd int) ([]place, error) {
	if bind == "" {
		return slices.Repeat([]place{{hostRanks: crowd}}, len(starts)-1), nil
	}
	units, err := topology(bind)
	if err != nil {
		return nil, err
	}
	places, own := deal(units, starts, wait.CPUs()), starts[len(starts)-1]-starts[0]
	for i := range places { // the other hosts deal out the same units
		places[i].hostRanks = int((int64(places[i].hostRanks)*int64(crowd) + int64(own) - 1) / int64(own))
	}
	return places, nil
}

// deal gives each process a run of units, which are cores or NUMA nodes, in
// proportion to its ranks. Neighbours share a unit only if there are too few.
// Usable is the number of CPUs that the quota allows to all of them.
func deal(units [][]int, starts []int, usable int) []place {
	count, total := len(starts)-1, starts[len(starts)-1]-starts[0]
	places := make([]place, count)
	firsts, sharing := make([]int, count), make([]int, len(units))
	next, all := 0, 0
	for i := range places {
		first := i * len(units) / count
		last := first + 1
		if count <= len(units) {
			first = next
			last = min(max((starts[i+1]-starts[0])*len(units)/total, first+1), len(units)-(count-1-i))
			next = last
		}
		places[i].cpus = slices.Concat(units[first:last]...)
		firsts[i] = first
		sharing[first] += starts[i+1] - starts[i]
	}
	for _, unit := range units {
		all += len(unit)
	}
	for i := range places {
		p := &places[i]
		p.hostRanks, p.cpuCount = sharing[firsts[i]], len(p.cpus)
		if usable < all && total > usable {
			p.hostRanks, p.cpuCount = total, usable
		}
	}
	return places
}
