package main

import "github.com/mpjgo/mpj/mpi"

// nonBlocking says which form of each collective the cases call.
var nonBlocking bool

func either(blocking func() error, start func() *mpi.Request) {
	if nonBlocking {
		must(start().Wait())
	} else {
		ok(blocking())
	}
}

// Rank r has r+1 elements in the v forms.
var (
	counts     = []int{1, 2, 3, 4}
	allOfCount = ints(0, 1, 2, 2, 3, 4, 3, 4, 5, 6)
)

func rooted() {
	c := world
	either(c.Barrier, c.Ibarrier)
	for root := range size {
		buf := series(rank, 4)
		either(func() error { return mpi.Bcast(c, buf, root) }, func() *mpi.Request { return mpi.Ibcast(c, buf, root) })
		equal(buf, series(root, 4))
		buf, gaps := series(rank, 4), mpi.As(everyOther(2), 1)
		either(func() error { return mpi.Bcast(c, buf, root, gaps) }, func() *mpi.Request { return mpi.Ibcast(c, buf, root, gaps) })
		equal(buf, ints(root, rank+1, root+2, rank+3))

		mine, all := series(2*rank, 2), make([]int32, 8)
		either(func() error { return mpi.Gather(c, mine, all, root) }, func() *mpi.Request { return mpi.Igather(c, mine, all, root) })
		clear(mine)
		either(func() error { return mpi.Scatter(c, all, mine, root) }, func() *mpi.Request { return mpi.Iscatter(c, all, mine, root) })
		equal(mine, series(2*rank, 2))
		if rank == root {
			equal(all, series(0, 8))
		}

		mine, all = series(rank, rank+1), make([]int32, 10)
		either(func() error { return mpi.Gatherv(c, mine, all, counts, root) }, func() *mpi.Request { return mpi.Igatherv(c, mine, all, counts, root) })
		clear(mine)
		either(func() error { return mpi.Scatterv(c, all, counts, mine, root) }, func() *mpi.Request { return mpi.Iscatterv(c, all, counts, mine, root) })
		equal(mine, series(rank, rank+1))
		if rank == root {
			equal(all, allOfCount)
		}

		mine = series(rank, 2) // in place at the root
		either(func() error { return mpi.Reduce(c, mine, mine, mpi.Sum, root) }, func() *mpi.Request { return mpi.Ireduce(c, mine, mine, mpi.Sum, root) })
		if rank == root {
			equal(mine, ints(6, 10))
		}
	}
}

func everyToEvery() {
	c := world
	mine, all := series(2*rank, 2), make([]int32, 8)
	allgather := func() {
		either(func() error { return mpi.Allgather(c, mine, all) }, func() *mpi.Request { return mpi.Iallgather(c, mine, all) })
		equal(all, series(0, 8))
	}
	allgather()
	clear(all)
	mine = append(all[2*rank:2*rank], mine...) // in place
	allgather()

	mine, all = series(rank, rank+1), make([]int32, 10)
	either(func() error { return mpi.Allgatherv(c, mine, all, counts) }, func() *mpi.Request { return mpi.Iallgatherv(c, mine, all, counts) })
	equal(all, allOfCount)

	out, in := series(10*rank, 4), make([]int32, 4)
	alltoall := func() {
		either(func() error { return mpi.Alltoall(c, out, in) }, func() *mpi.Request { return mpi.Ialltoall(c, out, in) })
		equal(in, ints(rank, 10+rank, 20+rank, 30+rank))
	}
	alltoall()
	in = out
	alltoall()

	out, in = series(10*rank, 4), make([]int32, 4)
	ones, backwards := []int{1, 1, 1, 1}, mpi.RecvDispls([]int{3, 2, 1, 0})
	either(func() error { return mpi.Alltoallv(c, out, ones, in, ones, backwards) },
		func() *mpi.Request { return mpi.Ialltoallv(c, out, ones, in, ones, backwards) })
	equal(in, ints(30+rank, 20+rank, 10+rank, rank))

	out, in = series(100*rank, 16), make([]int32, 8)
	gapped, plain := everyOther(2), int32Type
	sendTypes, recvTypes, twos := []mpi.Datatype{gapped, gapped, gapped, gapped}, []mpi.Datatype{plain, plain, plain, plain}, []int{2, 2, 2, 2}
	places := []mpi.Option{mpi.SendDispls([]int{0, 4, 8, 12}), mpi.RecvDispls([]int{0, 2, 4, 6})}
	either(func() error { return mpi.Alltoallw(c, out, ones, sendTypes, in, twos, recvTypes, places...) },
		func() *mpi.Request { return mpi.Ialltoallw(c, out, ones, sendTypes, in, twos, recvTypes, places...) })
	for i, got := range in {
		equal(int(got), 100*(i/2)+4*rank+2*(i%2))
	}
}

func allreduce[T any](c *mpi.Comm, out, in []T, op mpi.Op[T]) []T {
	either(func() error { return mpi.Allreduce(c, out, in, op) }, func() *mpi.Request { return mpi.Iallreduce(c, out, in, op) })
	return in
}

func reductions() {
	c := world
	for _, n := range []int{1, 100000} {
		out := series(rank, n)
		equal(allreduce(c, out, make([]int32, n), mpi.Max), series(3, n))
		equal(allreduce(c, out, out, mpi.Min), series(0, n))
	}
	out, in := ints(rank+1), ints(-1)
	either(func() error { return mpi.Scan(c, out, in, mpi.Sum) }, func() *mpi.Request { return mpi.Iscan(c, out, in, mpi.Sum) })
	equal(in, ints((rank+1)*(rank+2)/2))
	in[0] = 0
	either(func() error { return mpi.Exscan(c, out, in, mpi.Sum) }, func() *mpi.Request { return mpi.Iexscan(c, out, in, mpi.Sum) })
	equal(in, ints(rank*(rank+1)/2))

	out = series(rank, 4)
	either(func() error { return mpi.ReduceScatterBlock(c, out, in, mpi.Sum) }, func() *mpi.Request { return mpi.IreduceScatterBlock(c, out, in, mpi.Sum) })
	equal(in, ints(6+4*rank))
	out, in = series(rank, 10), make([]int32, rank+1)
	either(func() error { return mpi.ReduceScatter(c, out, in, counts, mpi.Max) }, func() *mpi.Request { return mpi.IreduceScatter(c, out, in, counts, mpi.Max) })
	equal(in, series(3+rank*(rank+1)/2, rank+1))
}

func operations() {
	one := func(v int, op mpi.Op[int32]) int32 { return allreduce(world, ints(v), ints(0), op)[0] }
	equal(one(rank+1, mpi.Prod), 24)
	equal(one(16|1<<rank, mpi.BAnd), 16)
	equal(one(16|1<<rank, mpi.BOr), 31)
	equal(one(16|1<<rank, mpi.BXor), 15)
	equal(one(rank, mpi.LAnd), 0)
	equal(one(rank, mpi.LOr), 1)
	equal(allreduce(world, []bool{rank > 0}, []bool{false}, mpi.LXor), []bool{true})
	equal(allreduce(world, []mpi.Loc[float64]{{Value: float64(rank % 3), Index: rank}, {Value: 1, Index: -rank}}, make([]mpi.Loc[float64], 2), mpi.MaxLoc),
		[]mpi.Loc[float64]{{Value: 2, Index: 2}, {Value: 1, Index: -3}})
	equal(allreduce(world, []mpi.Loc[int32]{{Value: int32(-rank), Index: rank}}, make([]mpi.Loc[int32], 1), mpi.MinLoc), []mpi.Loc[int32]{{Value: -3, Index: 3}})

	// Each element is a number and a power of ten. Writing one after the other is not commutative.
	join := mpi.NewOp(func(acc, next [][2]int32) {
		for i, n := range next {
			acc[i] = [2]int32{acc[i][0]*n[1] + n[0], acc[i][1] * n[1]}
		}
	}, false)
	equal(allreduce(world, [][2]int32{{int32(rank + 1), 10}}, make([][2]int32, 1), join), [][2]int32{{1234, 10000}})
}
