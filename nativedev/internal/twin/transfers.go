package main

import (
	"unsafe"

	"github.com/mpjgo/mpj/mpi"
)

func modes() {
	wait := func(r *mpi.Request) error { _, err := r.Wait(); return err }
	for _, n := range []int{0, 1, 100000} {
		out := series(rank, n)
		for tag, send := range []func(tag int) error{
			func(tag int) error { return mpi.Send(world, out, next, tag) },
			func(tag int) error { return mpi.Ssend(world, out, next, tag) },
			func(tag int) error { return mpi.Bsend(world, out, next, tag) },
			func(tag int) error { return mpi.Rsend(world, out, next, tag) },
			func(tag int) error { return wait(mpi.Isend(world, out, next, tag)) },
			func(tag int) error { return wait(mpi.Issend(world, out, next, tag)) },
			func(tag int) error { return wait(mpi.Ibsend(world, out, next, tag)) },
			func(tag int) error { return wait(mpi.Irsend(world, out, next, tag)) },
			func(tag int) error { return mpi.Give(world, series(rank, n), next, tag) },
		} {
			in := make([]int32, n+1)
			r := mpi.Irecv(world, in, prev, tag)
			ok(world.Barrier())
			ok(send(tag))
			equal(must(r.Wait()), mpi.Status{Source: prev, Tag: tag, Count: n})
			equal(in[:n], series(prev, n))
		}
		in := make([]int32, n)
		pair := []*mpi.Request{mpi.RecvInit(world, in, prev, 0), mpi.SendInit(world, out, next, 0)}
		for range 2 {
			clear(in)
			ok(mpi.StartAll(pair...))
			ok(mpi.WaitAll(pair...))
			equal(in, series(prev, n))
		}
		must(mpi.Sendrecv(world, out, prev, 1, in, next, 1))
		equal(in, series(next, n))
		must(mpi.SendrecvReplace(world, out, next, 2, prev, 2))
		equal(out, series(prev, n))
	}
}

func wildcards() {
	for root := range size {
		if rank != root {
			ok(mpi.Send(world, series(rank, rank+1), root, 10+rank))
		}
		for i, seen := 0, map[int]bool{rank: true}; rank == root && i < size-1; i++ {
			in := make([]int32, size)
			s := must(mpi.Recv(world, in, mpi.AnySource, mpi.AnyTag))
			equal(seen[s.Source], false)
			equal(s.Tag, 10+s.Source)
			equal(in[:s.Count], series(s.Source, s.Source+1))
			seen[s.Source] = true
		}
		ok(world.Barrier())
	}
}

func probes() {
	var sends []*mpi.Request
	for tag := range 4 {
		sends = append(sends, mpi.Isend(world, series(rank+tag, 5), next, tag))
	}
	in := make([]int32, 5)
	equal(must(world.Probe(mpi.AnySource, mpi.AnyTag)), mpi.Status{Source: prev, Tag: 0, Count: 20})
	must(mpi.Recv(world, in, prev, 0))
	equal(in, series(prev, 5))
	message, _, err := world.Mprobe(prev, mpi.AnyTag)
	ok(err)
	all, s, err := mpi.RecvSlice[int32](world, prev, mpi.AnyTag)
	ok(err)
	equal(s, mpi.Status{Source: prev, Tag: 2, Count: 5})
	equal(all, series(prev+2, 5))
	equal(must(mpi.Mrecv(message, in)), mpi.Status{Source: prev, Tag: 1, Count: 5})
	equal(in, series(prev+1, 5))
	for found := false; !found; {
		_, found, err = world.Iprobe(prev, 3)
		ok(err)
	}
	_, err = mpi.Recv(world, in[:2], prev, 3)
	fails(err, mpi.ErrTruncate)
	ok(mpi.WaitAll(sends...))
	ok(world.Barrier())
}

// pass sends a value around the ring.
func pass[T any](of func(rank int) T) {
	in := make([]T, 2)
	equal(must(mpi.Sendrecv(world, []T{of(rank), of(rank + 1)}, next, 0, in, prev, 0)).Count, 2)
	equal(in, []T{of(prev), of(prev + 1)})
}

func passNumber[T mpi.Real]() { pass(func(rank int) T { return T(rank) }) }

// A particle has padding inside and at its end.
type particle struct {
	kind     int8
	position [3]float64
	id       int32
}

func particleOf(n int) particle { return particle{int8(n), [3]float64{1, 2, float64(n)}, int32(-n)} }

func types() {
	for _, f := range []func(){
		passNumber[int8], passNumber[int16], passNumber[int32], passNumber[int64], passNumber[int],
		passNumber[uint8], passNumber[uint16], passNumber[uint32], passNumber[uint64], passNumber[float32], passNumber[float64],
	} {
		f()
	}
	pass(func(rank int) bool { return rank%2 == 1 })
	pass(func(rank int) complex128 { return complex(1, float64(rank)) })
	pass(particleOf)

	in := make([]int32, 6)
	must(mpi.Sendrecv(world, series(rank, 6), next, 0, in[:3], prev, 0, mpi.SendAs(everyOther(3), 1)))
	equal(in, ints(prev, prev+2, prev+4, 0, 0, 0))
	must(mpi.Sendrecv(world, series(rank, 3), next, 0, in, prev, 0, mpi.RecvAs(everyOther(3), 1)))
	equal(in, ints(prev, prev+2, prev+1, 0, prev+2, 0))

	var p particle
	fields := must(mpi.TypeCreateStruct([]int{1, 1}, []int{0, int(unsafe.Offsetof(p.id))}, []mpi.Datatype{mpi.TypeOf[int8](), int32Type}))
	fields = must(mpi.TypeCreateResized(fields, 0, int(unsafe.Sizeof(p))))
	some := make([]particle, 2)
	must(mpi.Sendrecv(world, []particle{particleOf(rank), particleOf(9)}, next, 0, some, prev, 0, mpi.As(fields, 2)))
	equal(some, []particle{{kind: int8(prev), id: int32(-prev)}, {kind: 9, id: -9}})
}
