package mpi_test

import (
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

// collArgs are one rank's arguments to any of the collectives below.
type collArgs struct {
	c          *mpi.Comm
	send, recv []int
	counts     []int // all equal, for the v forms
	root       int
	op         mpi.Op[int]
	opts       []mpi.Option
}

// A collModel is a collective with equal blocks, and its sequential definition.
type collModel struct {
	name             string
	manyOut, manyIn  bool // whether send, and recv, have a block for each rank
	rooted, reducing bool
	run              func(a collArgs) error
	start            func(a collArgs) *mpi.Request
	// want returns what a rank receives, or nil for nothing, given what each sent.
	want func(sent [][]int, rank, root int) []int
}

func sumOf(sent [][]int) []int {
	if len(sent) == 0 {
		return nil
	}
	total := make([]int, len(sent[0]))
	for _, s := range sent {
		for i := range s {
			total[i] += s[i]
		}
	}
	return total
}

func blockOf(s []int, i, blocks int) []int { return s[i*len(s)/blocks : (i+1)*len(s)/blocks] }

func atRoot(want func([][]int, int, int) []int) func([][]int, int, int) []int {
	return func(sent [][]int, rank, root int) []int {
		if rank != root {
			return nil
		}
		return want(sent, rank, root)
	}
}

func gathered(sent [][]int, _, _ int) []int        { return slices.Concat(sent...) }
func reduced(sent [][]int, _, _ int) []int         { return sumOf(sent) }
func scattered(sent [][]int, rank, root int) []int { return blockOf(sent[root], rank, len(sent)) }
func sharedOut(sent [][]int, rank, _ int) []int    { return blockOf(sumOf(sent), rank, len(sent)) }

func transposed(sent [][]int, rank, _ int) (got []int) {
	for from := range sent {
		got = append(got, scattered(sent, rank, from)...)
	}
	return got
}

// bcastBuffer is the one buffer of a Bcast.
func (a collArgs) bcastBuffer() []int {
	if a.c.Rank() == a.root && !a.c.IsInter() || a.root == mpi.Root {
		return a.send
	}
	return a.recv
}

var collModels = []collModel{
	{
		name: "Bcast", rooted: true,
		run:   func(a collArgs) error { return mpi.Bcast(a.c, a.bcastBuffer(), a.root, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Ibcast(a.c, a.bcastBuffer(), a.root, a.opts...) },
		want: func(sent [][]int, rank, root int) []int {
			if rank == root {
				return nil
			}
			return sent[root]
		},
	},
	{
		name: "Reduce", rooted: true, reducing: true,
		run:   func(a collArgs) error { return mpi.Reduce(a.c, a.send, a.recv, a.op, a.root, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Ireduce(a.c, a.send, a.recv, a.op, a.root, a.opts...) },
		want:  atRoot(reduced),
	},
	{
		name: "Allreduce", reducing: true,
		run:   func(a collArgs) error { return mpi.Allreduce(a.c, a.send, a.recv, a.op, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Iallreduce(a.c, a.send, a.recv, a.op, a.opts...) },
		want:  reduced,
	},
	{
		name: "Scan", reducing: true,
		run:   func(a collArgs) error { return mpi.Scan(a.c, a.send, a.recv, a.op, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Iscan(a.c, a.send, a.recv, a.op, a.opts...) },
		want:  func(sent [][]int, rank, _ int) []int { return sumOf(sent[:rank+1]) },
	},
	{
		name: "Exscan", reducing: true,
		run:   func(a collArgs) error { return mpi.Exscan(a.c, a.send, a.recv, a.op, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Iexscan(a.c, a.send, a.recv, a.op, a.opts...) },
		want:  func(sent [][]int, rank, _ int) []int { return sumOf(sent[:rank]) },
	},
	{
		name: "ReduceScatter", manyOut: true, reducing: true,
		run: func(a collArgs) error { return mpi.ReduceScatter(a.c, a.send, a.recv, a.counts, a.op, a.opts...) },
		start: func(a collArgs) *mpi.Request {
			return mpi.IreduceScatter(a.c, a.send, a.recv, a.counts, a.op, a.opts...)
		},
		want: sharedOut,
	},
	{
		name: "ReduceScatterBlock", manyOut: true, reducing: true,
		run:   func(a collArgs) error { return mpi.ReduceScatterBlock(a.c, a.send, a.recv, a.op, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.IreduceScatterBlock(a.c, a.send, a.recv, a.op, a.opts...) },
		want:  sharedOut,
	},
	{
		name: "Gather", manyIn: true, rooted: true,
		run:   func(a collArgs) error { return mpi.Gather(a.c, a.send, a.recv, a.root, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Igather(a.c, a.send, a.recv, a.root, a.opts...) },
		want:  atRoot(gathered),
	},
	{
		name: "Gatherv", manyIn: true, rooted: true,
		run:   func(a collArgs) error { return mpi.Gatherv(a.c, a.send, a.recv, a.counts, a.root, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Igatherv(a.c, a.send, a.recv, a.counts, a.root, a.opts...) },
		want:  atRoot(gathered),
	},
	{
		name: "Scatter", manyOut: true, rooted: true,
		run:   func(a collArgs) error { return mpi.Scatter(a.c, a.send, a.recv, a.root, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Iscatter(a.c, a.send, a.recv, a.root, a.opts...) },
		want:  scattered,
	},
	{
		name: "Scatterv", manyOut: true, rooted: true,
		run:   func(a collArgs) error { return mpi.Scatterv(a.c, a.send, a.counts, a.recv, a.root, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Iscatterv(a.c, a.send, a.counts, a.recv, a.root, a.opts...) },
		want:  scattered,
	},
	{
		name: "Allgather", manyIn: true,
		run:   func(a collArgs) error { return mpi.Allgather(a.c, a.send, a.recv, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Iallgather(a.c, a.send, a.recv, a.opts...) },
		want:  gathered,
	},
	{
		name: "Allgatherv", manyIn: true,
		run:   func(a collArgs) error { return mpi.Allgatherv(a.c, a.send, a.recv, a.counts, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Iallgatherv(a.c, a.send, a.recv, a.counts, a.opts...) },
		want:  gathered,
	},
	{
		name: "Alltoall", manyOut: true, manyIn: true,
		run:   func(a collArgs) error { return mpi.Alltoall(a.c, a.send, a.recv, a.opts...) },
		start: func(a collArgs) *mpi.Request { return mpi.Ialltoall(a.c, a.send, a.recv, a.opts...) },
		want:  transposed,
	},
	{
		name: "Alltoallv", manyOut: true, manyIn: true,
		run: func(a collArgs) error { return mpi.Alltoallv(a.c, a.send, a.counts, a.recv, a.counts, a.opts...) },
		start: func(a collArgs) *mpi.Request {
			return mpi.Ialltoallv(a.c, a.send, a.counts, a.recv, a.counts, a.opts...)
		},
		want: transposed,
	},
}

func modelNamed(name string) collModel {
	return collModels[slices.IndexFunc(collModels, func(m collModel) bool { return m.name == name })]
}

// blocks returns how many blocks a buffer has.
func blocks(many bool, ranks int) int {
	if many {
		return ranks
	}
	return 1
}

// prepare returns arguments with blocks of n elements, and what recv must hold
// afterwards. Different seeds give different data.
func (m collModel) prepare(c *mpi.Comm, n, root, seed int) (a collArgs, want []int) {
	sent := make([][]int, c.Size())
	for rank := range sent {
		sent[rank] = series(seed+rank*1000003, n*blocks(m.manyOut, c.Size()))
	}
	recv := blank(n * blocks(m.manyIn, c.Size()))
	if want = slices.Clone(m.want(sent, c.Rank(), root)); want == nil {
		want = slices.Clone(recv)
	}
	return collArgs{c, sent[c.Rank()], recv, slices.Repeat([]int{n}, c.Size()), root, mpi.Sum[int], nil}, want
}

// call runs the blocking form, or starts the other and waits.
func (m collModel) call(a collArgs, blocking bool) error {
	if blocking {
		return m.run(a)
	}
	return mpi.WaitAll(m.start(a))
}

// verify runs the collective with blocks of n elements.
func (m collModel) verify(c *mpi.Comm, n, root int, blocking bool) {
	a, want := m.prepare(c, n, root, n)
	sent := slices.Clone(a.send)
	noError(wantSlice(m.name, m.call(a, blocking), a.recv, want))
	noError(wantSlice(m.name+"'s send buffer", nil, a.send, sent))
}

// verifyAll runs every collective once, which shows that a communicator works.
func verifyAll(c *mpi.Comm) {
	for i, m := range collModels {
		m.verify(c, 3, i%c.Size(), true)
	}
	left, right := cycle(c)
	expect(valueOf(mpi.Sendrecv(c, blank(1), right, 0, blank(1), mpi.AnySource, 0)).Source, left)
}
