// Package strided decides whether regularly spaced blocks of memory share a
// byte, from their strides where it can.
package strided

// MaxAxes is the most axes that a Grid has.
const MaxAxes = 4

// An Axis repeats something Count times, Stride bytes apart.
type Axis struct{ Count, Stride int64 }

// A Grid is the bytes from Lo up to Hi, which are a block repeated along some axes.
type Grid struct {
	Lo, Hi int64
	axes   [MaxAxes]Axis // the longest stride first; all strides are positive
	rank   int           // how many axes are in use
}

// Repeat returns count copies of g, stride apart. It must not be Full.
func (g Grid) Repeat(count, stride int) Grid {
	if count == 1 || stride == 0 {
		return g
	}
	a := Axis{int64(count), int64(max(stride, -stride))}
	if stride < 0 {
		g.Lo -= a.reach()
	} else {
		g.Hi += a.reach()
	}
	i := g.rank
	for ; i > 0 && g.axes[i-1].Stride < a.Stride; i-- {
		g.axes[i] = g.axes[i-1]
	}
	g.axes[i] = a
	g.rank++
	return g
}

// Full reports whether g has no room for another axis.
func (g *Grid) Full() bool { return g.rank == MaxAxes }

func (a Axis) reach() int64 { return (a.Count - 1) * a.Stride }

// blocks returns the number of blocks in g, and their size.
func (g *Grid) blocks() (count, size int64) {
	count, size = 1, g.Hi-g.Lo
	for _, a := range g.axes[:g.rank] {
		count, size = count*a.Count, size-a.reach()
	}
	return count, size
}

// meets reports whether g and h share a byte. They do if some steps up from g's
// first byte and some steps down from h's last end at the same place, so the
// question is whether steps along the axes of both add up to that distance.
// Axes with the same stride count as one, which is what makes two parts of one
// array quick to decide.
func (g *Grid) meets(h *Grid) bool {
	if g.Hi <= h.Lo || h.Hi <= g.Lo {
		return false
	}
	var room [2 * MaxAxes]Axis
	axes, a, b := room[:0], g.axes[:g.rank], h.axes[:h.rank]
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].Stride > a[0].Stride {
			a, b = b, a
		}
		if last := len(axes) - 1; last >= 0 && axes[last].Stride == a[0].Stride {
			axes[last].Count += a[0].Count - 1
		} else {
			axes = append(axes, a[0])
		}
		a = a[1:]
	}
	return reaches(axes, h.Hi-1-g.Lo, g.Hi-1-g.Lo+h.Hi-1-h.Lo)
}

// reaches reports whether steps along the axes, and then within the blocks, add
// up to distance. All the steps together make total, and 0 ≤ distance ≤ total.
func reaches(axes []Axis, distance, total int64) bool {
	if len(axes) == 0 {
		return true
	}
	a := axes[0]
	rest := total - a.reach()
	for left := distance - min(distance/a.Stride, a.Count-1)*a.Stride; left <= min(rest, distance); left += a.Stride {
		if reaches(axes[1:], left, rest) {
			return true
		}
	}
	return false
}
