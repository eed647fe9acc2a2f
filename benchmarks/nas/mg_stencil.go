package main

// A stencil weighs a point, its 6 neighbours across a face, its 12 across an
// edge and its 8 across a corner. The operations here expect the ghosts of
// their input to be up to date, and leave those of their output so.
type stencil struct{ centre, face, edge, corner float64 }

// around returns row (z, y) of a field, the sum of the four rows beside it, and
// the sum of the four diagonally next to it. Three points share each sum.
func (l *level) around(field []float64, z, y int) (middle, sides, corners []float64) {
	sum := func(dst, a, b, c, d []float64) []float64 {
		a, b, c, d = a[:len(dst)], b[:len(dst)], c[:len(dst)], d[:len(dst)]
		for x := range dst {
			dst[x] = a[x] + b[x] + c[x] + d[x]
		}
		return dst
	}
	at := func(dz, dy int) []float64 { return l.row(field, z+dz, y+dy) }
	return at(0, 0),
		sum(l.sides, at(0, -1), at(0, 1), at(-1, 0), at(1, 0)),
		sum(l.corners, at(-1, -1), at(-1, 1), at(1, -1), at(1, 1))
}

// at applies the stencil to point x of the rows that around returned.
func (s stencil) at(x int, middle, sides, corners []float64) float64 {
	return s.centre*middle[x] +
		s.face*(middle[x-1]+middle[x+1]+sides[x]) +
		s.edge*(sides[x-1]+sides[x+1]+corners[x]) +
		s.corner*(corners[x-1]+corners[x+1])
}

// add sets dst to base plus the stencil applied to src. dst may be base.
func (l *level) add(dst, base []float64, s stencil, src []float64) error {
	for z := l.lo + 1; z <= l.hi; z++ {
		for y := 1; y <= l.n; y++ {
			middle, sides, corners := l.around(src, z, y)
			out, in := l.row(dst, z, y), l.row(base, z, y)
			for x := 1; x < len(out)-1; x++ {
				out[x] = in[x] + s.at(x, middle, sides, corners)
			}
		}
	}
	return l.refresh(dst)
}

// restrict sets the coarser level's residual from this one's.
func (l *level) restrict() error {
	coarse := l.coarser
	for z := coarse.lo + 1; z <= coarse.hi; z++ {
		for y := 1; y <= coarse.n; y++ {
			middle, sides, corners := l.around(l.r, 2*z, 2*y)
			out := coarse.row(coarse.r, z, y)
			for x := 1; x <= coarse.n; x++ {
				out[x] = restriction.at(2*x, middle, sides, corners)
			}
		}
	}
	return coarse.refresh(coarse.r)
}

// prolong adds the coarser level's solution to this one's, by trilinear
// interpolation. Point i lies midway between coarse points ⌊i/2⌋ and ⌈i/2⌉.
func (l *level) prolong() error {
	coarse := l.coarser
	at := func(z, y int) []float64 { return coarse.row(coarse.u, z, y) }
	for z := l.lo + 1; z <= l.hi; z++ {
		for y := 1; y <= l.n; y++ {
			a, b, c, d := at(z/2, y/2), at(z/2, (y+1)/2), at((z+1)/2, y/2), at((z+1)/2, (y+1)/2)
			out := l.row(l.u, z, y)
			previous := (a[0] + b[0] + c[0] + d[0]) / 4
			for x := 1; x <= coarse.n; x++ {
				here := (a[x] + b[x] + c[x] + d[x]) / 4
				out[2*x-1] += (previous + here) / 2
				out[2*x] += here
				previous = here
			}
		}
	}
	return l.refresh(l.u)
}
