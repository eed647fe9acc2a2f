package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpjbuf"
)

func mustType(t mpi.Datatype, err error) mpi.Datatype {
	if err != nil {
		panic(err)
	}
	return t
}

func TestDatatypeConstructors(t *testing.T) {
	const word = int(unsafe.Sizeof(0))
	one := mpi.TypeOf[int]()
	for i, c := range []struct {
		typ  mpi.Datatype
		want []int // two instances
	}{
		{mustType(mpi.TypeContiguous(2, one)), []int{0, 1, 2, 3}},
		{mustType(mpi.TypeVector(3, 2, 4, one)), []int{0, 1, 4, 5, 8, 9, 10, 11, 14, 15, 18, 19}},
		{mustType(mpi.TypeCreateHvector(2, 1, 3*word, one)), []int{0, 3, 4, 7}},
		{mustType(mpi.TypeIndexed([]int{2, 1}, []int{4, 1}, one)), []int{4, 5, 1, 9, 10, 6}},
		{mustType(mpi.TypeCreateHindexed([]int{2, 1}, []int{4 * word, word}, one)), []int{4, 5, 1, 9, 10, 6}},
		{mustType(mpi.TypeCreateIndexedBlock(1, []int{2, 0}, one)), []int{2, 0, 5, 3}},
		{mustType(mpi.TypeCreateHindexedBlock(1, []int{2 * word, 0}, one)), []int{2, 0, 5, 3}},
		{mustType(mpi.TypeCreateStruct([]int{1, 1}, []int{3 * word, 0}, []mpi.Datatype{one, mpi.TypeOf[[2]int]()})), []int{3, 0, 1, 7, 4, 5}},
		{mustType(mpi.TypeCreateSubarray([]int{3, 4}, []int{2, 1}, []int{1, 2}, one)), []int{6, 10, 18, 22}},
		{mustType(mpi.TypeCreateResized(one, -word, 5*word)), []int{0, 5}},
		{mustType(mpi.TypeVector(0, 1, 1, one)), nil},
	} {
		size, sizeErr := mpi.PackSize(series(0, 24), mpi.As(c.typ, 2))
		data, err := mpi.Pack(nil, series(0, 24), mpi.As(c.typ, 2))
		got := make([]int, size/word)
		rest, unpackErr := mpi.Unpack(data, got)
		if err := wantSlice("packed", errors.Join(sizeErr, err, unpackErr), got, c.want); err != nil || len(rest) > 0 {
			t.Errorf("datatype %d: %v, %d bytes left", i, err, len(rest))
		}
	}
}

func TestDatatypeTransposes(t *testing.T) {
	onEveryDevice(t, 3, func(world *mpi.Comm) error {
		rank := world.Rank()
		for _, rows := range []int{1, 5, 60000} { // the last takes a rendezvous and several chunks
			const cols = 3
			column := mustType(mpi.TypeVector(rows, 1, cols, mpi.TypeOf[int]()))
			columns := mustType(mpi.TypeCreateResized(column, 0, mpi.TypeOf[int]().Size()))
			spaced := mustType(mpi.TypeVector(cols, rows, rows+1, mpi.TypeOf[int]()))
			got, want := make([]int, cols*(rows+1)), make([]int, cols*(rows+1))
			for i := range rows * cols {
				want[i%cols*(rows+1)+i/cols] = (rank+2)%3 + i
			}
			status, err := mpi.Sendrecv(world, series(rank, rows*cols), (rank+1)%3, 0, got, (rank+2)%3, 0,
				mpi.SendAs(columns, cols), mpi.RecvAs(spaced, 1))
			if err := wantSlice("layout to layout", err, append(got, status.Count), append(want, rows*cols)); err != nil {
				return err
			}

			mine, whole := make([]int, rows), make([]int, rows*cols)
			err = errors.Join(mpi.Scatter(world, series(0, rows*cols), mine, 1, mpi.SendAs(columns, 1)),
				mpi.Allgather(world, mine, whole, mpi.RecvAs(columns, 1)))
			if err := wantSlice("by columns", err, append(whole, mine[rows-1]), append(series(0, rows*cols), (rows-1)*cols+rank)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestDatatypeChoosesFields(t *testing.T) {
	type particle struct {
		ID    int16
		Mass  float64
		Local int32
	}
	type summary struct {
		Mass float64
		ID   int16
	}
	var p particle
	types := []mpi.Datatype{mpi.TypeOf[int16](), mpi.TypeOf[float64]()}
	fields := mustType(mpi.TypeCreateStruct([]int{1, 1}, []int{0, int(unsafe.Offsetof(p.Mass))}, types))
	sent := mustType(mpi.TypeCreateResized(fields, 0, int(unsafe.Sizeof(p))))
	received := mustType(mpi.TypeCreateStruct([]int{1, 1}, []int{8, 0}, types))
	onEveryDevice(t, 2, func(world *mpi.Comm) error {
		const n = 50001
		particles, got, want := make([]particle, n), make([]summary, n), make([]summary, n)
		for i := range particles {
			particles[i], want[i] = particle{int16(i), float64(i), -1}, summary{float64(i), int16(i)}
		}
		if world.Rank() == 0 {
			return mpi.Send(world, particles, 1, 0, mpi.As(sent, n))
		}
		_, err := mpi.Recv(world, got, 0, 0, mpi.As(received, n))
		return wantSlice("fields", err, got, want)
	})
}

func TestDatatypeErrors(t *testing.T) {
	column := mustType(mpi.TypeVector(3, 1, 4, mpi.TypeOf[int]()))
	twice := mustType(mpi.TypeVector(2, 1, 0, mpi.TypeOf[int]()))
	withConfig(t, mpi.Config{NP: 1}, func(world *mpi.Comm) error {
		_, negative := mpi.TypeVector(-1, 1, 1, column)
		_, pointers := mpi.TypeContiguous(1, mpi.TypeOf[string]())
		_, short := mpi.Unpack(make([]mpi.Packed, 3), make([]int32, 1))
		_, overlap := mpi.Recv(world, series(0, 9), 0, 0, mpi.As(twice, 1))
		return errors.Join(
			wantError("negative count", negative, mpi.ErrCount),
			wantError("pointers", pointers, mpi.ErrType),
			wantError("pointers in a call", mpi.Send(world, series(0, 9), 0, 0, mpi.As(mpi.TypeOf[string](), 1)), mpi.ErrType),
			wantError("short slice", mpi.Send(world, series(0, 9)[:8], 0, 0, mpi.As(column, 1)), mpi.ErrCount),
			wantError("other elements", mpi.Send(world, make([]byte, 99), 0, 0, mpi.As(column, 1)), mpi.ErrType),
			wantError("short packed data", short, mpi.ErrCount),
			wantError("overlap", overlap, mpi.ErrBuffer))
	})
}

func TestPackedMessages(t *testing.T) {
	onEveryDevice(t, 2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			data, err1 := mpi.Pack(nil, []byte{7})
			data, err2 := mpi.Pack(data, series(1, 2))
			return errors.Join(err1, err2, mpi.Send(world, data, 1, 0), mpi.Send(world, data, 1, 0))
		}
		_, _, asBytes := mpi.RecvSlice[byte](world, 0, 0)
		data, _, err := mpi.RecvSlice[mpi.Packed](world, 0, 0)
		head, spread := []byte{0}, make([]int, 3)
		data, err1 := mpi.Unpack(data, head)
		data, err2 := mpi.Unpack(data, spread, mpi.As(mustType(mpi.TypeVector(2, 1, 2, mpi.TypeOf[int]())), 1))
		return errors.Join(wantError("as bytes", asBytes, mpi.ErrType),
			wantSlice("unpacked", errors.Join(err, err1, err2), append(spread, int(head[0]), len(data)), []int{1, 0, 2, 7, 0}))
	})
}

func TestBufferMessages(t *testing.T) {
	onEveryDevice(t, 2, func(world *mpi.Comm) error {
		var b, freed mpjbuf.Buffer
		defer b.Free()
		freed.Free()
		const n = 100000
		if world.Rank() == 0 {
			return errors.Join(mpjbuf.Write(&b, series(0, n)), mpjbuf.WriteValue(&b, "note"),
				wantError("not committed", mpi.SendBuffer(world, &b, 1, 0), mpjbuf.ErrState), b.Commit(),
				mpi.Send(world, series(0, 40), 1, 0), mpi.Send(world, make([]mpi.Packed, 40), 1, 0), mpi.SendBuffer(world, &b, 1, 5))
		}
		recv := func(b *mpjbuf.Buffer, source int) error {
			_, err := mpi.RecvBuffer(world, b, source, mpi.AnyTag)
			return err
		}
		err := errors.Join(wantError("freed", recv(&freed, 0), mpjbuf.ErrState), recv(&b, mpi.ProcNull),
			wantError("numbers", recv(&b, 0), mpi.ErrType), wantError("plain packed data", recv(&b, 0), mpjbuf.ErrCorrupt), recv(&b, mpi.AnySource))
		got := make([]int, n)
		_, readErr := mpjbuf.Read(&b, got)
		note, valueErr := mpjbuf.ReadValue[string](&b)
		if err = errors.Join(err, readErr, valueErr); err != nil || note != "note" || !slices.Equal(got, series(0, n)) {
			return errors.Join(err, fmt.Errorf("got %q and %v…", note, got[:3]))
		}
		return nil
	})
}

func TestNegativeExtentBesideTheSendBuffer(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		ints := mpi.TypeOf[int]()
		third := valueOf(mpi.TypeCreateIndexedBlock(1, []int{2}, ints))
		backwards := mpi.RecvAs(valueOf(mpi.TypeCreateResized(third, 0, -ints.Size())), 1)
		all, counts := append(blank(3), c.Rank()), []int{1, 1, 1}
		noError(mpi.Allgatherv(c, all[3:], all, counts, backwards))
		expectAll(all, 2, 1, 0, c.Rank())
		expectError(mpi.Allgatherv(c, all[:1], all, counts, backwards), mpi.ErrBuffer)
	})
}
