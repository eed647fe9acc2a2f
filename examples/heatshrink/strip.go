package main

import (
	"math"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

// ratio is the time step over the square of the distance between cells. Up to 1/4 is stable.
const ratio = 0.2

const (
	tagUp = iota
	tagDown
	tagCopy
)

// A row is one of the n rows of the grid. Its n cells lie between two zeros, which are the edges.
type row struct {
	Index int
	Cells []float64
}

// ownerOf returns the rank whose mpi.BlockRange holds a row.
func ownerOf(index, n, ranks int) int { return int((int64(index+1)*int64(ranks) - 1) / int64(n)) }

// exact returns a cell after some steps. The field is a sum of sine waves, and a step only scales each by a known factor.
func exact(n, index, column, steps int) (sum float64) {
	angle := math.Pi / float64(n+1)
	for _, wave := range [][2]float64{{1, 1}, {3, 2}} {
		k, l := wave[0]*angle, wave[1]*angle
		factor := 1 - 2*ratio*(2-math.Cos(k)-math.Cos(l))
		sum += math.Pow(factor, float64(steps)) * math.Sin(k*float64(index+1)) * math.Sin(l*float64(column)) / 2
	}
	return sum
}

func initialStrip(n, rank, ranks int) (strip []row) {
	lo, hi := mpi.BlockRange(n, rank, ranks)
	for index := lo; index < hi; index++ {
		r := row{index, make([]float64, n+2)}
		for column := 1; column <= n; column++ {
			r.Cells[column] = exact(n, index, column, 0)
		}
		strip = append(strip, r)
	}
	return strip
}

// withHalo returns a copy of the strip's cells, between two rows of zeros.
func withHalo(strip []row) [][]float64 {
	width := len(strip[0].Cells)
	cells := [][]float64{make([]float64, width)}
	for _, r := range strip {
		cells = append(cells, slices.Clone(r.Cells))
	}
	return append(cells, make([]float64, width))
}

// advance takes a strip from one step to a later one. It leaves the old strip as it is, for a recovery.
func advance(c *mpi.Comm, strip []row, from, to int, passed func(string, int)) ([]row, error) {
	above, below := c.Rank()-1, c.Rank()+1
	if above < 0 {
		above = mpi.ProcNull
	}
	if below == c.Size() {
		below = mpi.ProcNull
	}
	now, next, last := withHalo(strip), withHalo(strip), len(strip)
	for step := from + 1; step <= to; step++ {
		if _, err := mpi.Sendrecv(c, now[1], above, tagUp, now[last+1], below, tagUp); err != nil {
			return nil, err
		}
		if _, err := mpi.Sendrecv(c, now[last], below, tagDown, now[0], above, tagDown); err != nil {
			return nil, err
		}
		for i := 1; i <= last; i++ {
			for j := 1; j < len(now[i])-1; j++ {
				next[i][j] = now[i][j] + ratio*(now[i-1][j]+now[i+1][j]+now[i][j-1]+now[i][j+1]-4*now[i][j])
			}
		}
		now, next = next, now
		passed("step", step)
	}
	result := make([]row, last)
	for i, r := range strip {
		result[i] = row{r.Index, now[i+1]}
	}
	return result, nil
}

// measure returns the whole field's largest distance from the exact solution, and a checksum of its bits.
func measure(c *mpi.Comm, strip []row, steps int) (distance float64, checksum uint64, err error) {
	for _, r := range strip {
		n := len(r.Cells) - 2
		for column := 1; column <= n; column++ {
			distance = max(distance, math.Abs(r.Cells[column]-exact(n, r.Index, column, steps)))
			checksum += math.Float64bits(r.Cells[column]) * (2*(uint64(r.Index)*uint64(n)+uint64(column)) + 1)
		}
	}
	if distance, err = mpi.AllreduceOne(c, distance, mpi.Max); err == nil {
		checksum, err = mpi.AllreduceOne(c, checksum, mpi.Sum)
	}
	return distance, checksum, err
}
