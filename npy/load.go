package npy

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// Shape returns the shape of the array in a file.
func Shape(c *mpi.Comm, name string) (shape []int, err error) {
	err = withHeader(c, name, func(_ *mpi.File, h header) error {
		shape = h.shape
		return nil
	})
	return shape, finish(c, "Shape", name, err)
}

// Load reads this rank's box of the array in a file into local, in row-major order.
// The boxes may overlap, and need not cover the array. [mpi.As] selects the box in
// a slice that has ghost cells. Those keep their values, but nothing else may use
// them during the call.
//
// The file may have either byte order, and C or Fortran order. Its type must be T,
// except that float16 loads into float32.
func Load[T any](c *mpi.Comm, name string, local []T, b Block, opts ...mpi.Option) error {
	return finish(c, "Load", name, load(c, name, local, b, opts))
}

func load[T any](c *mpi.Comm, name string, local []T, b Block, opts []mpi.Option) error {
	s, err := selectBox(c, "npy.Load", name, local, b, opts)
	if err != nil {
		return err
	}
	return withHeader(c, name, func(f *mpi.File, h header) error {
		if err := h.dtype.loadsAs(s.dtype); err != nil {
			return err
		}
		if !slices.Equal(h.shape, b.Shape) {
			return fmt.Errorf("%w: the file holds %v of shape %s, and the block has the shape %s", mpi.ErrCount, h.dtype, tuple(h.shape), tuple(b.Shape))
		}
		if h.dtype.is(float16) {
			return readHalves(c, f, h, s, local, opts)
		}
		return read(c, f, h, s, local, opts)
	})
}

func coreOf(c *mpi.Comm) *core.Comm { return (*core.Comm)(c) }

// finish returns the result of an exported call. Under mpi.ErrorsAreFatal, an error ends the job instead.
func finish(c *mpi.Comm, call, name string, err error) error {
	if err != nil {
		return coreOf(c).Return(fmt.Errorf("npy: %s %s: %w", call, name, err))
	}
	return nil
}

// withHeader opens a file for use, which must fail at every rank or at none.
func withHeader(c *mpi.Comm, name string, use func(*mpi.File, header) error) (err error) {
	f, err := mpi.FileOpen(c, name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return err
	}
	start, err := core.FromFirst(coreOf(c), "npy.Load", func() ([]byte, error) {
		start := make([]byte, min(size, int64(maxPrefix+maxHeader)))
		_, err := mpi.ReadAt(f, 0, start)
		if h, bad := parseHeader(start, size); bad == nil {
			start = start[:h.length] // spares every rank a copy of the data
		}
		return start, err
	})
	if err != nil {
		return err
	}
	h, err := parseHeader(start, size)
	if err != nil {
		return err
	}
	return use(f, h)
}

func read[T any](c *mpi.Comm, f *mpi.File, h header, s selection, local []T, opts []mpi.Option) error {
	place, err := s.inFile(mpi.TypeOf[T](), h.fortran)
	if err := coreOf(c).AllOrNone("npy.Load", err); err != nil {
		return err
	}
	// Only mpi knows which elements the options select. Swapping all of them before
	// and after the read leaves the others as they were, and needs no second buffer.
	data := raw.Bytes(local)
	h.dtype.swap(data)
	_, err = mpi.ReadAtAll(f, int64(h.length), local, append(slices.Clip(opts), place)...)
	h.dtype.swap(data)
	if h.dtype.kind == 'b' {
		for i, b := range data {
			if b > 1 { // true to NumPy, and no valid bool in Go
				data[i] = 1
			}
		}
	}
	return err
}

// readHalves reads a file of float16 into local, whose elements are float32.
func readHalves[T any](c *mpi.Comm, f *mpi.File, h header, s selection, local []T, opts []mpi.Option) error {
	halves := make([]uint16, s.elements)
	if err := read(c, f, h, s, halves, nil); err != nil {
		return err
	}
	wide := make([]float32, len(halves))
	for i, half := range halves {
		wide[i] = widen(half)
	}
	packed, err := mpi.Pack(nil, wide)
	if err == nil {
		_, err = mpi.Unpack(packed, local, opts...)
	}
	return coreOf(c).AllOrNone("npy.Load", err)
}
