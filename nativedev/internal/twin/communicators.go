package main

import "github.com/mpjgo/mpj/mpi"

// members checks that c has these ranks of the world, by its group and by a collective, and frees it.
func members(c *mpi.Comm, want ...int) {
	equal(must(c.Group().TranslateRanks([]int{0, 1, 2, 3}[:c.Size()], world.Group())), want)
	all := make([]int32, c.Size())
	ok(mpi.Allgather(c, ints(rank), all))
	equal(all, ints(want...))
	in := ints(-1)
	s := must(mpi.Sendrecv(c, ints(rank), (c.Rank()+1)%c.Size(), 0, in, mpi.AnySource, 0))
	equal(in, ints(want[s.Source]))
	ok(c.Free())
}

func constructors() {
	members(must(world.Dup()), 0, 1, 2, 3)
	dup, r := world.Idup()
	must(r.Wait())
	members(dup, 0, 1, 2, 3)
	members(must(world.Split(rank%2, -rank)), rank%2+2, rank%2)
	members(must(world.SplitHost(-rank)), 3, 2, 1, 0)
	some, color := must(world.Group().Incl(3, 0, 1)), 0
	if rank == 2 {
		color = mpi.Undefined
	}
	for _, construct := range []func() (*mpi.Comm, error){
		func() (*mpi.Comm, error) { return world.Create(some) },
		func() (*mpi.Comm, error) { return world.CreateGroup(some, 7) },
		func() (*mpi.Comm, error) { return world.Split(color, (rank+1)%size) },
	} {
		if c := must(construct()); rank == 2 {
			equal(c, nil)
		} else {
			members(c, 3, 0, 1)
		}
	}
}

// intercommunicator joins rank 0 to the other three.
func intercommunicator() {
	side := min(rank, 1)
	local := must(world.Split(side, 0))
	c := must(local.IntercommCreate(0, world, 1-side, 5))
	equal(c.RemoteSize(), 3-2*side)
	equal(allreduce(c, ints(rank+1), ints(0), mpi.Sum), ints(9-8*side))

	buf, root := ints(rank), []int{1, mpi.ProcNull, mpi.Root, mpi.ProcNull}[rank]
	either(func() error { return mpi.Bcast(c, buf, root) }, func() *mpi.Request { return mpi.Ibcast(c, buf, root) })
	equal(buf, ints([]int{2, 1, 2, 3}[rank]))

	sum := ints(0)
	either(func() error { return mpi.Reduce(c, buf, sum, mpi.Sum, root) }, func() *mpi.Request { return mpi.Ireduce(c, buf, sum, mpi.Sum, root) })
	equal(sum, ints([]int{0, 0, 2, 0}[rank]))

	all, root := make([]int32, 3), []int{mpi.Root, 0, 0, 0}[rank]
	either(func() error { return mpi.Gather(c, buf, all, root) }, func() *mpi.Request { return mpi.Igather(c, buf, all, root) })
	switch rank {
	case 0:
		equal(all, ints(1, 2, 3))
		ok(mpi.Send(c, all, 2, 0))
	case 3:
		equal(must(mpi.Recv(c, all, mpi.AnySource, 0)), mpi.Status{Count: 3})
	}
	members(must(c.Merge(rank == 0)), 1, 2, 3, 0)
	ok(c.Free())
	ok(local.Free())
}

func grid() {
	square := must(world.CartCreate([]int{2, 2}, nil, false))
	members(must(square.CartSub([]bool{true, false})), rank%2, rank%2+2)
	ok(square.Free())

	c := must(world.CartCreate([]int{size}, []bool{true}, false))
	source, dest, err := c.CartShift(0, 1)
	ok(err)
	equal([]int{source, dest}, []int{prev, next})
	mine, out, in, ones := ints(rank), series(10*rank, 2), make([]int32, 2), []int{1, 1}
	gathered, swapped := ints(prev, next), ints(10*prev+1, 10*next)
	check := func(want []int32) {
		equal(in, want)
		clear(in)
	}
	either(func() error { return mpi.NeighborAllgather(c, mine, in) }, func() *mpi.Request { return mpi.IneighborAllgather(c, mine, in) })
	check(gathered)
	either(func() error { return mpi.NeighborAllgatherv(c, mine, in, ones) }, func() *mpi.Request { return mpi.IneighborAllgatherv(c, mine, in, ones) })
	check(gathered)
	either(func() error { return mpi.NeighborAlltoall(c, out, in) }, func() *mpi.Request { return mpi.IneighborAlltoall(c, out, in) })
	check(swapped)
	either(func() error { return mpi.NeighborAlltoallv(c, out, ones, in, ones) }, func() *mpi.Request { return mpi.IneighborAlltoallv(c, out, ones, in, ones) })
	check(swapped)
	types, places := []mpi.Datatype{int32Type, int32Type}, []mpi.Option{mpi.SendDispls([]int{0, 1}), mpi.RecvDispls([]int{0, 1})}
	either(func() error { return mpi.NeighborAlltoallw(c, out, ones, types, in, ones, types, places...) },
		func() *mpi.Request { return mpi.IneighborAlltoallw(c, out, ones, types, in, ones, types, places...) })
	check(swapped)
	ok(c.Free())
}
