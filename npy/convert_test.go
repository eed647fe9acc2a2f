package npy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/npy"
)

// share returns the rank's rows of an array.
func share(c *mpi.Comm, shape ...int) (b npy.Block, elements int) {
	b = npy.Block{Shape: shape, Start: make([]int, len(shape)), Count: slices.Clone(shape)}
	b.Start[0] = shape[0] * c.Rank() / c.Size()
	b.Count[0] = shape[0]*(c.Rank()+1)/c.Size() - b.Start[0]
	elements = 1
	for _, n := range b.Count {
		elements *= n
	}
	return b, elements
}

// copyAs loads a file into a slice of T, and saves that.
func copyAs[T any](c *mpi.Comm, from, to string) error {
	b, n := share(c, must(npy.Shape(c, from))...)
	local := make([]T, n)
	if err := npy.Load(c, from, local, b); err != nil {
		return err
	}
	return npy.Save(c, to, local, b)
}

func TestEverySpellingOfAType(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	python(t, dir, `
import warnings; warnings.simplefilter('ignore')
names = [n for n in np.sctypeDict if isinstance(n, str) and np.dtype(n).kind in 'biufc']
names += [order + code for order in '<>=|' for code in list('?bBhHiIlLqQpPefdFD') + ['u1', 'U3', 'S3', 'M8[ns]']]
for i, name in enumerate(names):
    with open(f'{i}.npy', 'wb') as f:
        np.lib.format.write_array_header_1_0(f, dict(descr=name, fortran_order=False, shape=(0,)))
    print(name, np.load(f'{i}.npy').dtype.str, file=open('want', 'a'))
`)
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		for i, line := range strings.Split(strings.TrimSpace(string(must(os.ReadFile(dir+"/want")))), "\n") {
			name, want, _ := strings.Cut(line, " ")
			if got, err := npy.DType(c, fmt.Sprintf("%s/%d.npy", dir, i)); got != want {
				t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
			}
		}
		return nil
	})
}

func TestConvertsExactlyWhereNoValueCanChange(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	python(t, dir, arrays+`
r = np.random.default_rng(1)
for i, code in enumerate(codes):
    a = np.frombuffer(r.bytes(9000 * np.dtype(code).itemsize), code).reshape(3000, 3)
    np.save(code, (a.view('u1') > 99 if code == 'b1' else a.astype('<>'[i % 2] + code, order='CF'[i % 3 == 0])))
`)
	copies := []func(*mpi.Comm, string, string) error{
		copyAs[bool], copyAs[int8], copyAs[int16], copyAs[int32], copyAs[int64], copyAs[uint8], copyAs[uint16], copyAs[uint32], copyAs[uint64],
		copyAs[mpi.Float16], copyAs[float32], copyAs[float64], copyAs[complex64], copyAs[complex128],
	}
	codes := strings.Fields("b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16")
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		for _, from := range codes {
			for i, to := range codes {
				if err := copies[i](c, filepath.Join(dir, from+".npy"), filepath.Join(dir, from+to)); err != nil && !errors.Is(err, mpi.ErrType) {
					return err
				}
			}
		}
		path := filepath.Join(dir, "u2.npy")
		for _, err := range []error{copyAs[mpi.BFloat16](c, path, path), npy.Save(c, path, []struct{ W [1]mpi.BFloat16 }{{}}, npy.Block{})} {
			if !errors.Is(err, mpi.ErrType) || !strings.Contains(err.Error(), "use a slice of float32") {
				t.Errorf("BFloat16 gives %v", err)
			}
		}
		return nil
	})
	python(t, dir, arrays+`
import os
for a in codes:
    for b in codes:
        exact = np.can_cast(a, b) and not (a in ('i8', 'u8') and b[0] in 'fc') # NumPy calls those safe, and rounds
        assert os.path.exists(a + b) == exact, (a, b)
        if exact:
            got, want = np.load(a + b), np.load(a + '.npy').astype(b)
            assert got.dtype == b and np.array_equal(got, want, equal_nan=True), (a, b)
`)
}

type particle struct {
	Alive  bool
	Pos    [2][3]float64
	CellID int32
	_      [3]byte
	Parts  [2]struct {
		Kind uint8
		Wave complex128
	}
	Weight mpi.Float16 `npy:"it's \"é\\重"`
	label  [3]byte     //nolint:unused // Load and Save reach it
}

const records = `
odd = 'it\'s "é\\重'
def fields(o, f8='f8', i4='i4', c16='c16', label=('u1', (3,))):
    return [('alive', '?'), ('pos', o + f8, (2, 3)), ('cell_id', o + i4), ('parts', [('kind', 'u1'), ('wave', o + c16)], (2,)), (odd, o + 'f2'), ('label', *label)]
def leaves(a):
    return [x for n in a.dtype.names for x in leaves(a[n])] if a.dtype.names else [a]
want = np.zeros((500, 3), fields('<'))
for i, x in enumerate(leaves(want)):
    x[...] = (np.arange(x.size).reshape(x.shape) + i) % 101
want['parts']['wave'] *= 1 + 2j
`

func TestRecordsBothWaysWithNumPy(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	python(t, dir, records+`
sparse = np.dtype(dict(names=want.dtype.names, formats=[want.dtype[n] for n in want.dtype.names], titles=list('abcdef'), offsets=range(3, 600, 100), itemsize=700))
for i, t in enumerate([fields('<'), np.dtype(fields('>'), align=True), fields('>', 'f4', 'i1', 'c8')[::-1], sparse, fields('<', label=('S3',))]):
    a = np.zeros(want.shape, t, order='CF'[i % 2])
    for n in a.dtype.names:
        a[n] = want[n].copy().view('S3')[..., 0] if a.dtype[n].kind == 'S' else want[n]
    np.save(str(i), a)
np.save('long', np.arange(18000, dtype='i2').view([('p', [('a', 'i2'), ('b', 'i2')], (300,))]))
np.save('latin', np.ones(2, [('é', 'f4'), ('x', 'i2'), ('X', 'i8')]))
`)
	mpitest.Run(t, 3, func(c *mpi.Comm) (err error) {
		err = copyAs[struct{ P [300]struct{ A, B int64 } }](c, dir+"/long.npy", dir+"/long")
		for i := range 5 {
			err = errors.Join(err, copyAs[particle](c, fmt.Sprintf("%s/%d.npy", dir, i), fmt.Sprintf("%s/copy%d", dir, i)))
		}
		latin, out := dir+"/latin.npy", dir+"/out"
		if got := must(npy.DType(c, latin)); got != `[('\u00e9', '<f4'), ('x', '<i2'), ('X', '<i8')]` {
			t.Errorf("the type is %s", got)
		}
		type all[X any] struct {
			É float32
			X X
			Y int16 `npy:"x"`
		}
		for _, bad := range []struct {
			err  error
			text string
		}{
			{copyAs[all[int32]](c, latin, out), "in field X, the file holds int64, and the slice has int32"},
			{copyAs[all[[1]int64]](c, latin, out), "array of the file's shape"},
			{copyAs[all[string]](c, latin, out), "cannot hold string"},
			{copyAs[struct{ É float32 }](c, latin, out), `the struct has no field "x"`},
			{copyAs[struct{ Z float32 }](c, latin, out), `the file has no field "Z"`},
		} {
			if !errors.Is(bad.err, mpi.ErrType) || !strings.Contains(bad.err.Error(), bad.text) {
				t.Errorf("got %v, want %q", bad.err, bad.text)
			}
		}
		return errors.Join(err, copyAs[all[int64]](c, latin, out), copyAs[all[int64]](c, out, out), copyAs[particle](c, dir+"/copy0", dir+"/copy5"))
	})
	python(t, dir, records+`
for i in range(6):
    got = np.load(f'copy{i}')
    assert got.dtype.names == ('Alive', 'Pos', 'CellID', 'Parts', odd, 'label'), got.dtype
    for a, b in zip(leaves(got), leaves(want)):
        assert a.dtype == b.dtype and np.array_equal(a, b), (i, a, b)
assert np.array_equal(np.load('long').view('i8'), np.arange(18000))
assert np.load('out').tolist() == [(1, 1, 1)] * 2
`)
}
