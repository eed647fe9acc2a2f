package mpi_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
)

func TestDimsCreate(t *testing.T) {
	for _, c := range []struct {
		n           int
		given, want []int
	}{
		{6, []int{0, 0}, []int{3, 2}},
		{7, []int{0, 0}, []int{7, 1}},
		{6, []int{0, 3, 0}, []int{2, 3, 1}},
		{72, []int{0, 0}, []int{9, 8}},
		{24, []int{2, 0, 0}, []int{2, 4, 3}},
		{1000, []int{0, 0, 0}, []int{10, 10, 10}},
		{1, nil, nil},
		{math.MaxInt32, []int{0, 0}, []int{math.MaxInt32, 1}},
		{1 << 30, make([]int, 31), append(slices.Repeat([]int{2}, 30), 1)},
	} {
		noError(mpi.DimsCreate(c.n, c.given))
		expectAll(c.given, c.want...)
	}
	for _, dims := range [][]int{{0, 4, 0}, {-1, 0}, {2, 1}, {6, 6, 0}, nil} {
		before := slices.Clone(dims)
		expectError(mpi.DimsCreate(6, dims), mpi.ErrArg)
		expectAll(dims, before...)
	}
	expectError(mpi.DimsCreate(0, []int{0}), mpi.ErrArg)

	property(t, 200, func(t *rapid.T) {
		some, dims := rapid.SliceOfN(rapid.IntRange(1, 30), 1, 6).Draw(t, "grid"), []int(nil)
		n := 1
		for _, d := range some {
			n, dims = n*d, append(dims, 0)
		}
		noError(mpi.DimsCreate(n, dims))
		for _, d := range dims {
			expect(n%d, 0)
			n /= d
		}
		slices.Sort(some)
		slices.Reverse(some)
		expect(n == 1 && slices.Compare(dims, some) <= 0, true)
	})
}

func TestCart(t *testing.T) {
	onRanks(t, 7, func(world *mpi.Comm) {
		grid := valueOf(world.CartCreate([]int{2, 3}, []bool{false, true}, true))
		if expectMembers(grid, world, series(0, 6)...); grid == nil {
			return
		}
		expect(valueOf(grid.Split(0, 0)).Topology(), mpi.NoTopology)
		grid = valueOf(grid.Dup())
		me, row, col := grid.Rank(), grid.Rank()/3, grid.Rank()%3
		dims, periods, coords, err := grid.CartGet()
		expectAll(slices.Concat(valueOf(dims, err), coords, valueOf(grid.CartCoords(5))), 2, 3, row, col, 1, 2)
		expectAll(periods, false, true)
		expect(valueOf(grid.CartRank([]int{1, -4})), 5)
		shift := func(dimension, disp int) []int {
			source, dest, err := grid.CartShift(dimension, disp)
			return valueOf([]int{source, dest}, err)
		}
		expectAll(shift(0, 1), [][]int{{mpi.ProcNull, me + 3}, {me - 3, mpi.ProcNull}}[row]...)
		expectAll(shift(1, -7), 3*row+(col+1)%3, 3*row+(col+2)%3)
		expectAll(shift(0, 0), me, me)
		expectAll(shift(0, math.MinInt), mpi.ProcNull, mpi.ProcNull)

		column := valueOf(grid.CartSub([]bool{true, false}))
		expectMembers(column, world, col, col+3)
		expectAll(valueOf(column.CartCoords(column.Rank())), row)
		line := valueOf(grid.CartSub([]bool{false, true}))
		expectMembers(line, world, series(3*row, 3)...)
		expect(valueOf(line.CartRank([]int{3})), 0)
		expectMembers(valueOf(grid.CartSub([]bool{false, false})), world, me)

		for _, err := range []error{
			errorOf(grid.CartRank([]int{2, 0})), errorOf(grid.CartRank([]int{0})), errorOf2(grid.CartShift(2, 1)), errorOf(grid.CartSub(nil)),
			errorOf(grid.CartCreate([]int{7}, nil, false)), errorOf(grid.CartCreate([]int{0, 2}, nil, false)),
			errorOf(grid.CartCreate([]int{1 << 32, 1 << 32}, nil, false)), errorOf(grid.CartCreate([]int{2}, []bool{true, true}, false)),
		} {
			expectError(err, mpi.ErrArg)
		}
		expectError(errorOf(grid.CartCoords(6)), mpi.ErrRank)
		expectError(errorOf2(world.CartShift(0, 1)), mpi.ErrComm)
		expectError(errorOf(grid.GraphNeighbors(0)), mpi.ErrComm)
		expectError(mpi.NeighborAllgather(world, blank(1), blank(2)), mpi.ErrComm)
		expectError(errorOf(grid.CartCreate([]int{6}, []bool{me == 4}, false)), mpi.ErrMismatch)
		expectError(errorOf(grid.CartSub([]bool{me == 4, true})), mpi.ErrMismatch)
	})
}

// verifyNeighbors runs every neighbourhood collective. Block i comes from
// sources[i], which sends it as its block theirs[i].
func verifyNeighbors(c *mpi.Comm, dests int, sources, theirs []int) {
	for _, n := range []int{0, 2, 2500} {
		wantAll, wantEach := blank(n*len(sources)), blank(n*len(sources))
		for i, source := range sources {
			if source != mpi.ProcNull {
				copy(wantAll[i*n:], series(1e6*source, n))
				copy(wantEach[i*n:], series(1e6*source+theirs[i]*n, n))
			}
		}
		one, many := series(1e6*c.Rank(), n), series(1e6*c.Rank(), n*dests)
		out, in := slices.Repeat([]int{n}, dests), slices.Repeat([]int{n}, len(sources))
		types := func(k int) []mpi.Datatype { return slices.Repeat([]mpi.Datatype{mpi.TypeOf[int]()}, k) }
		starts := func(k int) (displs []int) {
			for i := range k {
				displs = append(displs, i*n)
			}
			return displs
		}
		displs := []mpi.Option{mpi.SendDispls(starts(dests)), mpi.RecvDispls(starts(len(sources)))}
		var got [10][]int
		for i := range got {
			got[i] = blank(n * len(sources))
		}
		reqs := []*mpi.Request{
			mpi.IneighborAllgather(c, one, got[0]), mpi.IneighborAllgatherv(c, one, got[1], in),
			mpi.IneighborAlltoall(c, many, got[4]), mpi.IneighborAlltoallv(c, many, out, got[5], in),
			mpi.IneighborAlltoallw(c, many, out, types(dests), got[6], in, types(len(in)), displs...),
		}
		noError(mpi.NeighborAllgather(c, one, got[2]))
		noError(mpi.NeighborAllgatherv(c, one, got[3], in, displs[1]))
		noError(mpi.NeighborAlltoall(c, many, got[7]))
		noError(mpi.NeighborAlltoallv(c, many, out, got[8], in, displs...))
		noError(mpi.NeighborAlltoallw(c, many, out, types(dests), got[9], in, types(len(in)), displs...))
		noError(mpi.WaitAll(reqs...))
		expectAll(slices.Concat(got[:4]...), slices.Repeat(wantAll, 4)...)
		expectAll(slices.Concat(got[4:]...), slices.Repeat(wantEach, 6)...)
	}
}

func TestNeighborsOnGrids(t *testing.T) {
	onRanks(t, 6, func(world *mpi.Comm) {
		for _, periods := range [][]bool{{true, true, true}, {false, false, false}, {true, false, true}} {
			grid := valueOf(world.CartCreate([]int{2, 3, 1}, periods, false))
			var sources []int
			for d := range periods {
				below, above, err := grid.CartShift(d, 1)
				sources = append(sources, valueOf(below, err), above)
			}
			verifyNeighbors(grid, 6, sources, []int{1, 0, 3, 2, 5, 4})
		}
		if point := valueOf(world.CartCreate(nil, nil, false)); world.Rank() == 0 {
			verifyNeighbors(point, 0, nil, nil)
		}
	})
}

func TestHaloExchangeInOneSlice(t *testing.T) {
	onRanks(t, 2, func(world *mpi.Comm) {
		ring, other := valueOf(world.CartCreate([]int{2}, []bool{true}, false)), 10*(1-world.Rank())
		field, column := series(10*world.Rank(), 8), valueOf(mpi.TypeVector(2, 1, 4, mpi.TypeOf[int]()))
		ones, types := []int{1, 1}, []mpi.Datatype{column, column}
		noError(mpi.NeighborAlltoallw(ring, field, ones, types, field, ones, types, mpi.SendDispls([]int{1, 2}), mpi.RecvDispls([]int{0, 3})))
		expectAll(field, other+2, 11-other, 12-other, other+1, other+6, 15-other, 16-other, other+5)
	})
}

func TestGraph(t *testing.T) {
	// Nodes 0 and 1 are joined twice, 2 has a loop, and 3 is alone.
	index, edges := []int{3, 5, 7, 7}, []int{1, 2, 1, 0, 0, 2, 0}
	onRanks(t, 5, func(world *mpi.Comm) {
		graph := valueOf(world.GraphCreate(index, edges, false))
		if expectMembers(graph, world, 0, 1, 2, 3); graph == nil {
			return
		}
		graph = valueOf(graph.Dup())
		gotIndex, gotEdges, err := graph.GraphGet()
		expectAll(slices.Concat(valueOf(gotIndex, err), gotEdges), slices.Concat(index, edges)...)
		expect(graph.Topology().String(), "Graph")
		mine := valueOf(graph.GraphNeighbors(graph.Rank()))
		expectAll(mine, [][]int{{1, 2, 1}, {0, 0}, {2, 0}, {}}[graph.Rank()]...)
		verifyNeighbors(graph, len(mine), mine, [][]int{{0, 1, 1}, {0, 2}, {0, 1}, {}}[graph.Rank()])

		oneWay := valueOf(graph.GraphCreate([]int{1, 1, 1, 1}, []int{1}, false))
		expectError(mpi.NeighborAllgather[int](oneWay, nil, nil), mpi.ErrComm)
		expect(valueOf(graph.GraphCreate(nil, nil, false)), nil)
		expectError(errorOf(graph.GraphNeighbors(4)), mpi.ErrRank)
		expectError(errorOf(graph.GraphCreate([]int{1}, []int{1}, false)), mpi.ErrRank)
		expectError(errorOf(graph.GraphCreate([]int{2, 1}, []int{1}, false)), mpi.ErrArg)
		expectError(errorOf(graph.GraphCreate(make([]int, 5), nil, false)), mpi.ErrArg)
		expectError(errorOf(graph.GraphCreate([]int{1, 1}, []int{graph.Rank() % 2}, false)), mpi.ErrMismatch)
	})
}

func TestDistGraph(t *testing.T) {
	// The edges are 0→1 twice, 0→2, 2→0 and 2→2, which weigh 1 to 5.
	sources, dests := [][]int{{2}, {0, 0}, {0, 2}, nil}, [][]int{{1, 1, 2}, nil, {0, 2}, nil}
	inWeights, outWeights := [][]int{{4}, {1, 2}, {3, 5}, nil}, [][]int{{1, 2, 3}, nil, {4, 5}, nil}
	onRanks(t, 4, func(c *mpi.Comm) {
		me := c.Rank()
		given := [][4][]int{1: {{0}, {2}, {1, 1}, nil}, 3: {{0, 2}, {1, 2}, {2, 0, 2}, {3, 4, 5}}}[me]
		if me == 1 {
			given[3] = []int{1, 2}
		}
		for _, graph := range []*mpi.Comm{
			valueOf(c.DistGraphCreateAdjacent(sources[me], inWeights[me], dests[me], outWeights[me], false)),
			valueOf(valueOf(c.DistGraphCreate(given[0], given[1], given[2], given[3], false)).Dup()),
		} {
			in, out, err := graph.DistGraphNeighbors()
			expectAll(valueOf(in, err), sources[me]...)
			expectAll(out, dests[me]...)
			in, out, err = graph.DistGraphWeights()
			expectAll(valueOf(in, err), inWeights[me]...)
			expectAll(out, outWeights[me]...)
			verifyNeighbors(graph, len(dests[me]), sources[me], [][]int{{0}, {0, 1}, {2, 1}, nil}[me])
		}
		in, out, err := valueOf(c.DistGraphCreate(given[0], given[1], given[2], nil, false)).DistGraphWeights()
		expect(valueOf(in, err) == nil && out == nil, true)

		expectError(errorOf(c.DistGraphCreateAdjacent(dests[me], nil, dests[me], nil, false)), mpi.ErrMismatch)
		expectError(errorOf(c.DistGraphCreateAdjacent([]int{4}, nil, nil, nil, false)), mpi.ErrRank)
		expectError(errorOf(c.DistGraphCreateAdjacent(nil, nil, []int{0}, []int{-1}, false)), mpi.ErrArg)
		for _, degrees := range [][]int{nil, {0}, {2}, {-1}} {
			expectError(errorOf(c.DistGraphCreate([]int{0}, degrees, []int{1}, nil, false)), mpi.ErrArg)
		}
		expectError(errorOf2(c.DistGraphNeighbors()), mpi.ErrComm)
	})
}

func TestCartMapAgreesWithCartCreate(t *testing.T) {
	noError(runJob(mpi.Config{NP: 5}, checked(func(c *mpi.Comm) {
		want := mpi.Undefined
		if grid := valueOf(c.CartCreate([]int{2, 2}, nil, true)); grid != nil {
			want = grid.Rank()
		}
		expect(valueOf(c.CartMap([]int{2, 2}, nil)), want)
		expectError(errorOf(c.CartMap([]int{2, 3}, nil)), mpi.ErrArg)
	})))
}
