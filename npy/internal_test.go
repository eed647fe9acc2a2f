package npy

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// FuzzHeader checks that a header that is accepted fits its file, and means the same once written again.
func FuzzHeader(f *testing.F) {
	for _, text := range []string{
		`{'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }`,
		`{"shape":(2L,0L),"fortran_order":True,"descr":">c16"}   `,
		`{'descr': '?', 'fortran_order': False, 'shape': ()}`,
		`{'descr': [(('t', u'a\'\xe9'), '<M8[ns]'), ('', '|V3'), ('b', [('c', 'float32', (2, 3))], (2,))], 'fortran_order': False, 'shape': (1,)}`,
	} {
		f.Add(append([]byte(magic+"\x02\x00"), append([]byte{byte(len(text)), 0, 0, 0}, text...)...), int64(1000))
	}
	f.Fuzz(func(t *testing.T, start []byte, size int64) {
		size = max(size, int64(len(start)))
		h, err := parseHeader(start, size)
		if err != nil {
			return
		}
		if n, err := byteSize(h.shape, h.dtype.size); err != nil || h.length > len(start) || int64(h.length+n) > size {
			t.Fatalf("%+v does not fit in %d bytes", h, size)
		}
		text, err := encodeHeader(h.dtype, h.shape)
		if errors.Is(err, mpi.ErrLimit) {
			return
		}
		again, err := parseHeader(text, 1<<62)
		if err != nil || again.dtype.descr() != h.dtype.descr() || again.dtype.size != h.dtype.size || !slices.Equal(again.shape, h.shape) || again.length%64 != 0 {
			t.Fatalf("%+v came back as %+v, %v", h, again, err)
		}
	})
}

// FuzzConversion checks that records of any type that is accepted convert in place as they do apart.
func FuzzConversion(f *testing.F) {
	type target struct {
		A complex128
		B [2]struct{ C [3]int64 }
		D bool
	}
	f.Add(`[('d', '?'), ('a', '>f2'), ('', 'V1'), ('b', [('c', 'S3')], (2,))]`, []byte("some bytes"))
	f.Add(`[('A', '>c8'), ('B', [('C', '>u4', (3,))], (2,)), ('D', 'b1')]`, []byte{0, 1, 255})
	f.Fuzz(func(t *testing.T, descr string, data []byte) {
		v, _, _ := parseLiteral(descr, 0)
		from, err := parseDescr(v)
		to, _ := dtypeOf(reflect.TypeFor[target]())
		if err != nil || from.size > to.size || len(data) == 0 {
			return
		}
		c, err := match(field{dtype: from}, field{dtype: to}, "")
		if err != nil {
			return
		}
		const n = 600 // several batches
		src := bytes.Repeat(data, 1+n*from.size/len(data))[:n*from.size]
		apart, inPlace := raw.Bytes(make([]target, n)), raw.Bytes(make([]target, n))
		end := inPlace[len(inPlace)-len(src):]
		copy(end, src)
		c.run(apart, src)
		if c.run(inPlace, end); !bytes.Equal(apart, inPlace) {
			t.Fatal("the results differ")
		}
	})
}

func TestReplaceIsUndoneByAFailedWrite(t *testing.T) {
	path, full := filepath.Join(t.TempDir(), "a.npy"), errors.New("the disk is full")
	if err := os.WriteFile(path, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		err := replace(c, path, func(f *mpi.File) error { return errors.Join(mpi.WriteOrdered(f, []byte("new")), full) })
		data, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(filepath.Dir(path)); !errors.Is(err, full) || string(data) != "old" || len(entries) != 1 {
			t.Errorf("got %v, and the file has %q among %v", err, data, entries)
		}
		return nil
	})
}
