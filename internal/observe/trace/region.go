package trace

import "slices"

// A Region is time that the program has named. It is no call, and so not time in MPI.
// Regions have lanes of their own, and one inside another takes a later lane.
type Region struct {
	rank    *Rank
	call    Call
	label   Label
	busy    int64 // the rank's time in calls when it began
	plotted bool
	ended   bool
}

// BeginRegion begins a region at a place in the program.
func (r *Rank) BeginRegion(name, place string) *Region {
	g := &Region{rank: r, label: Label{Call: name[:min(len(name), maxName)], Place: place, Region: true}, plotted: r.process.takeRoom()}
	now := r.lockAndTime()
	defer r.mu.Unlock()
	lane := slices.Index(r.regions, nil)
	if lane < 0 {
		lane, r.regions = len(r.regions), append(r.regions, nil)
	}
	r.regions[lane] = g
	g.call, g.busy = Call{Start: now, Lane: int32(lane), Peer: NoPeer}, r.busyUntil(now)
	if !g.plotted && r.next.Cut == 0 {
		r.next.Cut = now
	}
	return g
}

// End ends the region. Later calls do nothing.
func (g *Region) End() {
	r := g.rank
	now := r.lockAndTime()
	defer r.mu.Unlock()
	if g.ended {
		return
	}
	g.ended, g.call.End, r.regions[g.call.Lane] = true, now, nil
	r.finish(g.call, g.label, g.plotted).Busy += r.busyUntil(now) - g.busy
}

// busyUntil returns the rank's time in calls so far. The caller holds mu.
func (r *Rank) busyUntil(now int64) int64 {
	if r.open == 0 {
		return r.next.Busy
	}
	return r.next.Busy + now - r.next.BusySince
}
