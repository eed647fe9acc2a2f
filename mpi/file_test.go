package mpi_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// sharedPath returns a path in a new folder, and the function that removes that.
// On nativedev each rank has a test of its own, so t.TempDir would differ.
func sharedPath(c *mpi.Comm) (string, func()) {
	var dir string
	if c.Rank() == 0 {
		dir = valueOf(os.MkdirTemp("", "mpj-file"))
	}
	return filepath.Join(valueOf(mpi.BcastValue(c, dir, 0)), "file"), func() {
		if noError(c.Barrier()); c.Rank() == 0 {
			noError(os.RemoveAll(dir))
		}
	}
}

// onFile runs body with a new file, on np ranks of each device.
func onFile(t *testing.T, np int, body func(c *mpi.Comm, f *mpi.File, path string)) {
	t.Helper()
	onRanks(t, np, withFile(body))
}

func withFile(body func(c *mpi.Comm, f *mpi.File, path string)) func(*mpi.Comm) {
	return func(c *mpi.Comm) {
		path, remove := sharedPath(c)
		f := valueOf(mpi.FileOpen(c, path, os.O_RDWR|os.O_CREATE))
		body(c, f, path)
		noError(f.Close())
		remove()
	}
}

func expectText(err error, parts ...string) {
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(err), part) {
			panic(fmt.Sprintf("the error %q lacks %q", err, part))
		}
	}
}

// randomBytesType nests strided, permuted and transposed layouts of bytes, which may name one twice.
func randomBytesType(r *rand.Rand, depth int) mpi.Datatype {
	if depth == 0 {
		return valueOf(mpi.TypeContiguous(1+r.IntN([]int{3, 100, 1000}[r.IntN(3)]), mpi.TypeOf[byte]()))
	}
	old, n := randomBytesType(r, depth-1), 1+r.IntN(5)
	switch gap := r.IntN([]int{1, 50, 300000}[r.IntN(3)]); r.IntN(4) {
	case 0:
		return valueOf(mpi.TypeCreateHvector(n, 1, (old.TrueExtent()+gap)*(1-2*r.IntN(2)), old))
	case 1:
		return valueOf(mpi.TypeCreateHvector(n, 1, r.IntN(old.TrueExtent()/2+1), old))
	case 2:
		return valueOf(mpi.TypeCreateStruct([]int{1, 1}, []int{gap, 0}, []mpi.Datatype{old, randomBytesType(r, depth-1)}))
	default:
		displs := r.Perm(n + 2)[:n]
		for i := range displs {
			displs[i] *= old.TrueExtent() + gap
		}
		return valueOf(mpi.TypeCreateHindexedBlock(1, displs, old))
	}
}

// fileByte is what the model's writes store at an offset. It is never 0.
func fileByte(offset int) byte { return byte(1 + offset%251) }

func TestFileAccessMatchesAModel(t *testing.T) {
	body := func(seed uint64) func(*mpi.Comm, *mpi.File, string) {
		return func(c *mpi.Comm, f *mpi.File, path string) {
			for round := range uint64(12) {
				accessRandomly(c, f, path, seed+round)
			}
		}
	}
	onFile(t, 3, body(0))
	for i, cfg := range []mpi.Config{{NP: 1}, {NP: 9}, {NP: 6, Device: "hybdev", Instances: 2, Check: true}} {
		mpitest.RunConfig(t, cfg, checked(withFile(body(uint64(100*i+100)))))
	}
}

func accessRandomly(c *mpi.Comm, f *mpi.File, path string, seed uint64) {
	var model []byte
	var offset int
	var layout mpi.Datatype
	for rank := range c.Size() {
		r := rand.New(rand.NewPCG(seed, uint64(rank)))
		t := randomBytesType(r, r.IntN(4))
		for t.TrueExtent() > 3<<20 {
			t = randomBytesType(r, 2)
		}
		if kind := r.IntN(8); kind < 2 {
			t = valueOf(mpi.TypeContiguous(kind*r.IntN(700000), mpi.TypeOf[byte]()))
		}
		lo, _ := t.TrueBounds()
		at := r.IntN(600000) - lo
		for start, size := range t.Runs(1) {
			if !t.Overlaps(1) {
				model = append(model, make([]byte, max(0, at+start+size-len(model)))...)
				for i := at + start; i < at+start+size; i++ {
					model[i] = fileByte(i)
				}
			}
		}
		if rank == c.Rank() {
			offset, layout = at, t
		}
	}
	if offset < 0 {
		layout, offset = valueOf(mpi.TypeCreateHindexedBlock(1, []int{offset}, layout)), 0
	}
	var places []int
	for start, size := range layout.Runs(1) {
		places = append(places, series(offset+start, size)...)
	}
	// In half of the rounds, memory has a gap after each byte.
	step := 1 + int(seed/2%2)
	memory := make([]byte, step*len(places))
	opts := []mpi.Option{mpi.FileAs(layout, 1), mpi.As(valueOf(mpi.TypeVector(len(places), 1, step, mpi.TypeOf[byte]())), 1)}
	for i, at := range places {
		memory[step*i] = fileByte(at)
	}
	write, read := mpi.WriteAtAll[byte], mpi.ReadAtAll[byte]
	if seed%3 == 0 {
		write, read = mpi.WriteAt[byte], mpi.ReadAt[byte]
	}
	noError(f.Truncate(0))
	if layout.Overlaps(1) {
		noError(write(f, 0, nil))
	} else {
		noError(write(f, int64(offset), memory, opts...))
	}
	expect(valueOf(f.Size()), int64(len(model)))
	if c.Rank() == 0 && !bytes.Equal(valueOf(os.ReadFile(path)), model) {
		panic(fmt.Sprint("the file is not the model, with seed ", seed))
	}

	model = model[:len(model)-len(model)/3*int(seed%2)]
	noError(f.Truncate(int64(len(model))))
	clear(memory)
	n, err := read(f, int64(offset), memory, opts...)
	want, count := make([]byte, len(memory)), len(places)
	for i, at := range places {
		if at < len(model) {
			want[step*i] = model[at]
		} else {
			count = min(count, i)
		}
	}
	short := count < len(places)
	if seed%3 != 0 {
		short = valueOf(mpi.AllreduceOne(c, short, mpi.LOr))
	}
	if short {
		expectError(err, io.EOF)
	} else {
		noError(err)
	}
	expect(n, count)
	expectAll(memory, want...)
}

// A spy shows each write to a function, which may fail it.
type spy struct {
	fileio.Storage
	writing func(at int64, size int) error
}

func (s spy) WriteAt(p []byte, at int64) (int, error) {
	if err := s.writing(at, len(p)); err != nil {
		return 0, err
	}
	return s.Storage.WriteAt(p, at)
}

func spyOn(f *mpi.File, writing func(at int64, size int) error) {
	(*fileio.File)(f).Intercept(func(s fileio.Storage) fileio.Storage { return spy{s, writing} })
}

// cyclic deals n ints to each rank in turn.
func cyclic(c *mpi.Comm, n int) mpi.Option {
	return mpi.FileAs(valueOf(mpi.TypeCreateDarray(c.Size(), c.Rank(), []int{n * c.Size()},
		[]mpi.Distribution{mpi.DistributeCyclic}, nil, []int{c.Size()}, mpi.OrderC, mpi.TypeOf[int]())), 1)
}

func TestEachPageHasOneWriter(t *testing.T) {
	const n = 50001
	for name, write := range inOrder(map[string]func(*mpi.Comm, *mpi.File) error{
		"contiguous":  func(c *mpi.Comm, f *mpi.File) error { return mpi.WriteOrdered(f, series(0, n)) },
		"interleaved": func(c *mpi.Comm, f *mpi.File) error { return mpi.WriteAtAll(f, 3, series(0, n), cyclic(c, n)) },
	}) {
		var mu sync.Mutex // guards both
		writers, writes := map[int64]int{}, 0
		// On niodev, each rank counts as a host.
		mpitest.RunConfig(t, mpi.Config{NP: 3, Device: "niodev"}, checked(withFile(func(c *mpi.Comm, f *mpi.File, _ string) {
			spyOn(f, func(at int64, size int) error {
				mu.Lock()
				defer mu.Unlock()
				writes++
				for page := at / 4096; page <= (at+int64(size)-1)/4096; page++ {
					if other, ok := writers[page]; ok && other != c.Rank() {
						return fmt.Errorf("rank %d wrote in page %d too", other, page)
					}
					writers[page] = c.Rank()
				}
				return nil
			})
			noError(write(c, f))
		})))
		if writes == 0 || writes > 12 {
			t.Errorf("%s pieces took %d writes", name, writes)
		}
	}
}

func TestWriteOrderedPast4GiB(t *testing.T) {
	onFile(t, 4, func(c *mpi.Comm, f *mpi.File, _ string) {
		const start = 5<<30 + 1
		noError(f.Truncate(start))
		for round := range 2 {
			noError(mpi.WriteOrdered(f, series(6*round+c.Rank()*(c.Rank()-1)/2, c.Rank())))
		}
		noError(f.Sync())
		got := blank(13)
		n, err := mpi.ReadAt(f, start, got)
		expect(err, io.EOF)
		expectAll(got[:n], series(0, 12)...)
		expect(valueOf(mpi.ReadAtAll(f, start, got[:3], cyclic(c, 3))), 3)
		expectAll(got[:3], c.Rank(), c.Rank()+4, c.Rank()+8)
	})
}

func TestAFileErrorReachesEveryRank(t *testing.T) {
	onFile(t, 3, func(c *mpi.Comm, f *mpi.File, path string) {
		full := c.Rank() == 1
		spyOn(f, func(int64, int) error {
			if full {
				return syscall.ENOSPC
			}
			return nil
		})
		const n = 200000
		err := mpi.WriteAtAll(f, 0, make([]int, n), cyclic(c, n))
		expectError(err, syscall.ENOSPC)
		expectText(err, "rank 1", "WriteAtAll", path)
		full = false

		ints := mpi.TypeOf[int]()
		for _, bad := range []struct {
			offset int64
			opt    mpi.Option
			cause  error
		}{
			{-1, mpi.FileAs(ints, 2), mpi.ErrArg},
			{0, mpi.FileAs(valueOf(mpi.TypeVector(2, 1, -1, ints)), 1), mpi.ErrArg},
			{0, mpi.TargetAs(ints, 2), mpi.ErrArg},
			{0, mpi.FileAs(ints, 3), mpi.ErrCount},
			{0, mpi.FileAs(ints, -1), mpi.ErrCount},
			{0, mpi.FileAs(nil, 2), mpi.ErrType},
			{0, mpi.FileAs(mpi.TypeOf[float64](), 2), mpi.ErrType},
			{0, mpi.FileAs(valueOf(mpi.TypeVector(2, 1, 0, ints)), 1), mpi.ErrBuffer},
		} {
			if c.Rank() != 2 {
				bad.offset, bad.opt = 0, mpi.FileAs(ints, 2)
			}
			err := mpi.WriteAtAll(f, bad.offset, blank(2), bad.opt)
			expectError(err, bad.cause)
			expectText(err, "rank 2", path)
		}
		expectError(f.Truncate(int64(c.Rank())), mpi.ErrMismatch)
		if c.Rank() == 0 {
			expectError(f.Sync(), mpi.ErrMismatch)
		} else {
			expectError(mpi.WriteAtAll(f, 0, blank(1)), mpi.ErrMismatch)
		}

		expectError(errorOf(mpi.FileOpen(c, path+"-not", os.O_RDONLY)), fs.ErrNotExist)
		expectError(errorOf(mpi.FileOpen(c, path, os.O_RDWR|os.O_CREATE|os.O_EXCL)), fs.ErrExist)
		expectError(errorOf(mpi.FileOpen(c, path, os.O_TRUNC)), mpi.ErrArg)
		expectError(errorOf(mpi.FileOpen(c, filepath.Dir(path), os.O_RDONLY)), mpi.ErrArg)
		expectError(errorOf(mpi.FileOpen(c, fmt.Sprint(path, c.Rank()), os.O_RDWR|os.O_CREATE)), mpi.ErrMismatch)
		expectError(errorOf(mpi.FileOpen(nil, path, os.O_RDONLY)), mpi.ErrComm)
		expect(len(valueOf(os.ReadDir(filepath.Dir(path)))), 1)

		other := valueOf(mpi.FileOpen(c, path, os.O_RDONLY))
		expectError(mpi.WriteOrdered(other, blank(1)), fs.ErrPermission)
		noError(other.Close())
		expectError(other.Close(), fs.ErrClosed)
		expectError(errorOf(mpi.ReadAt(other, 0, blank(1))), fs.ErrClosed)
		expectError(mpi.WriteAt(nil, 0, blank(1)), mpi.ErrArg)
		noError(valueOf(mpi.FileOpen(c, path, os.O_WRONLY|os.O_TRUNC|os.O_APPEND)).Close())
		expect(valueOf(f.Size()), 0)
	})
}

// A rank that returns early with a deferred Close makes no more calls on the file.
func TestNobodyWaitsForARankThatClosedEarly(t *testing.T) {
	onRanks(t, 3, func(c *mpi.Comm) {
		path, remove := sharedPath(c)
		f := valueOf(mpi.FileOpen(c, path, os.O_RDWR|os.O_CREATE))
		if c.Rank() != 1 {
			expectError(mpi.WriteAtAll(f, 0, blank(1)), mpi.ErrMismatch)
			expectText(f.Sync(), "another rank has closed the file")
		}
		expectError(f.Close(), mpi.ErrMismatch)
		remove()
	})
}
