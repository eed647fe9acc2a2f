package mpi_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

// A turn is the arguments of one collective at one rank. Its slices and lists are reused and rewritten, as a program's are.
type turn struct {
	c                *mpi.Comm
	send, recv       []int64
	n, root          int
	op               mpi.Op[int64]
	counts, backward []int // for each rank; backward are displacements
	own              []int // this rank's count, for each rank
	types            []mpi.Datatype
}

// ways are the three ways to make one collective, each of which gives a request.
type ways [3]func(r *turn) *mpi.Request

func completed(err error) *mpi.Request {
	noError(err)
	return nil
}

func repeatedForms() map[string]ways {
	type R = *mpi.Request
	all := func(r *turn) int { return r.n * r.c.Size() }
	mine := func(r *turn) int { return r.counts[r.c.Rank()] }
	total := func(r *turn) (n int) {
		for _, count := range r.counts {
			n += count
		}
		return n
	}
	reduction := func(run func(*mpi.Comm, []int64, []int64, mpi.Op[int64], ...mpi.Option) error,
		start, init func(*mpi.Comm, []int64, []int64, mpi.Op[int64], ...mpi.Option) R, sends func(*turn) int,
	) ways {
		return ways{
			func(r *turn) R { return completed(run(r.c, r.send[:sends(r)], r.recv[:r.n], r.op)) },
			func(r *turn) R { return start(r.c, r.send[:sends(r)], r.recv[:r.n], r.op) },
			func(r *turn) R { return init(r.c, r.send[:sends(r)], r.recv[:r.n], r.op) },
		}
	}
	moving := func(run func(*mpi.Comm, []int64, []int64, ...mpi.Option) error, start, init func(*mpi.Comm, []int64, []int64, ...mpi.Option) R,
		sends, recvs func(*turn) int,
	) ways {
		return ways{
			func(r *turn) R { return completed(run(r.c, r.send[:sends(r)], r.recv[:recvs(r)])) },
			func(r *turn) R { return start(r.c, r.send[:sends(r)], r.recv[:recvs(r)]) },
			func(r *turn) R { return init(r.c, r.send[:sends(r)], r.recv[:recvs(r)]) },
		}
	}
	one, two := func(r *turn) int { return r.n }, func(r *turn) int { return 2 * r.n }
	return map[string]ways{
		"Allreduce":          reduction(mpi.Allreduce, mpi.Iallreduce, mpi.AllreduceInit, one),
		"Scan":               reduction(mpi.Scan, mpi.Iscan, mpi.ScanInit, one),
		"Exscan":             reduction(mpi.Exscan, mpi.Iexscan, mpi.ExscanInit, one),
		"ReduceScatterBlock": reduction(mpi.ReduceScatterBlock, mpi.IreduceScatterBlock, mpi.ReduceScatterBlockInit, all),
		"Alltoall":           moving(mpi.Alltoall, mpi.Ialltoall, mpi.AlltoallInit, all, all),
		"Allgather":          moving(mpi.Allgather, mpi.Iallgather, mpi.AllgatherInit, one, all),
		"NeighborAllgather":  moving(mpi.NeighborAllgather, mpi.IneighborAllgather, mpi.NeighborAllgatherInit, one, two),
		"NeighborAlltoall":   moving(mpi.NeighborAlltoall, mpi.IneighborAlltoall, mpi.NeighborAlltoallInit, two, two),
		"Allreduce in place": {
			func(r *turn) R { return completed(mpi.Allreduce(r.c, r.recv[:r.n], r.recv[:r.n], r.op)) },
			func(r *turn) R { return mpi.Iallreduce(r.c, r.recv[:r.n], r.recv[:r.n], r.op) },
			func(r *turn) R { return mpi.AllreduceInit(r.c, r.recv[:r.n], r.recv[:r.n], r.op) },
		},
		"Bcast": {
			func(r *turn) R { return completed(mpi.Bcast(r.c, r.recv[:r.n], r.root)) },
			func(r *turn) R { return mpi.Ibcast(r.c, r.recv[:r.n], r.root) },
			func(r *turn) R { return mpi.BcastInit(r.c, r.recv[:r.n], r.root) },
		},
		"Reduce": {
			func(r *turn) R { return completed(mpi.Reduce(r.c, r.send[:r.n], r.recv[:r.n], r.op, r.root)) },
			func(r *turn) R { return mpi.Ireduce(r.c, r.send[:r.n], r.recv[:r.n], r.op, r.root) },
			func(r *turn) R { return mpi.ReduceInit(r.c, r.send[:r.n], r.recv[:r.n], r.op, r.root) },
		},
		"Gather": {
			func(r *turn) R { return completed(mpi.Gather(r.c, r.send[:r.n], r.recv[:all(r)], r.root)) },
			func(r *turn) R { return mpi.Igather(r.c, r.send[:r.n], r.recv[:all(r)], r.root) },
			func(r *turn) R { return mpi.GatherInit(r.c, r.send[:r.n], r.recv[:all(r)], r.root) },
		},
		"Scatter": {
			func(r *turn) R { return completed(mpi.Scatter(r.c, r.send[:all(r)], r.recv[:r.n], r.root)) },
			func(r *turn) R { return mpi.Iscatter(r.c, r.send[:all(r)], r.recv[:r.n], r.root) },
			func(r *turn) R { return mpi.ScatterInit(r.c, r.send[:all(r)], r.recv[:r.n], r.root) },
		},
		"Gatherv": {
			func(r *turn) R { return completed(mpi.Gatherv(r.c, r.send[:mine(r)], r.recv, r.counts, r.root)) },
			func(r *turn) R { return mpi.Igatherv(r.c, r.send[:mine(r)], r.recv, r.counts, r.root) },
			func(r *turn) R { return mpi.GathervInit(r.c, r.send[:mine(r)], r.recv, r.counts, r.root) },
		},
		"Scatterv": {
			func(r *turn) R {
				return completed(mpi.Scatterv(r.c, r.send, r.counts, r.recv[:mine(r)], r.root, mpi.SendDispls(r.backward)))
			},
			func(r *turn) R {
				return mpi.Iscatterv(r.c, r.send, r.counts, r.recv[:mine(r)], r.root, mpi.SendDispls(r.backward))
			},
			func(r *turn) R {
				return mpi.ScattervInit(r.c, r.send, r.counts, r.recv[:mine(r)], r.root, mpi.SendDispls(r.backward))
			},
		},
		"Allgatherv": {
			func(r *turn) R { return completed(mpi.Allgatherv(r.c, r.send[:mine(r)], r.recv, r.counts)) },
			func(r *turn) R { return mpi.Iallgatherv(r.c, r.send[:mine(r)], r.recv, r.counts) },
			func(r *turn) R { return mpi.AllgathervInit(r.c, r.send[:mine(r)], r.recv, r.counts) },
		},
		"Alltoallv": {
			func(r *turn) R {
				return completed(mpi.Alltoallv(r.c, r.send, r.own, r.recv, r.counts, mpi.RecvDispls(r.backward)))
			},
			func(r *turn) R {
				return mpi.Ialltoallv(r.c, r.send, r.own, r.recv, r.counts, mpi.RecvDispls(r.backward))
			},
			func(r *turn) R {
				return mpi.AlltoallvInit(r.c, r.send, r.own, r.recv, r.counts, mpi.RecvDispls(r.backward))
			},
		},
		"Alltoallw": {
			func(r *turn) R {
				return completed(mpi.Alltoallw(r.c, r.send, r.own, r.types, r.recv, r.counts, r.types, mpi.RecvDispls(r.backward)))
			},
			func(r *turn) R {
				return mpi.Ialltoallw(r.c, r.send, r.own, r.types, r.recv, r.counts, r.types, mpi.RecvDispls(r.backward))
			},
			func(r *turn) R {
				return mpi.AlltoallwInit(r.c, r.send, r.own, r.types, r.recv, r.counts, r.types, mpi.RecvDispls(r.backward))
			},
		},
		"ReduceScatter": {
			func(r *turn) R {
				return completed(mpi.ReduceScatter(r.c, r.send[:total(r)], r.recv[:mine(r)], r.counts, r.op))
			},
			func(r *turn) R { return mpi.IreduceScatter(r.c, r.send[:total(r)], r.recv[:mine(r)], r.counts, r.op) },
			func(r *turn) R {
				return mpi.ReduceScatterInit(r.c, r.send[:total(r)], r.recv[:mine(r)], r.counts, r.op)
			},
		},
	}
}

// vary gives r one of a few shapes, so that each comes again, between others that differ from it in one thing.
func (r *turn) vary(random *rand.Rand, n int, types [2]mpi.Datatype) {
	size, shape := r.c.Size(), random.IntN(6)
	r.n, r.root, r.op = n+shape/5, shape/4%2*(size-1), []mpi.Op[int64]{mpi.Sum[int64], mpi.Max[int64]}[shape%2]
	for i := range size {
		r.counts[i], r.types[i] = (i+shape%2)%3*n/2, types[shape/3]
		r.backward[i] = (size-1-i)*4*n + shape/2%2
	}
	for i := range r.own {
		r.own[i] = r.counts[r.c.Rank()]
	}
	for i := range r.send {
		r.send[i] = random.Int64N(1000) * int64(1+r.c.Rank())
	}
}

// A call that is recalled, or whose blocks are fixed, must do what it would on a communicator that has never seen one.
func TestRepeatedCollectivesDoWhatTheFirstDoes(t *testing.T) {
	forms := repeatedForms()
	names := slices.Sorted(maps.Keys(forms))
	spread := valueOf(mpi.TypeVector(2, 1, 2, mpi.TypeOf[int64]()))
	for _, cfg := range []mpi.Config{{NP: 2}, {NP: 2, Instances: 2}, {NP: 3}, {NP: 5, Instances: 3}} {
		noError(runJob(cfg, checked(func(world *mpi.Comm) {
			size, random := world.Size(), rand.New(rand.NewPCG(1, 2))
			ring := valueOf(world.CartCreate([]int{size}, []bool{size < 5}, false))
			for _, n := range []int{1, 300, 700} {
				room := 4*n*size + 8
				r := &turn{c: ring, send: make([]int64, room), recv: make([]int64, room), types: make([]mpi.Datatype, size)}
				r.counts, r.backward, r.own = make([]int, size), make([]int, size), make([]int, size)
				for step := range 24 * len(names) {
					name, way := names[step/24], []int{0, 1, 0, 1, 0, 1, 2}[random.IntN(7)]
					r.c = valueOf(ring.Dup())
					r.vary(random, n, [2]mpi.Datatype{mpi.TypeOf[int64](), spread})
					copy(r.recv, r.send)
					forms[name][0](r)
					want := slices.Clone(r.recv)
					noError(r.c.Free())
					r.c = ring
					copy(r.recv, r.send)
					request := forms[name][way](r)
					if way == 2 {
						noError(request.Start())
					}
					noError(wantSlice(fmt.Sprintf("%+v: %s of %d in form %d", cfg, name, n, way), errorOf(request.Wait()), r.recv, want))
				}
			}
		})))
	}
}

func TestARepeatedCollectiveIsStillChecked(t *testing.T) {
	noError(runJob(mpi.Config{NP: 2}, checked(func(world *mpi.Comm) {
		c, both, counts := valueOf(world.Dup()), make([]int64, 8), []int{2, 2}
		for range 4 {
			noError(mpi.Allreduce(c, both[:4], both[4:], mpi.Sum))
			noError(mpi.Alltoallv(c, both[:4], counts, both[4:], counts))
			noError(mpi.Bcast(c, both, 0))
		}
		expectError(mpi.Allreduce(c, both[:4], both[1:5], mpi.Sum), mpi.ErrBuffer)
		expectError(mpi.Allreduce(c, both[:4], both[4:], nil), mpi.ErrArg)
		expectError(mpi.Allreduce(c, both[:4], both[4:], mpi.Sum, mpi.SendDispls(counts)), mpi.ErrArg)
		expectError(mpi.Alltoallv(c, both[:4], counts, both[4:], counts, mpi.SendDispls([]int{})), mpi.ErrCount)
		expectError(mpi.Alltoallv(c, both[:4], counts, both[3:7], counts), mpi.ErrBuffer)
		expectError(mpi.Bcast(c, both, math.MinInt), mpi.ErrRank)
		counts[1]++
		expectError(mpi.Alltoallv(c, both[:4], counts, both[4:], counts), mpi.ErrCount)
		noError(c.Free())
		expectError(mpi.Allreduce(c, both[:4], both[4:], mpi.Sum), mpi.ErrComm)
		expectError(errorOf(mpi.Ibcast(c, both, 0).Wait()), mpi.ErrComm)
	})))
}
