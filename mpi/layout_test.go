package mpi_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
)

// A shape is one of several ways to lay out Rows×Cols ints.
type shape struct{ Kind, Rows, Cols, Gap int }

// build returns the shape's datatype and, worked out apart from it, the index of
// each element and the distance between instances.
func (s shape) build() (t mpi.Datatype, indices []int, extent int) {
	ints, width := mpi.TypeOf[int](), s.Cols+s.Gap
	at := func(row, col int) int { return row*width + col }
	switch s.Kind {
	case 0:
		width, t = s.Cols, valueOf(mpi.TypeContiguous(s.Rows*s.Cols, ints))
	case 1:
		t = valueOf(mpi.TypeVector(s.Rows, s.Cols, width, ints))
	case 2:
		t = valueOf(mpi.TypeCreateSubarray([]int{s.Rows, width}, []int{s.Rows, s.Cols}, []int{0, s.Gap}, ints))
		at = func(row, col int) int { return row*width + s.Gap + col }
	case 3: // the rows in a random order
		displs := rand.New(rand.NewPCG(uint64(s.Gap), 0)).Perm(s.Rows)
		for i := range displs {
			displs[i] *= width
		}
		t = valueOf(mpi.TypeCreateIndexedBlock(s.Cols, displs, ints))
		at = func(row, col int) int { return displs[row] + col }
	default: // transposed
		column := valueOf(mpi.TypeCreateResized(valueOf(mpi.TypeVector(s.Cols, 1, s.Rows, ints)), 0, ints.Size()))
		t = valueOf(mpi.TypeContiguous(s.Rows, column))
		at = func(row, col int) int { return col*s.Rows + row }
	}
	for i := range s.Rows * s.Cols {
		indices = append(indices, at(i/s.Cols, i%s.Cols))
	}
	extent = s.Rows * width
	return valueOf(mpi.TypeCreateResized(t, 0, extent*ints.Size())), indices, extent
}

// spread lays packed out as instances of the shape, with gaps that are untouched.
func (s shape) spread(packed []int) (mpi.Datatype, []int) {
	t, indices, extent := s.build()
	data := blank(len(packed) / len(indices) * extent)
	for i, v := range packed {
		data[i/len(indices)*extent+indices[i%len(indices)]] = v
	}
	return t, data
}

// A laidOutCall is a call in which every buffer of every rank has its own layout
// of the same elements. The Model after the last collective is a ring of Sendrecvs.
type laidOutCall struct {
	Model, Root, Count int
	Blocking           bool
	Shapes             []shape
}

var laidOutCalls = rapid.Custom(func(t *rapid.T) laidOutCall {
	side := rapid.OneOf(rapid.IntRange(1, 4), rapid.IntRange(1, 90))
	rows, cols := side.Draw(t, "rows"), side.Draw(t, "cols")
	shapes := rapid.Custom(func(t *rapid.T) shape {
		s := shape{rapid.IntRange(0, 4).Draw(t, "kind"), rows, cols, rapid.IntRange(0, 3).Draw(t, "gap")}
		if rapid.Bool().Draw(t, "turned") {
			s.Rows, s.Cols = cols, rows
		}
		return s
	})
	return laidOutCall{
		rapid.SampledFrom(rand.New(rand.NewPCG(uint64(rows), uint64(cols))).Perm(len(collModels)+3)).Draw(t, "call"), rapid.IntRange(0, 5).Draw(t, "root"),
		rapid.IntRange(1, 3).Draw(t, "count"), rapid.Bool().Draw(t, "blocking"), rapid.SliceOfN(shapes, 1, 7).Draw(t, "shapes"),
	}
})

var ringModel = collModel{
	name: "Sendrecv",
	run: func(a collArgs) error {
		left, right := cycle(a.c)
		return errorOf(mpi.Sendrecv(a.c, a.send, right, 9, a.recv, left, 9, a.opts...))
	},
	want: func(sent [][]int, rank, _ int) []int { return sent[(rank+len(sent)-1)%len(sent)] },
}

func (l laidOutCall) run(c *mpi.Comm) {
	m := ringModel
	if l.Model < len(collModels) {
		m = collModels[l.Model]
	}
	out, in := l.Shapes[2*c.Rank()%len(l.Shapes)], l.Shapes[(2*c.Rank()+1)%len(l.Shapes)]
	a, want := m.prepare(c, l.Count*out.Rows*out.Cols, l.Root%c.Size(), 0)
	sendType, send := out.spread(a.send)
	recvType, want := in.spread(want)
	a.send, a.recv, a.counts = slices.Clone(send), blank(len(want)), slices.Repeat([]int{l.Count}, c.Size())
	a.opts = []mpi.Option{mpi.SendAs(sendType, l.Count), mpi.RecvAs(recvType, l.Count)}
	noError(c.Barrier()) // a wildcard receive must not meet the ring's message
	noError(wantSlice(m.name, m.call(a, l.Blocking || m.start == nil), a.recv, want))
	expectAll(a.send, send...)
}

func TestRandomLayouts(t *testing.T) {
	property(t, scaled(40, 150), func(rt *rapid.T) {
		calls := rapid.SliceOfN(laidOutCalls, 5, 10).Draw(rt, "calls")
		if err := runJob(configs.Draw(rt, "config"), checked(func(world *mpi.Comm) {
			comms := []*mpi.Comm{world, valueOf(world.Split(0, world.Rank()%2))}
			for i, call := range calls {
				call.run(comms[i%2])
			}
		})); err != nil {
			rt.Fatal(err)
		}
	})
}
