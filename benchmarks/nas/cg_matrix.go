package main

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// rcond bounds the matrix's smallest eigenvalue, before the shift.
const rcond = 0.1

// sparse is a block of rows in compressed form. Row i ends at ends[i].
type sparse struct {
	ends    []int
	columns []int32
	values  []float64
}

type entry struct {
	index int
	value float64
}

// matrix returns rows lo to hi of (rcond − shift)·I + Σ wᵢ·vᵢ·vᵢᵀ, where the vᵢ
// are random sparse vectors and the weights fall geometrically from 1 to rcond.
// A vector takes a varying number of draws, so every rank draws them all.
func (p cg) matrix(lo, hi int) sparse {
	rows := make([][]entry, hi-lo)
	for i := range rows {
		rows[i] = []entry{{lo + i, rcond - p.shift}}
	}
	rng := commonSeed.skip(1)
	weight, ratio := 1.0, math.Pow(rcond, 1/float64(p.n))
	for i := range p.n {
		v := p.vector(&rng, i)
		for _, row := range v {
			if row.index < lo || row.index >= hi {
				continue
			}
			for _, column := range v {
				rows[row.index-lo] = append(rows[row.index-lo], entry{column.index, weight * row.value * column.value})
			}
		}
		weight *= ratio
	}
	return compress(rows)
}

// vector draws entries at distinct places, then sets entry i to 1/2.
func (p cg) vector(rng *random, i int) []entry {
	span := float64(int(1) << bits.Len(uint(p.n-1)))
	v := make([]entry, 0, p.nonzeros+1)
	for len(v) < p.nonzeros {
		value := rng.next()
		index := int(span * rng.next())
		if index < p.n && !slices.ContainsFunc(v, func(e entry) bool { return e.index == index }) {
			v = append(v, entry{index, value})
		}
	}
	return append(slices.DeleteFunc(v, func(e entry) bool { return e.index == i }), entry{i, 0.5})
}

// compress sorts each row and adds up the entries that share a column.
func compress(rows [][]entry) sparse {
	var m sparse
	for _, row := range rows {
		slices.SortFunc(row, func(a, b entry) int { return cmp.Compare(a.index, b.index) })
		for i, e := range row {
			if i > 0 && e.index == row[i-1].index {
				m.values[len(m.values)-1] += e.value
			} else {
				m.columns, m.values = append(m.columns, int32(e.index)), append(m.values, e.value)
			}
		}
		m.ends = append(m.ends, len(m.values))
	}
	return m
}

// multiply stores each row's product with v in dst.
func (m sparse) multiply(dst, v []float64) {
	start := 0
	for i, end := range m.ends {
		sum, values := 0.0, m.values[start:end]
		for k, column := range m.columns[start:end] {
			sum += values[k] * v[column]
		}
		dst[i], start = sum, end
	}
}
