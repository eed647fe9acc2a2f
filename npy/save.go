package npy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

// Save writes the array as one file, to which each rank gives its box. Each element
// must be in exactly one box. [mpi.As] selects the box in a slice that has ghost cells.
// Of an array with no dimension, the lowest rank that has the element gives it.
//
// Save writes a temporary file, flushes it, and renames it. So if Save fails or the
// job is killed, an older file of that name stays whole, and the next Save of that name
// removes the temporary one. If name is a symbolic link, Save writes its target.
func Save[T any](c *mpi.Comm, name string, local []T, b Block, opts ...mpi.Option) error {
	return finish(c, "Save", name, save(c, name, local, b, opts))
}

func save[T any](c *mpi.Comm, name string, local []T, b Block, opts []mpi.Option) error {
	s, err := selectBox(c, "npy.Save", name, local, b, opts)
	if err != nil {
		return err
	}
	if len(b.Shape) > 0 {
		err = s.checkTiling(c)
	} else if err = s.keepOneScalar(c); s.elements == 0 {
		local, opts = nil, nil
	}
	if err != nil {
		return err
	}
	place, err := s.inFile(mpi.TypeOf[T](), false)
	header, headerErr := encodeHeader(s.dtype, b.Shape)
	if err := coreOf(c).AllOrNone("npy.Save", cmp.Or(err, headerErr)); err != nil {
		return err
	}
	start := int64(len(header))
	if c.Rank() != 0 {
		header = nil
	}
	return replace(c, name, func(f *mpi.File) error {
		if err := mpi.WriteAtAll(f, 0, header); err != nil {
			return err
		}
		return mpi.WriteAtAll(f, start, local, append(slices.Clip(opts), place)...)
	})
}

// keepOneScalar empties the selection at all ranks but the lowest that has an element.
func (s *selection) keepOneScalar(c *mpi.Comm) error {
	giver := c.Size()
	if s.elements == 1 {
		giver = c.Rank()
	}
	giver, err := mpi.AllreduceOne(c, giver, mpi.Min)
	if err == nil && giver == c.Size() {
		err = fmt.Errorf("%w: an array with no dimension has one element, and no rank gave it", mpi.ErrCount)
	}
	if giver != c.Rank() {
		s.elements = 0
	}
	return err
}
