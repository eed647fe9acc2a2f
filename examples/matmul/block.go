package main

import "github.com/mpjgo/mpj/mpi"

// A span is the indices from from up to, but not including, to.
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// share returns the ith of parts nearly equal spans of n indices. It may be empty.
func share(n, parts, i int) span {
	from, to := mpi.BlockRange(n, i, parts)
	return span{from, to}
}

// owner returns the share that holds index k.
func owner(n, parts, k int) int { return ((k+1)*parts - 1) / n }

// A block is a rectangle of a matrix, stored by rows.
type block struct {
	rows, cols span
	data       []float64
}

func newBlock(rows, cols span, entry func(i, j int) float64) block {
	data := make([]float64, 0, rows.len()*cols.len())
	for i := rows.from; i < rows.to; i++ {
		for j := cols.from; j < cols.to; j++ {
			data = append(data, entry(i, j))
		}
	}
	return block{rows, cols, data}
}

// row returns the block's part of the matrix's row i.
func (b block) row(i int) []float64 {
	return b.data[(i-b.rows.from)*b.cols.len():][:b.cols.len()]
}

// addProduct adds left·right to b.
func (b block) addProduct(left, right block) {
	for i := b.rows.from; i < b.rows.to; i++ {
		out := b.row(i)
		for k, factor := range left.row(i) {
			for j, v := range right.row(left.cols.from + k) {
				out[j] += factor * v
			}
		}
	}
}
