package datatype

// This file decides from their strides whether regularly spaced blocks of memory share a byte.

// maxAxes is the most axes that a grid has.
const maxAxes = 4

// An axis repeats something count times, stride bytes apart.
type axis struct{ count, stride int64 }

// A grid is the bytes from lo up to hi, which are a block repeated along some axes.
type grid struct {
	lo, hi int64
	axes   [maxAxes]axis // the longest stride first; all strides are positive
	rank   int           // how many axes are in use
}

// repeat returns count copies of g, stride apart. It must not be full.
func (g grid) repeat(count, stride int) grid {
	if count == 1 || stride == 0 {
		return g
	}
	a := axis{int64(count), int64(max(stride, -stride))}
	if stride < 0 {
		g.lo -= a.reach()
	} else {
		g.hi += a.reach()
	}
	i := g.rank
	for ; i > 0 && g.axes[i-1].stride < a.stride; i-- {
		g.axes[i] = g.axes[i-1]
	}
	g.axes[i] = a
	g.rank++
	return g
}

// full reports whether g has no room for another axis.
func (g *grid) full() bool { return g.rank == maxAxes }

func (a axis) reach() int64 { return (a.count - 1) * a.stride }

// blocks returns the number of blocks in g, and their size.
func (g *grid) blocks() (count, size int64) {
	count, size = 1, g.hi-g.lo
	for _, a := range g.axes[:g.rank] {
		count, size = count*a.count, size-a.reach()
	}
	return count, size
}

// meets reports whether g and h share a byte. They do if some steps up from g's
// first byte and some steps down from h's last end at the same place, so the
// question is whether steps along the axes of both add up to that distance.
// Axes with the same stride count as one, which is what makes two parts of one
// array quick to decide.
func (g *grid) meets(h *grid) bool {
	if g.hi <= h.lo || h.hi <= g.lo {
		return false
	}
	var room [2 * maxAxes]axis
	axes, a, b := room[:0], g.axes[:g.rank], h.axes[:h.rank]
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].stride > a[0].stride {
			a, b = b, a
		}
		if last := len(axes) - 1; last >= 0 && axes[last].stride == a[0].stride {
			axes[last].count += a[0].count - 1
		} else {
			axes = append(axes, a[0])
		}
		a = a[1:]
	}
	return reaches(axes, h.hi-1-g.lo, g.hi-1-g.lo+h.hi-1-h.lo)
}

// reaches reports whether steps along the axes, and then within the blocks, add
// up to distance. All the steps together make total, and 0 ≤ distance ≤ total.
func reaches(axes []axis, distance, total int64) bool {
	if len(axes) == 0 {
		return true
	}
	a := axes[0]
	rest := total - a.reach()
	for left := distance - min(distance/a.stride, a.count-1)*a.stride; left <= min(rest, distance); left += a.stride {
		if reaches(axes[1:], left, rest) {
			return true
		}
	}
	return false
}
