package recovery

import (
	"maps"
	"slices"
)

// A death fails the job unless a rank recovers from it and then returns nil.
// So each rank's recoveries are kept here until it returns.

// Shrunk notes that a local rank has left the given ranks out of a communicator.
func (v *View) Shrunk(rank int, gone []int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.recoverLocked(rank, gone)
}

// recoverLocked notes that a local rank goes on without those of others that are dead.
func (v *View) recoverLocked(rank int, others []int) {
	for _, other := range others {
		if _, dead := v.deaths[other]; dead {
			if v.recovered[rank] == nil {
				v.recovered[rank] = map[int]bool{}
			}
			v.recovered[rank][other] = true
		}
	}
}

// Returned tells the authority that a rank's body has returned nil, and which deaths it recovered from.
func (v *View) Returned(rank int) {
	if !v.survives {
		return
	}
	v.mu.Lock()
	recovered := slices.Sorted(maps.Keys(v.recovered[rank]))
	delete(v.recovered, rank)
	v.mu.Unlock()
	v.post(Request{Returned: &rank, Recovered: recovered})
}
