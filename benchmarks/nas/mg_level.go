package main

import (
	"iter"
	"sort"

	"github.com/mpjgo/mpj/mpi"
)

// A level is one rank's slab of one grid.
//
// Points are numbered 1 to n along each axis, and 0 and n+1 are ghosts: copies
// of n and 1. The slab is planes lo+1 to hi, with ghost planes lo and hi+1.
// Point i of the coarser grid lies on point 2i of this one and belongs to the
// same rank, so on coarse grids some slabs are empty.
type level struct {
	c         *mpi.Comm
	n, lo, hi int
	u, r      []float64 // solution and residual
	coarser   *level

	sends, recvs   []transfer
	requests       []*mpi.Request
	sides, corners []float64 // scratch rows
}

// A transfer moves a plane to or from a peer. The tag says which ghost it becomes.
type transfer struct{ plane, peer, tag int }

// newLevels returns the finest of the grids from n³ down to 2³.
func newLevels(c *mpi.Comm, n int) *level {
	var top *level
	for link, scale := &top, 1; scale < n; scale *= 2 {
		slab := func(rank, scale int) (lo, hi int) {
			lo, hi = share(n, c.Size(), rank)
			return lo / scale, hi / scale
		}
		l := &level{c: c, n: n / scale}
		l.lo, l.hi = slab(c.Rank(), scale)
		points := (l.hi - l.lo + 2) * (l.n + 2) * (l.n + 2)
		l.u, l.r = make([]float64, points), make([]float64, points)
		l.sides, l.corners = make([]float64, l.n+2), make([]float64, l.n+2)

		for rank := range c.Size() {
			// Even an empty slab needs ghosts if the finer one interpolates from them.
			if lo, hi := slab(rank, max(scale/2, 1)); lo == hi {
				continue
			}
			lo, hi := slab(rank, scale)
			for tag, ghost := range []int{lo, hi + 1} {
				plane := (ghost+l.n-1)%l.n + 1
				owner := sort.Search(c.Size(), func(rank int) bool {
					_, hi := slab(rank, scale)
					return plane <= hi
				})
				if rank == c.Rank() {
					l.recvs = append(l.recvs, transfer{ghost, owner, tag})
				}
				if owner == c.Rank() {
					l.sends = append(l.sends, transfer{plane, rank, tag})
				}
			}
		}
		*link, link = l, &l.coarser
	}
	return top
}

func (l *level) plane(field []float64, z int) []float64 {
	area := (l.n + 2) * (l.n + 2)
	return field[(z-l.lo)*area:][:area]
}

func (l *level) row(field []float64, z, y int) []float64 {
	return l.plane(field, z)[y*(l.n+2):][:l.n+2]
}

// rows yields the rows of the slab in order, without ghosts.
func (l *level) rows(field []float64) iter.Seq[[]float64] {
	return func(yield func([]float64) bool) {
		for z := l.lo + 1; z <= l.hi; z++ {
			for y := 1; y <= l.n; y++ {
				if !yield(l.row(field, z, y)[1 : l.n+1]) {
					return
				}
			}
		}
	}
}

// refresh brings a field's ghosts up to date.
func (l *level) refresh(field []float64) error {
	l.requests = l.requests[:0]
	for _, t := range l.recvs {
		l.requests = append(l.requests, mpi.Irecv(l.c, l.plane(field, t.plane), t.peer, t.tag))
	}
	for z := l.lo + 1; z <= l.hi; z++ {
		for y := 1; y <= l.n; y++ {
			row := l.row(field, z, y)
			row[0], row[l.n+1] = row[l.n], row[1]
		}
		copy(l.row(field, z, 0), l.row(field, z, l.n))
		copy(l.row(field, z, l.n+1), l.row(field, z, 1))
	}
	for _, t := range l.sends {
		l.requests = append(l.requests, mpi.Isend(l.c, l.plane(field, t.plane), t.peer, t.tag))
	}
	return mpi.WaitAll(l.requests...)
}
