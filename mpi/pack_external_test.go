package mpi_test

import (
	"encoding/hex"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
)

type externalRecord struct {
	Small  int8
	Real   float64
	Shorts [3]uint16
	Word   int
	Flag   bool
	Z      complex64
}

func externalRecords() []externalRecord {
	return []externalRecord{{-1, 1.5, [3]uint16{1, 2, 0x304}, -2, false, 1 - 2i}, {-2, 1.5, [3]uint16{1, 2, 0x304}, -2, true, 1 - 2i}}
}

const external32 = "ff" + "3ff8000000000000" + "000100020304" + "fffffffffffffffe" + "00" + "3f800000c0000000" +
	"fe" + "3ff8000000000000" + "000100020304" + "fffffffffffffffe" + "01" + "3f800000c0000000" + "0000000100000003"

func TestExternal32(t *testing.T) {
	records, odd := externalRecords(), mpi.As(valueOf(mpi.TypeVector(2, 1, 2, mpi.TypeOf[int32]())), 1)
	data := valueOf(mpi.PackExternal(nil, records))
	expect(valueOf(mpi.PackExternalSize(records)), len(data))
	data = valueOf(mpi.PackExternal(data, []int32{1, 2, 3}, odd))
	expect(hex.EncodeToString(data), external32)

	got, numbers := make([]externalRecord, 2), []int32{7, 7, 7}
	rest := valueOf(mpi.UnpackExternal(data, got))
	expectError(errorOf(mpi.UnpackExternal(rest, numbers)), mpi.ErrCount)
	expect(len(valueOf(mpi.UnpackExternal(rest, numbers, odd))), 0)
	expectAll(got, records...)
	expectAll(numbers, 1, 7, 3)

	flags := []bool{false}
	valueOf(mpi.UnpackExternal([]byte{0x80}, flags))
	expect(hex.EncodeToString(valueOf(mpi.PackExternal(nil, flags))), "01")
	expectError(errorOf(mpi.PackExternal(nil, []string{""})), mpi.ErrType)
	expect(valueOf(mpi.PackExternalSize(numbers, mpi.As(valueOf(mpi.TypeContiguous(0, mpi.TypeOf[int32]())), 5))), 0)
}

func TestExternal32IsWhatOtherLibrariesPack(t *testing.T) {
	testenv.Long(t)
	host := netns.New(t, 1).Hosts[0]
	for _, library := range testenv.Libraries()[:2] {
		library.Need(t)
		program := filepath.Join(t.TempDir(), library.Name)
		var out []byte
		for _, cmd := range []*exec.Cmd{exec.Command(library.Compiler, "-o", program, "testdata/external32.c"), host.Command(program)} {
			var err error
			cmd.Env = append(cmd.Environ(), library.Env...)
			if out, err = cmd.Output(); err != nil {
				t.Fatalf("%v: %v", cmd, err)
			}
		}
		if string(out) != external32 {
			t.Errorf("%s packs %s, want %s", library.Name, out, external32)
		}
	}
}

func TestExternal32FollowsAStructDatatype(t *testing.T) {
	var r externalRecord
	fields := valueOf(mpi.TypeCreateStruct([]int{2, 1}, []int{int(unsafe.Offsetof(r.Shorts)), int(unsafe.Offsetof(r.Small))},
		[]mpi.Datatype{mpi.TypeOf[uint16](), mpi.TypeOf[int8]()}))
	both := mpi.As(valueOf(mpi.TypeContiguous(2, valueOf(mpi.TypeCreateResized(fields, 0, int(unsafe.Sizeof(r)))))), 1)
	data := valueOf(mpi.PackExternal(nil, externalRecords(), both))
	expect(hex.EncodeToString(data), "00010002ff00010002fe")
	got := make([]externalRecord, 2)
	valueOf(mpi.UnpackExternal(data, got, both))
	expectAll(got, externalRecord{Small: -1, Shorts: [3]uint16{1, 2}}, externalRecord{Small: -2, Shorts: [3]uint16{1, 2}})
}
