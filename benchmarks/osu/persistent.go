package main

import "github.com/mpjgo/mpj/mpi"

// The persistent collectives have a file of their own, which compare leaves out
// when it builds this program against a release that lacks them.
func init() {
	for name, create := range map[string]starter{
		"barrier":    func(a *args) request { return a.c.BarrierInit() },
		"bcast":      func(a *args) request { return mpi.BcastInit(a.c, a.in, a.root) },
		"gather":     func(a *args) request { return mpi.GatherInit(a.c, a.out, a.in, a.root) },
		"gatherv":    func(a *args) request { return mpi.GathervInit(a.c, a.out, a.in, a.counts, a.root) },
		"scatter":    func(a *args) request { return mpi.ScatterInit(a.c, a.out, a.in, a.root) },
		"scatterv":   func(a *args) request { return mpi.ScattervInit(a.c, a.out, a.counts, a.in, a.root) },
		"allgather":  func(a *args) request { return mpi.AllgatherInit(a.c, a.out, a.in) },
		"allgatherv": func(a *args) request { return mpi.AllgathervInit(a.c, a.out, a.in, a.counts) },
		"alltoall":   func(a *args) request { return mpi.AlltoallInit(a.c, a.out, a.in) },
		"alltoallv":  func(a *args) request { return mpi.AlltoallvInit(a.c, a.out, a.counts, a.in, a.counts) },
		"alltoallw": func(a *args) request {
			return mpi.AlltoallwInit(a.c, a.out, a.counts, a.types, a.in, a.counts, a.types, a.displs...)
		},
		"reduce":             func(a *args) request { return mpi.ReduceInit(a.c, a.out, a.in, mpi.Sum, a.root) },
		"allreduce":          func(a *args) request { return mpi.AllreduceInit(a.c, a.out, a.in, mpi.Sum) },
		"reducescatter":      func(a *args) request { return mpi.ReduceScatterInit(a.c, a.out, a.in, a.counts, mpi.Sum) },
		"reducescatterblock": func(a *args) request { return mpi.ReduceScatterBlockInit(a.c, a.out, a.in, mpi.Sum) },
		"scan":               func(a *args) request { return mpi.ScanInit(a.c, a.out, a.in, mpi.Sum) },
		"exscan":             func(a *args) request { return mpi.ExscanInit(a.c, a.out, a.in, mpi.Sum) },
		"neighborallgather":  func(a *args) request { return mpi.NeighborAllgatherInit(a.c, a.out, a.in) },
		"neighborallgatherv": func(a *args) request { return mpi.NeighborAllgathervInit(a.c, a.out, a.in, a.counts) },
		"neighboralltoall":   func(a *args) request { return mpi.NeighborAlltoallInit(a.c, a.out, a.in) },
		"neighboralltoallv":  func(a *args) request { return mpi.NeighborAlltoallvInit(a.c, a.out, a.counts, a.in, a.counts) },
		"neighboralltoallw": func(a *args) request {
			return mpi.NeighborAlltoallwInit(a.c, a.out, a.counts, a.types, a.in, a.counts, a.types, a.displs...)
		},
	} {
		addCollective(name+"_init", collectives[name].flow, func(a *args) func() error {
			r := create(a)
			return func() error { return startAndWait(r) }
		})
	}
}
