package datatype

import (
	"math/rand/v2"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
)

func contiguous(data []byte) Buffer { return Buffer{Data: data, Len: len(data)} }

var byteLayout, oneFloat = must(Of[byte]()), must(Of[float64]())

func randomLayout(r *rand.Rand, depth int) *Layout {
	if depth == 0 {
		return must(Contiguous(1+r.IntN(3), byteLayout))
	}
	old := randomLayout(r, depth-1)
	distance := func() int { return (r.IntN(13) - 4) * []int{1, 7, 24, 60}[r.IntN(4)] }
	switch kind := r.IntN(7); {
	case old.Size() > 200:
		return old
	case kind == 0:
		return must(Resized(old, 0, distance()))
	case kind == 1:
		displs := make([]int, 1+r.IntN(40))
		for i := range displs {
			displs[i] = 4 * distance()
		}
		return must(HindexedBlock(1, displs, old))
	case kind == 2:
		return must(Struct([]int{1, 2}, []int{distance(), distance()}, []*Layout{old, randomLayout(r, depth/2)}))
	}
	return must(Hvector(2+r.IntN(3), 1, distance(), old))
}

// randomBuffer returns a buffer in memory, and the indexes of its bytes.
func randomBuffer(r *rand.Rand, memory []byte) (b Buffer, at []int) {
	start := r.IntN(300)
	b = contiguous(memory[start:][:r.IntN(20)])
	if r.IntN(5) == 0 {
		for i := range b.Len {
			at = append(at, start+i)
		}
		return b, at
	}
	l, count := randomLayout(r, r.IntN(8)), 1+r.IntN(3)
	lo, _ := l.TrueBounds()
	l = must(HindexedBlock(1, []int{-lo - min(0, (count-1)*l.Extent())}, l))
	for offset, size := range l.Runs(count) {
		for i := range size {
			at = append(at, start+offset+i)
		}
	}
	b = Buffer{Data: memory[start:], Layout: l, Len: len(at)}
	if r.IntN(2) == 0 {
		from := r.IntN(b.Len)
		b = b.Slice(from, r.IntN(b.Len-from+1))
	}
	return b, at[b.Offset:][:b.Len]
}

func TestAgreesWithPaintingAMap(t *testing.T) {
	r, memory, verdicts := rand.New(rand.NewPCG(1, 2)), make([]byte, 1<<22), map[bool]int{}
	for round := range 8000 {
		buffers, reads := make([]Buffer, 2+r.IntN(2)*r.IntN(4)), r.IntN(3)
		painter, want := map[int]int{}, false
		for i := range buffers {
			var at []int
			buffers[i], at = randomBuffer(r, memory)
			for _, a := range at {
				if other, painted := painter[a]; painted && other != i && i >= reads {
					want = true
				}
				painter[a] = i
			}
		}
		if got := Clash(buffers[:reads], buffers[reads:]); got != want {
			t.Fatalf("round %d: Clash is %v", round, got)
		}
		if len(buffers) == 2 && reads < 2 && (Meet(buffers[0], buffers[1]) != want || Meet(buffers[1], buffers[0]) != want) {
			t.Fatalf("round %d: Meet is not %v", round, want)
		}
		verdicts[want]++
	}
	if min(verdicts[true], verdicts[false]) < 1000 {
		t.Errorf("the cases are one-sided: %v", verdicts)
	}
}

func whole(data []byte, l *Layout) Buffer {
	return Buffer{Data: data, Layout: l, Len: l.Size()}
}

// halo returns what a block of n³ sends to and receives from its 26 neighbours.
func halo(n int) (sends, recvs []Buffer) {
	data := raw.Bytes(make([]float64, n*n*n))
	for neighbour := range 27 {
		var sizes, inner, outer []int
		for _, side := range []int{neighbour / 9, neighbour / 3 % 3, neighbour % 3} {
			sizes = append(sizes, []int{1, n - 2, 1}[side])
			inner, outer = append(inner, []int{1, 1, n - 2}[side]), append(outer, []int{0, 1, n - 1}[side])
		}
		if neighbour != 13 {
			sends = append(sends, whole(data, must(Subarray([]int{n, n, n}, sizes, inner, oneFloat))))
			recvs = append(recvs, whole(data, must(Subarray([]int{n, n, n}, sizes, outer, oneFloat))))
		}
	}
	return sends, recvs
}

func TestHaloAllocatesNothing(t *testing.T) {
	sends, recvs := halo(64)
	allocs := testing.AllocsPerRun(10, func() {
		if Clash(sends, recvs) || Meet(sends[12], recvs[13]) || !Clash(nil, sends) {
			t.Error("only the sends overlap, at the edges")
		}
	})
	if allocs > 0 && !race.Enabled {
		t.Errorf("%v allocations", allocs)
	}
}

// Listing the runs of these columns would take more memory than a machine has.
func TestColumnsAreDecidedFromStrides(t *testing.T) {
	const rows = 1<<(^uint(0)>>63*20+20) - 1
	column, data := must(Vector(rows, 1, 4, oneFloat)), make([]byte, 64)
	for shift, want := range map[int]bool{0: true, 7: true, 8: false, 24: false, 25: true, 32: true} {
		if got := Meet(whole(data, column), whole(data[shift:], column)); got != want {
			t.Errorf("%d bytes apart: got %v", shift, got)
		}
	}
}

func BenchmarkClash(b *testing.B) {
	sends, recvs := halo(130)
	matrix, column := raw.Bytes(make([]float64, 4000*4000)), must(Vector(4000, 1, 4000, oneFloat))
	var blocks []Buffer
	order := rand.New(rand.NewPCG(1, 2)).Perm(200_000)
	for _, i := range order[:4000] {
		blocks = append(blocks, contiguous(matrix[8*i:][:8]))
	}
	list := func(at []int) []Buffer {
		return []Buffer{whole(matrix, must(IndexedBlock(1, at, oneFloat)))}
	}
	for name, c := range map[string][2][]Buffer{
		"columns":     {{whole(matrix, column)}, {whole(matrix[8:], column)}},
		"faces":       {sends[12:13], recvs[13:14]},
		"halo":        {sends, recvs},
		"4000 blocks": {nil, blocks},
		"index lists": {list(order[:100_000]), list(order[100_000:])},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if Clash(c[0], c[1]) {
					b.Fatal("they are apart")
				}
			}
		})
	}
}
