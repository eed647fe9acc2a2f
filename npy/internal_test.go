package npy

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// FuzzHeader checks that a header that is accepted fits its file, and means the same once written again.
func FuzzHeader(f *testing.F) {
	f.Add(encodeHeader(dtype{kind: 'f', size: 8}, []int{3, 4}), int64(1000))
	f.Add(encodeHeader(dtype{kind: 'b', size: 1}, nil), int64(200))
	f.Add([]byte(magic+"\x02\x00\x38\x00\x00\x00"+`{"shape":(2L,0L),"fortran_order":True,"descr":">c16"}   `), int64(200))
	f.Fuzz(func(t *testing.T, start []byte, size int64) {
		size = max(size, int64(len(start)))
		h, err := parseHeader(start, size)
		if err != nil {
			return
		}
		if n, err := byteSize(h.shape, h.dtype.size); err != nil || h.length > len(start) || int64(h.length+n) > size {
			t.Fatalf("%+v does not fit in %d bytes", h, size)
		}
		again, err := parseHeader(encodeHeader(h.dtype, h.shape), 1<<62)
		if err != nil || !again.dtype.is(h.dtype) || !slices.Equal(again.shape, h.shape) || again.length%64 != 0 {
			t.Fatalf("%+v came back as %+v, %v", h, again, err)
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
