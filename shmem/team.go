package shmem

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// A Team is an ordered set of PEs, numbered from 0, for collectives and contexts.
// A PE that is not in a team has nil for it.
type Team struct {
	pe      *PE
	comm    *mpi.Comm
	members []int // each one's number in the world; nil for the world itself. A process's PEs share it
	freed   atomic.Bool
}

func (pe *PE) newTeam(c *mpi.Comm) *Team {
	if c == nil {
		return nil
	}
	return &Team{pe: pe, comm: c, members: coreOf(c).RanksIn(coreOf(pe.comm))}
}

// Rank returns the caller's number in t, or -1 if t is nil.
func (t *Team) Rank() int {
	if t == nil {
		return -1
	}
	return t.comm.Rank()
}

// Size returns the number of PEs in t, or -1 if t is nil.
func (t *Team) Size() int {
	if t == nil {
		return -1
	}
	return t.comm.Size()
}

// Comm returns a communicator of the team's PEs, in the same order, for package
// mpi's calls and for Stdout. The team's collectives run on it too.
func (t *Team) Comm() *mpi.Comm {
	if t == nil {
		return nil
	}
	return t.comm
}

// Translate returns the number in other of t's PE rank, or -1 if it has none.
func (t *Team) Translate(rank int, other *Team) int {
	if t == nil || other == nil || t.pe != other.pe || uint(rank) >= uint(t.Size()) {
		return -1
	}
	if i, ok := coreOf(other.comm).Group().Index(coreOf(t.comm).Group().Rank(rank)); ok {
		return i
	}
	return -1
}

// do runs a collective call, if t can be used.
func (t *Team) do(call string, work func() error) error {
	if t == nil {
		return noTeam(call)
	}
	err := t.pe.defaultContext.usable()
	if err == nil && t.freed.Load() {
		err = fmt.Errorf("the team was %w", ErrFreed)
	}
	if err == nil {
		err = work()
	}
	return t.pe.fail(call, err)
}

// Sync returns once every PE of t has called it. It completes no remote update.
func (t *Team) Sync() error { return t.do("Sync", func() error { return t.comm.Barrier() }) }

// Barrier is Quiet on the default context, and then Sync.
func (t *Team) Barrier() error {
	return t.do("Barrier", func() error { return cmp.Or(t.pe.defaultContext.quiet(), t.comm.Barrier()) })
}

// SplitStrided returns the team of t's PEs start, start+stride and so on, size in
// all, or nil to the others. stride may be negative. It is collective over t.
func (t *Team) SplitStrided(start, stride, size int) (part *Team, err error) {
	err = t.do("SplitStrided", func() (err error) {
		n := t.Size()
		step := stride
		if size == 1 {
			step = 1
		}
		if size < 1 || size > n || uint(start) >= uint(n) || step == 0 || step < -n || step > n || uint(start+(size-1)*step) >= uint(n) {
			err = fmt.Errorf("%w: %d PEs, %d apart from %d, in a team of %d", ErrArg, size, stride, start, n)
		}
		if err = t.pe.allOrNone(t.comm, "SplitStrided", err, core.Same("the start", start), core.Same("the stride", stride), core.Same("the size", size)); err != nil {
			return err
		}
		color, key := mpi.Undefined, (t.Rank()-start)/step
		if key >= 0 && key < size && start+key*step == t.Rank() {
			color = 0
		}
		part, err = t.split(color, key)
		return err
	})
	return part, err
}

// Split2D lays t's PEs out in rows of xrange, the last perhaps shorter, and
// returns the caller's row and its column. It is collective over t.
func (t *Team) Split2D(xrange int) (row, column *Team, err error) {
	err = t.do("Split2D", func() (err error) {
		if xrange < 1 {
			err = fmt.Errorf("%w: rows of %d PEs; give 1 or more", ErrArg, xrange)
		}
		if err = t.pe.allOrNone(t.comm, "Split2D", err, core.Same("the length of a row", xrange)); err != nil {
			return err
		}
		if row, err = t.split(t.Rank()/xrange, 0); err == nil {
			column, err = t.split(t.Rank()%xrange, 0)
		}
		return err
	})
	return row, column, err
}

func (t *Team) split(color, key int) (*Team, error) {
	c, err := t.comm.Split(color, key)
	return t.pe.newTeam(c), err
}

// Free ends the use of t, and frees its contexts. It waits for no other PE.
func (t *Team) Free() error {
	return t.do("Team.Free", func() (err error) {
		if t == t.pe.world || t == t.pe.shared {
			return fmt.Errorf("%w: the World and Shared teams cannot be freed", ErrArg)
		}
		t.freed.Store(true)
		for _, c := range t.pe.liveContexts() {
			if c.team == t {
				err = cmp.Or(err, c.Free())
			}
		}
		return cmp.Or(err, t.comm.Free())
	})
}
