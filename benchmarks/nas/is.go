package main

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

const (
	isIterations = 10
	isTests      = 5
	isBucketBits = 10
	isBuckets    = 1 << isBucketBits
)

// is, "integer sort", finds for each key its place: how many keys are smaller.
// The ranks agree on runs of buckets that hold about equal numbers of keys, and
// every key travels to its bucket's rank in one all-to-all.
type is struct {
	keys    int
	keyBits int
	tests   [isTests]isTest
}

// An isTest says that in iteration t the key at index has the place base + slope·t + offset.
type isTest struct{ index, base, slope, offset int }

// A sorter is one rank's state.
type sorter struct {
	is
	c     *mpi.Comm
	first int     // the index of mine[0] among all keys
	mine  []int32 // the keys that this rank generated

	outgoing, incoming []int32
	lowKey             int32 // the start of this rank's buckets
	places             []int // of the values from lowKey up, and of the first beyond this rank's
	passed             int   // tests of keys in this rank's buckets
}

func (p is) run(c *mpi.Comm) (float64, error) {
	lo, hi := share(p.keys, c.Size(), c.Rank())
	s := &sorter{is: p, c: c, first: lo, mine: make([]int32, hi-lo), outgoing: make([]int32, hi-lo)}
	rng := commonSeed.skip(4 * lo)
	for i := range s.mine {
		s.mine[i] = int32(float64(int(1)<<p.keyBits/4) * (rng.next() + rng.next() + rng.next() + rng.next()))
	}
	if err := s.iterate(1); err != nil { // untimed, to touch the memory
		return 0, err
	}
	s.passed = 0
	seconds, err := timed(c, func() error {
		for t := 1; t <= isIterations; t++ {
			if err := s.iterate(t); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return seconds, s.verify()
}

// key returns the key with the given index among all keys, or nil if another rank has it.
func (s *sorter) key(index int) *int32 {
	if i := index - s.first; i >= 0 && i < len(s.mine) {
		return &s.mine[i]
	}
	return nil
}

func (s *sorter) iterate(t int) error {
	if k := s.key(t); k != nil {
		*k = int32(t)
	}
	if k := s.key(t + isIterations); k != nil {
		*k = int32(1<<s.keyBits - t)
	}

	// One reduction sizes the buckets and tells everybody the keys under test.
	var local, global [isBuckets + isTests]int
	shift := uint(s.keyBits - isBucketBits)
	for _, k := range s.mine {
		local[k>>shift]++
	}
	for i, test := range s.tests {
		if k := s.key(test.index); k != nil {
			local[isBuckets+i] = int(*k)
		}
	}
	if err := mpi.Allreduce(s.c, local[:], global[:], mpi.Sum); err != nil {
		return err
	}
	if err := s.redistribute(local[:isBuckets], global[:isBuckets], shift); err != nil {
		return err
	}

	for _, k := range s.incoming {
		s.places[k-s.lowKey+1]++
	}
	for i := 1; i < len(s.places); i++ {
		s.places[i] += s.places[i-1]
	}
	for i, test := range s.tests {
		k := global[isBuckets+i] - int(s.lowKey)
		if k >= 0 && k < len(s.places)-1 && s.places[k] == test.base+test.slope*t+test.offset {
			s.passed++
		}
	}
	return nil
}

// redistribute brings the keys of this rank's buckets into incoming, given each
// bucket's size here and overall. It clears places but for the first.
func (s *sorter) redistribute(local, global []int, shift uint) error {
	size, me := s.c.Size(), s.c.Rank()
	sendCounts, recvCounts := make([]int, size), make([]int, size)
	var next [isBuckets]int // where a bucket's next key goes in outgoing
	var sent, before, lowerBuckets, lowerKeys, myBuckets, myKeys int
	for b, n := range global {
		owner := min(before*size/s.keys, size-1)
		if owner < me {
			lowerBuckets, lowerKeys = lowerBuckets+1, lowerKeys+n
		} else if owner == me {
			myBuckets, myKeys = myBuckets+1, myKeys+n
		}
		next[b] = sent
		sendCounts[owner] += local[b]
		sent, before = sent+local[b], before+n
	}
	for _, k := range s.mine {
		s.outgoing[next[k>>shift]] = k
		next[k>>shift]++
	}

	s.lowKey = int32(lowerBuckets << shift)
	s.places = append(append(s.places[:0], lowerKeys), make([]int, myBuckets<<shift)...)
	s.incoming = slices.Grow(s.incoming[:0], myKeys)[:myKeys]
	if err := mpi.Alltoall(s.c, sendCounts, recvCounts); err != nil {
		return err
	}
	return mpi.Alltoallv(s.c, s.outgoing, sendCounts, s.incoming, recvCounts)
}

// verify counts the tests passed, then moves each key to its place, and checks
// that the keys are in order over all ranks and are those that were generated.
func (s *sorter) verify() error {
	sorted := make([]int32, len(s.incoming))
	lowerKeys := s.places[0]
	for _, k := range s.incoming {
		place := &s.places[k-s.lowKey]
		sorted[*place-lowerKeys] = k
		*place++
	}
	type report struct {
		Passed, Keys int
		Low, High    int32
		Sorted       bool
		Gained       uint64
	}
	mine := report{Passed: s.passed, Keys: len(sorted), Sorted: slices.IsSorted(sorted), Gained: digest(sorted) - digest(s.mine)}
	if len(sorted) > 0 {
		mine.Low, mine.High = sorted[0], sorted[len(sorted)-1]
	}
	reports := make([]report, s.c.Size())
	if err := mpi.Allgather(s.c, []report{mine}, reports); err != nil {
		return err
	}
	var total report
	for rank, r := range reports {
		if !r.Sorted || r.Keys > 0 && r.Low < total.High {
			return fmt.Errorf("%w: the keys on rank %d are out of order", errNotVerified, rank)
		}
		total.High = max(total.High, r.High)
		total.Passed += r.Passed
		total.Keys += r.Keys
		total.Gained += r.Gained
	}
	if total.Keys != s.keys || total.Gained != 0 {
		return fmt.Errorf("%w: the sorted keys are not the generated ones", errNotVerified)
	}
	return verify("the number of tests passed", float64(total.Passed), isIterations*isTests, 0)
}

// digest hashes keys regardless of their order.
func digest(keys []int32) (sum uint64) {
	for _, k := range keys {
		h := uint64(k+1) * 0x9E3779B97F4A7C15
		sum += h ^ h>>31
	}
	return sum
}
