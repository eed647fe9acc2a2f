package shmem

import (
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

// These are package mpi's collectives under OpenSHMEM's names and rules. They take
// any slices, an Array's Local among them, and complete no put: call Barrier first.
// As in package mpi, the source comes before the destination.

// Broadcast copies the root's src to the start of dst on every PE of t, the root included.
// src has the same length everywhere.
func Broadcast[T any](t *Team, src, dst []T, root int) error {
	return t.do("Broadcast", func() error {
		if len(dst) < len(src) {
			return tooShort(len(dst), len(src))
		}
		if t.Rank() == root {
			copy(dst, src)
		}
		return mpi.Bcast(t.comm, dst[:len(src)], root)
	})
}

func tooShort(have, need int) error {
	return fmt.Errorf("%w: dst has %d elements, and needs %d", ErrCount, have, need)
}

// Collect joins every PE's src, whose lengths may differ, at the start of dst, and returns the total.
func Collect[T any](t *Team, src, dst []T) (total int, err error) {
	err = t.do("Collect", func() error {
		sizes, counts := make([][2]int, t.Size()), make([]int, t.Size())
		if err := mpi.Allgather(t.comm, [][2]int{{len(src), len(dst)}}, sizes); err != nil {
			return err
		}
		sum, room := 0, len(dst)
		for i, size := range sizes {
			counts[i], sum, room = size[0], sum+size[0], min(room, size[1])
		}
		if room < sum {
			return tooShort(room, sum)
		}
		total = sum
		return mpi.Allgatherv(t.comm, src, dst[:sum], counts)
	})
	return total, err
}

// FCollect is Collect with the same length of src on every PE, which is quicker.
func FCollect[T any](t *Team, src, dst []T) error {
	return t.do("FCollect", func() error {
		need := len(src) * t.Size()
		if len(dst) < need {
			return tooShort(len(dst), need)
		}
		return mpi.Allgather(t.comm, src, dst[:need])
	})
}

// Alltoall cuts src into one block for each PE of t. Block j of PE i becomes block i of PE j's dst.
func Alltoall[T any](t *Team, src, dst []T) error {
	return t.do("Alltoall", func() error {
		if len(dst) < len(src) {
			return tooShort(len(dst), len(src))
		}
		return mpi.Alltoall(t.comm, src, dst[:len(src)])
	})
}

// AlltoallStrided is Alltoall of blocks of n elements, which lie srcStride apart in src and dstStride apart in dst.
func AlltoallStrided[T any](t *Team, src, dst []T, srcStride, dstStride, n int) error {
	return t.do("AlltoallStrided", func() error {
		from, err := spaced[T](srcStride)
		if err != nil {
			return err
		}
		to, err := spaced[T](dstStride)
		if err != nil {
			return err
		}
		return mpi.Alltoall(t.comm, src, dst, mpi.SendAs(from, n), mpi.RecvAs(to, n))
	})
}

// spaced returns the datatype of one element in every stride.
func spaced[T any](stride int) (mpi.Datatype, error) {
	one := mpi.TypeOf[T]()
	if stride < 1 || stride > maxHeap/max(1, one.Size()) {
		return nil, fmt.Errorf("%w: a stride of %d; give 1 or more, within the slice", ErrArg, stride)
	}
	return mpi.TypeCreateResized(one, 0, stride*one.Size())
}

// Reduce combines every PE's src, element by element, into the start of every PE's
// dst, which may be src. op is one of package mpi's, such as mpi.Sum or mpi.BXor.
func Reduce[T any](t *Team, src, dst []T, op mpi.Op[T]) error {
	return t.do("Reduce", func() error {
		if len(dst) < len(src) {
			return tooShort(len(dst), len(src))
		}
		return mpi.Allreduce(t.comm, src, dst[:len(src)], op)
	})
}
