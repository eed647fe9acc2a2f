package npy_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/npy"
)

// python runs a script in dir, with Debian's NumPy.
func python(t *testing.T, dir, script string) {
	t.Helper()
	const missing = 77
	cmd := exec.Command(testenv.Program(t, "/usr/bin/python3"), "-c",
		fmt.Sprintf("try: import numpy as np\nexcept ImportError: raise SystemExit(%d)\n%s", missing, script))
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() == missing {
		testenv.Missing(t, "this test needs python3-numpy")
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// box returns the rank's share of a 5×4×7 array, and the row-major index of each
// cell of a slice that holds it inside ghost cells, which have -1.
func box(c *mpi.Comm) (b npy.Block, padded, indices []int) {
	b.Shape = []int{5, 4, 7}
	grid := make([]int, 3)
	must(0, mpi.DimsCreate(c.Size(), grid))
	rest := c.Rank()
	for d, n := range b.Shape {
		i := rest % grid[d]
		rest /= grid[d]
		b.Start, b.Count = append(b.Start, n*i/grid[d]), append(b.Count, n*(i+1)/grid[d]-n*i/grid[d])
		padded = append(padded, b.Count[d]+2)
	}
	indices = slices.Repeat([]int{-1}, padded[0]*padded[1]*padded[2])
	for x := range b.Count[0] {
		for y := range b.Count[1] {
			for z := range b.Count[2] {
				indices[((x+1)*padded[1]+y+1)*padded[2]+z+1] = ((b.Start[0]+x)*4+b.Start[1]+y)*7 + b.Start[2] + z
			}
		}
	}
	return b, padded, indices
}

// cell is the test arrays' element at an index, as the script's array function has it.
func cell[T any](i int) (v T) {
	switch r := reflect.ValueOf(&v).Elem(); {
	case r.Type() == reflect.TypeFor[mpi.Float16]():
		r.SetUint(uint64(mpi.NewFloat16(float32(i-70) / 4)))
	case r.CanInt():
		r.SetInt(int64(i - 70))
	case r.CanUint():
		r.SetUint(uint64(i + 2))
	case r.CanFloat():
		r.SetFloat(float64(i-70) / 4)
	case r.CanComplex():
		r.SetComplex(complex(float64(i), 0.5))
	default:
		r.SetBool(i%3 != 0)
	}
	return v
}

const arrays = `
codes = 'b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16'.split()
def array(code):
    i = np.arange(140).reshape(5, 4, 7)
    return {'i': i - 70, 'u': i + 2, 'f': (i - 70) / 4, 'c': i + 0.5j, 'b': i % 3 != 0}[code[0]].astype(code)
`

// loadAndSave loads each of NumPy's files of one type, and saves the array again.
func loadAndSave[T comparable](c *mpi.Comm, dir, code string) error {
	b, padded, indices := box(c)
	inner := mpi.As(must(mpi.TypeCreateSubarray(padded, b.Count, []int{1, 1, 1}, mpi.TypeOf[T]())), 1)
	var want []T
	for _, i := range indices {
		want = append(want, cell[T](i))
	}
	for _, variant := range []string{"<C1", ">C2", "<F3", ">F1"} {
		got := slices.Repeat([]T{cell[T](-1)}, len(want))
		if err := npy.Load(c, filepath.Join(dir, code+variant), got, b, inner); err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s%s: got %v, want %v", code, variant, got, want)
		}
	}
	return npy.Save(c, filepath.Join(dir, code+".npy"), want, b, inner)
}

func TestBothWaysWithNumPy(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	python(t, dir, arrays+`
for code in codes:
    for endian, order, version in '<C1', '>C2', '<F3', '>F1':
        with open(code + endian + order + version, 'wb') as f:
            np.lib.format.write_array(f, array(code).astype(endian + code, order=order), (int(version), 0))
np.save('scalar', np.float64(2.5))
np.save('empty', np.zeros((3, 0, 2)))
np.save('halves', np.arange(65536, dtype='u2').view('f2'))
np.save('widened', np.load('halves.npy').astype('f4'))
np.save('truths', np.array([0, 1, 7], 'u1').view('?'))
np.save('large', np.asfortranarray(np.arange(600000.).reshape(100000, 2, 3)))
`)
	in := func(name string) string { return filepath.Join(dir, name+".npy") }
	mpitest.RunConfig(t, mpi.Config{NP: 6, Device: "hybdev", Instances: 2}, func(c *mpi.Comm) error {
		scalar, truths := []float64{0}, make([]bool, 3)
		halves, widened, large := make([]float32, 1<<16), make([]float32, 1<<16), make([]float64, 2*100000)
		whole := func(n int) npy.Block { return npy.Block{Shape: []int{n}, Start: []int{0}, Count: []int{n}} }
		empty := npy.Block{Shape: must(npy.Shape(c, in("empty")))}
		err := errors.Join(
			loadAndSave[bool](c, dir, "b1"), loadAndSave[int8](c, dir, "i1"), loadAndSave[int16](c, dir, "i2"), loadAndSave[int32](c, dir, "i4"),
			loadAndSave[int64](c, dir, "i8"), loadAndSave[uint8](c, dir, "u1"), loadAndSave[uint16](c, dir, "u2"), loadAndSave[uint32](c, dir, "u4"),
			loadAndSave[uint64](c, dir, "u8"), loadAndSave[mpi.Float16](c, dir, "f2"), loadAndSave[float32](c, dir, "f4"), loadAndSave[float64](c, dir, "f8"),
			loadAndSave[complex64](c, dir, "c8"), loadAndSave[complex128](c, dir, "c16"),
			npy.Load(c, in("scalar"), scalar, npy.Block{}), npy.Save(c, in("scalar2"), scalar[:c.Rank()%2], npy.Block{}),
			npy.Load[float64](c, in("empty"), nil, empty), npy.Save[float64](c, in("empty2"), nil, empty),
			npy.Load(c, in("halves"), halves, whole(1<<16)), npy.Load(c, in("widened"), widened, whole(1<<16)),
			npy.Load(c, in("truths"), truths, whole(3)),
			npy.Load(c, in("large"), large, npy.Block{Shape: []int{100000, 2, 3}, Start: []int{0, 0, c.Rank() % 3}, Count: []int{100000, 2, 1}}),
		)
		if !slices.EqualFunc(halves, widened, func(a, b float32) bool {
			return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
		}) {
			t.Error("float16 is not widened as NumPy does it")
		}
		if !slices.Equal(truths, []bool{false, true, true}) {
			t.Errorf("the booleans are %v", truths)
		}
		for i, v := range large {
			if v != float64(3*i+c.Rank()%3) {
				return fmt.Errorf("element %d of the large array is %v", i, v)
			}
		}
		return err
	})
	python(t, dir, arrays+`
for code in codes:
    got, want = np.load(code + '.npy'), array(code)
    assert got.dtype == want.dtype and np.array_equal(got, want), code
assert np.load('scalar2.npy').shape == () and np.load('scalar2.npy') == 2.5
assert np.load('empty2.npy').shape == (3, 0, 2)
`)
}

func TestErrorsSayWhatTheFileHolds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	python(t, dir, `
import pickle
a = np.arange(6.)
for name, b in dict(ints=a.astype('i8'), square=a.reshape(2, 3), objects=a.astype(object), strings=a.astype('U3'),
        records=a.astype('f8,i4'), long=a.astype(np.longdouble), good=a).items():
    np.save(name, b)
np.savez(open('archive.npy', 'wb'), a=a)
pickle.dump(a, open('pickle.npy', 'wb'))
good = open('good.npy', 'rb').read()
for name, data in dict(cut=good[:-1], short=good[:40], nothing=b'', text=b'1,2,3\n', later=good[:6] + b'\4' + good[7:],
        claims=good[:6] + b'\2\0\xff\xff\xff\xff', huge=good.replace(b'(6,), }' + b' ' * 20, b'(9999999999,999999999999),}')).items():
    open(name + '.npy', 'wb').write(data)
`)
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		for _, bad := range []struct {
			name, text string
			cause      error
		}{
			{"ints", "holds int64", mpi.ErrType}, {"square", "shape (2, 3)", mpi.ErrCount}, {"objects", "pickled", mpi.ErrType},
			{"strings", "strings", mpi.ErrType}, {"records", "structured", mpi.ErrType}, {"long", "astype", mpi.ErrType},
			{"archive", ".npz", nil}, {"pickle", "Python pickle", nil}, {"text", "1,2,3", nil}, {"later", "version 4.0", nil},
			{"cut", "takes 48 bytes, and has 47", io.ErrUnexpectedEOF}, {"short", "header", io.ErrUnexpectedEOF}, {"nothing", "header", io.ErrUnexpectedEOF},
			{"claims", "4294967295", mpi.ErrLimit}, {"huge", "9999999999", nil}, {"missing", "no such file", fs.ErrNotExist},
		} {
			path := filepath.Join(dir, bad.name+".npy")
			err := npy.Load(c, path, make([]float64, 3), npy.Block{Shape: []int{6}, Start: []int{3 * c.Rank()}, Count: []int{3}})
			before, after, named := strings.Cut(fmt.Sprint(err), path)
			if !named || !strings.Contains(before+after, bad.text) || bad.cause != nil && !errors.Is(err, bad.cause) {
				t.Errorf("%s: got %v, want %q and %v", bad.name, err, bad.text, bad.cause)
			}
		}
		return nil
	})
}

func TestAFailedSaveLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path, link := filepath.Join(dir, "a.npy"), filepath.Join(dir, "link.npy")
	must(0, errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink(path, link)))
	mpitest.RunConfig(t, mpi.Config{NP: 2, Device: "niodev"}, func(c *mpi.Comm) error {
		line := func(n, start, count int) npy.Block {
			return npy.Block{Shape: []int{n}, Start: []int{start}, Count: []int{count}}
		}
		r, two := c.Rank(), []int{1, 2}
		for i, bad := range []struct{ err, cause error }{
			{npy.Save(c, path, two, line(4, r, 2)), mpi.ErrCount},
			{npy.Save(c, path, two, line(5, 2*r, 2)), mpi.ErrCount},
			{npy.Save(c, path, two, line(4, 3*r, 2)), mpi.ErrCount},
			{npy.Save(c, path, two[r:], line(4, 2*r, 2)), mpi.ErrCount},
			{npy.Save(c, path, two, line(4+r, 2*r, 2)), mpi.ErrMismatch},
			{npy.Save(c, fmt.Sprint(path, r), two, line(4, 2*r, 2)), mpi.ErrMismatch},
			{npy.Save(c, path, []string{"a", "b"}, line(4, 2*r, 2)), mpi.ErrType},
			{npy.Save[int](c, path, nil, npy.Block{}), mpi.ErrCount},
			{npy.Save(c, dir, two, line(4, 2*r, 2)), mpi.ErrArg},
			{npy.Save(nil, path, two, line(4, 2*r, 2)), mpi.ErrComm},
		} {
			if !errors.Is(bad.err, bad.cause) {
				t.Errorf("case %d: got %v, want %v", i, bad.err, bad.cause)
			}
		}
		if string(must(os.ReadFile(path))) != "old" || len(must(os.ReadDir(dir))) != 2 {
			t.Error("a failed Save changed the folder")
		}
		return npy.Save(c, link, two, line(4, 2*r, 2))
	})
	if info := must(os.Stat(path)); info.Size() != 128+4*int64(reflect.TypeFor[int]().Size()) || info.Mode() != 0o600 {
		t.Errorf("after a Save through a link, the file has %d bytes and the mode %v", info.Size(), info.Mode())
	}
}

func TestEveryCallIsFatal(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	for name, call := range map[string]func(*mpi.Comm){
		"Save":  func(c *mpi.Comm) { _ = npy.Save[int](c, path, nil, npy.Block{}) },
		"Load":  func(*mpi.Comm) { _ = npy.Load(nil, path, []int{0}, npy.Block{}) },
		"DType": func(c *mpi.Comm) { _, _ = npy.DType(c, path) },
		"Shape": func(c *mpi.Comm) { _, _ = npy.Shape(c, path) },
	} {
		err := mpi.Run(t.Context(), mpi.Config{NP: 2}, mpi.ErrorsAreFatal(call))
		if text := fmt.Sprint(err); !strings.Contains(text, "npy_test.go:") || !strings.Contains(text, "npy: "+name) {
			t.Errorf("after %s, the job ended with %v", name, err)
		}
	}
}
