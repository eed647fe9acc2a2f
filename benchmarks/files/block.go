package main

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"strings"
	"unsafe"

	"github.com/mpjgo/mpj/mpi"
)

// A block is a rank's box of the array. Each element holds its index in the whole.
type block struct {
	n            int
	start, count [3]int
	data         []float64
	inFile       mpi.Option
}

// newBlock cuts the last dimension most, so that the blocks interleave even on two
// ranks. Contiguous blocks cut only the first.
func newBlock(world *mpi.Comm, n int, contiguous bool) (*block, error) {
	grid := []int{world.Size(), 1, 1}
	if !contiguous {
		clear(grid)
		if err := mpi.DimsCreate(world.Size(), grid); err != nil {
			return nil, err
		}
		slices.Reverse(grid)
	}
	b, rest := &block{n: n}, world.Rank()
	for d, ranks := range slices.Backward(grid) {
		b.start[d] = n * (rest % ranks) / ranks
		b.count[d] = n*(rest%ranks+1)/ranks - b.start[d]
		rest /= ranks
	}
	b.data = make([]float64, b.count[0]*b.count[1]*b.count[2])
	for first, row := range b.rows() {
		for z := range row {
			row[z] = float64(first + z)
		}
	}
	box, err := mpi.TypeCreateSubarray([]int{n, n, n}, b.count[:], b.start[:], mpi.TypeOf[float64]())
	b.inFile = mpi.FileAs(box, 1)
	return b, errors.Join(err, world.Barrier())
}

// rows yields each row with the index of its first element in the whole array.
func (b *block) rows() iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		for i := range b.count[0] * b.count[1] {
			x, y := b.start[0]+i/b.count[1], b.start[1]+i%b.count[1]
			if !yield((x*b.n+y)*b.n+b.start[2], b.data[i*b.count[2]:][:b.count[2]]) {
				return
			}
		}
	}
}

func (b *block) verify() error {
	for first, row := range b.rows() {
		for z, v := range row {
			if v != float64(first+z) {
				return fmt.Errorf("element %d was read as %v", first+z, v)
			}
		}
	}
	return nil
}

// pwrite writes a contiguous block without MPI.
func (b *block) pwrite(name string) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(b.data))), 8*len(b.data)), 8*int64(b.start[0]*b.n*b.n))
	return errors.Join(err, f.Close())
}

// peakMemory returns the most MiB that the process has had resident, or NaN outside Linux.
func peakMemory() float64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, err := fmt.Sscan(line, &kib); err != nil {
		return math.NaN()
	}
	return kib / 1024
}
