package main

import (
	"cmp"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

// A flow says where a collective's blocks go, and so what to write and to expect.
type flow int

const (
	scatters   flow = 1 << iota // a sender has a block for each peer
	gathers                     // a receiver gets a block from each peer
	fromRoot                    // only the root sends
	toRoot                      // only the root receives
	neighbours                  // the peers are the ranks on either side in a ring
	sums                        // the result is the sum over all ranks
	inclusive                   // the sum stops after this rank
	exclusive                   // the sum stops before this rank
	inPlace                     // one buffer serves to send and to receive
	returns                     // each rank gets its own block back
	noData
)

// args holds the arguments of every collective. A block has the case's size.
type args struct {
	c                *mpi.Comm
	out, in, scratch []float64
	counts           []int
	types            []mpi.Datatype
	displs           []mpi.Option // for the w forms, which have no default
	root             int
}

type (
	request = *mpi.Request
	starter func(*args) request
)

// collectives gives the cases NAME and iNAME. persistent.go adds NAME_init.
var collectives = map[string]struct {
	flow  flow
	call  func(*args) error
	start starter
}{
	"barrier": {noData,
		func(a *args) error { return a.c.Barrier() },
		func(a *args) request { return a.c.Ibarrier() }},
	"bcast": {fromRoot | inPlace,
		func(a *args) error { return mpi.Bcast(a.c, a.in, a.root) },
		func(a *args) request { return mpi.Ibcast(a.c, a.in, a.root) }},
	"gather": {gathers | toRoot,
		func(a *args) error { return mpi.Gather(a.c, a.out, a.in, a.root) },
		func(a *args) request { return mpi.Igather(a.c, a.out, a.in, a.root) }},
	"gatherv": {gathers | toRoot,
		func(a *args) error { return mpi.Gatherv(a.c, a.out, a.in, a.counts, a.root) },
		func(a *args) request { return mpi.Igatherv(a.c, a.out, a.in, a.counts, a.root) }},
	"scatter": {scatters | fromRoot,
		func(a *args) error { return mpi.Scatter(a.c, a.out, a.in, a.root) },
		func(a *args) request { return mpi.Iscatter(a.c, a.out, a.in, a.root) }},
	"scatterv": {scatters | fromRoot,
		func(a *args) error { return mpi.Scatterv(a.c, a.out, a.counts, a.in, a.root) },
		func(a *args) request { return mpi.Iscatterv(a.c, a.out, a.counts, a.in, a.root) }},
	"allgather": {gathers,
		func(a *args) error { return mpi.Allgather(a.c, a.out, a.in) },
		func(a *args) request { return mpi.Iallgather(a.c, a.out, a.in) }},
	"allgatherv": {gathers,
		func(a *args) error { return mpi.Allgatherv(a.c, a.out, a.in, a.counts) },
		func(a *args) request { return mpi.Iallgatherv(a.c, a.out, a.in, a.counts) }},
	"alltoall": {scatters | gathers,
		func(a *args) error { return mpi.Alltoall(a.c, a.out, a.in) },
		func(a *args) request { return mpi.Ialltoall(a.c, a.out, a.in) }},
	"alltoallv": {scatters | gathers,
		func(a *args) error { return mpi.Alltoallv(a.c, a.out, a.counts, a.in, a.counts) },
		func(a *args) request { return mpi.Ialltoallv(a.c, a.out, a.counts, a.in, a.counts) }},
	"alltoallw": {scatters | gathers,
		func(a *args) error {
			return mpi.Alltoallw(a.c, a.out, a.counts, a.types, a.in, a.counts, a.types, a.displs...)
		},
		func(a *args) request {
			return mpi.Ialltoallw(a.c, a.out, a.counts, a.types, a.in, a.counts, a.types, a.displs...)
		}},
	"reduce": {sums | toRoot,
		func(a *args) error { return mpi.Reduce(a.c, a.out, a.in, mpi.Sum, a.root) },
		func(a *args) request { return mpi.Ireduce(a.c, a.out, a.in, mpi.Sum, a.root) }},
	"allreduce": {sums,
		func(a *args) error { return mpi.Allreduce(a.c, a.out, a.in, mpi.Sum) },
		func(a *args) request { return mpi.Iallreduce(a.c, a.out, a.in, mpi.Sum) }},
	"reducescatter": {sums | scatters,
		func(a *args) error { return mpi.ReduceScatter(a.c, a.out, a.in, a.counts, mpi.Sum) },
		func(a *args) request { return mpi.IreduceScatter(a.c, a.out, a.in, a.counts, mpi.Sum) }},
	"reducescatterblock": {sums | scatters,
		func(a *args) error { return mpi.ReduceScatterBlock(a.c, a.out, a.in, mpi.Sum) },
		func(a *args) request { return mpi.IreduceScatterBlock(a.c, a.out, a.in, mpi.Sum) }},
	"scan": {sums | inclusive,
		func(a *args) error { return mpi.Scan(a.c, a.out, a.in, mpi.Sum) },
		func(a *args) request { return mpi.Iscan(a.c, a.out, a.in, mpi.Sum) }},
	"exscan": {sums | exclusive,
		func(a *args) error { return mpi.Exscan(a.c, a.out, a.in, mpi.Sum) },
		func(a *args) request { return mpi.Iexscan(a.c, a.out, a.in, mpi.Sum) }},
	"neighborallgather": {neighbours | gathers,
		func(a *args) error { return mpi.NeighborAllgather(a.c, a.out, a.in) },
		func(a *args) request { return mpi.IneighborAllgather(a.c, a.out, a.in) }},
	"neighborallgatherv": {neighbours | gathers,
		func(a *args) error { return mpi.NeighborAllgatherv(a.c, a.out, a.in, a.counts) },
		func(a *args) request { return mpi.IneighborAllgatherv(a.c, a.out, a.in, a.counts) }},
	"neighboralltoall": {neighbours | scatters | gathers,
		func(a *args) error { return mpi.NeighborAlltoall(a.c, a.out, a.in) },
		func(a *args) request { return mpi.IneighborAlltoall(a.c, a.out, a.in) }},
	"neighboralltoallv": {neighbours | scatters | gathers,
		func(a *args) error { return mpi.NeighborAlltoallv(a.c, a.out, a.counts, a.in, a.counts) },
		func(a *args) request { return mpi.IneighborAlltoallv(a.c, a.out, a.counts, a.in, a.counts) }},
	"neighboralltoallw": {neighbours | scatters | gathers,
		func(a *args) error {
			return mpi.NeighborAlltoallw(a.c, a.out, a.counts, a.types, a.in, a.counts, a.types, a.displs...)
		},
		func(a *args) request {
			return mpi.IneighborAlltoallw(a.c, a.out, a.counts, a.types, a.in, a.counts, a.types, a.displs...)
		}},
	"gatherscatter": {returns, func(a *args) error {
		return cmp.Or(mpi.Gather(a.c, a.out, a.scratch, 0), mpi.Scatter(a.c, a.scratch, a.in, 0))
	}, nil},
}

func init() {
	for name, c := range collectives {
		addCollective(name, c.flow, func(a *args) func() error { return func() error { return c.call(a) } })
		if c.start != nil {
			addCollective("i"+name, c.flow, func(a *args) func() error { return func() error { return wait(c.start(a)) } })
		}
	}
}

func wait(r request) error {
	_, err := r.Wait()
	return err
}

// addCollective adds a case. bind is called once for each root, and returns the call to time.
func addCollective(name string, f flow, bind func(*args) func() error) {
	kinds[name] = kind{"us", 1, func(t *trial) (float64, error) {
		if f&neighbours == 0 {
			peers := make([]int, t.ranks)
			for r := range peers {
				peers[r] = r
			}
			return t.timeCollective(t.world, peers, f, bind)
		}
		left, right := t.ring()
		peers := slices.Compact([]int{left, right})
		ring, err := t.world.DistGraphCreateAdjacent(peers, nil, peers, nil, false)
		if err != nil {
			return 0, err
		}
		us, err := t.timeCollective(ring, peers, f, bind)
		return us, cmp.Or(err, ring.Free())
	}}
}

// pick returns yes if the flow has any of the bits, and otherwise no.
func (f flow) pick(bits flow, yes, no int) int {
	if f&bits != 0 {
		return yes
	}
	return no
}

// timeCollective moves the root on each time. A fixed root would run ahead of the
// others, and the result would be a rate and not a latency. Sums are of small
// whole numbers, and so exact.
func (t *trial) timeCollective(c *mpi.Comm, peers []int, f flow, bind func(*args) func() error) (float64, error) {
	n := f.pick(noData, 0, t.bytes/8)
	sent, received := f.pick(scatters, len(peers), 1), f.pick(gathers, len(peers), 1)
	a := args{
		c: c, in: buffer[float64](n * received), scratch: buffer[float64](f.pick(returns, n*t.ranks, 0)),
		counts: slices.Repeat([]int{n}, len(peers)), types: slices.Repeat([]mpi.Datatype{mpi.TypeOf[float64]()}, len(peers)),
	}
	if a.out = a.in; f&inPlace == 0 {
		a.out = buffer[float64](n * sent)
	}
	displs := make([]int, len(peers))
	for j := range displs {
		displs[j] = j * n
	}
	a.displs = []mpi.Option{mpi.SendDispls(displs), mpi.RecvDispls(displs)}
	calls := make([]func() error, f.pick(fromRoot|toRoot, t.ranks, 1))
	for root := range calls {
		rooted := a
		rooted.root = root
		calls[root] = bind(&rooted)
	}
	terms := f.pick(inclusive, t.rank+1, f.pick(exclusive, t.rank, t.ranks))
	mine, total := multiples(float64(t.rank+1)), multiples(float64(terms*(terms+1)/2))
	out, in, size := asBytes(a.out), asBytes(a.in), 8*n
	return t.time(func(i int, touch bool) error {
		root := 0
		if len(calls) > 1 {
			root = i % len(calls)
		}
		if !touch || f&noData != 0 {
			return calls[root]()
		}
		if f&sums != 0 {
			mine.write(out, i)
		} else if f&fromRoot == 0 || t.rank == root {
			for j := range sent {
				stamps.write(out[j*size:][:size], i+t.rank+f.pick(scatters, 2*peers[j], 0))
			}
		}
		err := calls[root]()
		switch {
		case err != nil, f&toRoot != 0 && t.rank != root, f&inPlace != 0 && t.rank == root, terms == 0:
			return err
		case f&sums != 0:
			return total.check(in, i)
		}
		for j := 0; j < received && err == nil; j++ {
			from := f.pick(gathers, peers[j], f.pick(returns, t.rank, root))
			err = stamps.check(in[j*size:][:size], i+from+f.pick(scatters, 2*t.rank, 0))
		}
		return err
	})
}
