package main

import "math"

// A mode is amplitude·sin(πkx)·sin(πly). It keeps its shape as it fades, which
// gives a sum of modes an analytic solution.
type mode struct{ amplitude, k, l float64 }

// modes add up to the initial field.
var modes = [...]mode{{0.4, 1, 1}, {0.4, 3, 2}, {0.2, 4, 7}}

// angle returns π times the distance between cells.
func angle(n int) float64 { return math.Pi / float64(n+1) }

// fade returns what is left of the mode after some steps.
func (m mode) fade(n, steps int) float64 {
	a := angle(n)
	return math.Exp(-(m.k*m.k + m.l*m.l) * a * a * ratio * float64(steps))
}

// exact returns the analytic solution at a cell after some steps.
func exact(n, row, col, steps int) float64 {
	x, y := angle(n)*float64(col+1), angle(n)*float64(row+1)
	sum := 0.0
	for _, m := range modes {
		sum += m.amplitude * m.fade(n, steps) * math.Sin(m.k*x) * math.Sin(m.l*y)
	}
	return sum
}

// errorLimit returns how far a correct run can be from the analytic solution.
// A step scales each mode by a known factor, slightly off the true one, and
// adds a little rounding.
func errorLimit(n, steps int) float64 {
	limit := 1e-15 * float64(steps+10)
	for _, m := range modes {
		factor := 1 - 2*ratio*(2-math.Cos(m.k*angle(n))-math.Cos(m.l*angle(n)))
		limit += m.amplitude * math.Abs(math.Pow(factor, float64(steps))-m.fade(n, steps))
	}
	return limit
}

// distanceFromExact returns the largest error in the tile.
func (t *tile) distanceFromExact(steps int) float64 {
	worst := 0.0
	for p, v := range t.cells() {
		worst = max(worst, math.Abs(v-exact(t.n, p.row, p.col, steps)))
	}
	return worst
}
