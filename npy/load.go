package npy

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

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

// DType returns the type of the array in a file, as NumPy's dtype.str has it: "<f8", ">i4" or
// "|b1". For a structured array it returns the list of fields, as in "[('x', '<f8'), ('id', '<i8')]".
func DType(c *mpi.Comm, name string) (descr string, err error) {
	err = withHeader(c, name, func(_ *mpi.File, h header) error {
		descr = strings.Trim(h.dtype.descr(), "'")
		return nil
	})
	return descr, finish(c, "DType", name, err)
}

// Load reads this rank's box of the array in a file into local, in row-major order.
// The boxes may overlap, and need not cover the array. [mpi.As] selects the box in
// a slice that has ghost cells. Those keep their values.
//
// The file may have either byte order, and C or Fortran order. T must hold every value of
// its type: float64 takes float32, int32 and bool, but not int64. A struct must have a record's
// fields, in any order. Their names may differ in case and underscores.
func Load[T any](c *mpi.Comm, name string, local []T, b Block, opts ...mpi.Option) error {
	return finish(c, "Load", name, load(c, name, local, b, opts))
}

func load[T any](c *mpi.Comm, name string, local []T, b Block, opts []mpi.Option) error {
	s, err := selectBox(c, "npy.Load", name, local, b, opts)
	if err != nil {
		return err
	}
	return withHeader(c, name, func(f *mpi.File, h header) error {
		conv, err := match(field{dtype: h.dtype}, field{dtype: s.dtype}, "")
		if err != nil {
			return err
		}
		if !slices.Equal(h.shape, b.Shape) {
			return fmt.Errorf("%w: the file holds %.500v of shape %s, and the block has the shape %s", mpi.ErrCount, h.dtype, tuple(h.shape), tuple(b.Shape))
		}
		if conv.changesNothing() {
			return read(c, f, h, s, mpi.TypeOf[T](), local, opts)
		}
		return readConverted(c, f, h, s, conv, local, opts)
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

// read reads the box as the file has it. elem is one of the file's elements.
func read[T any](c *mpi.Comm, f *mpi.File, h header, s selection, elem mpi.Datatype, local []T, opts []mpi.Option) error {
	place, err := s.inFile(elem, h.fortran)
	if err := coreOf(c).AllOrNone("npy.Load", err); err != nil {
		return err
	}
	_, err = mpi.ReadAtAll(f, int64(h.length), local, append(slices.Clip(opts), place)...)
	return err
}

// readConverted reads the file's bytes into the end of local, and converts them there. It takes
// more memory only if the options select a part of local, or the file's elements are the larger.
func readConverted[T any](c *mpi.Comm, f *mpi.File, h header, s selection, conv conversion, local []T, opts []mpi.Option) error {
	box := local
	if len(opts) > 0 {
		box = make([]T, s.elements)
	}
	dst := raw.Bytes(box)
	var src []byte
	if size := s.elements * h.dtype.size; size <= len(dst) {
		src = dst[len(dst)-size:]
	} else {
		src = make([]byte, size)
	}
	elem, _ := mpi.TypeContiguous(h.dtype.size, mpi.TypeOf[byte]()) // the size is at most maxRecord
	err := read(c, f, h, s, elem, src, nil)
	if err != nil {
		clear(src) // they are no valid values
		return err
	}
	if conv.run(dst, src); len(opts) > 0 {
		_, err = mpi.Unpack(raw.Slice[mpi.Packed](dst), local, opts...)
	}
	return coreOf(c).AllOrNone("npy.Load", err)
}
