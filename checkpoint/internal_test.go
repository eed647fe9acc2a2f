package checkpoint

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func storedManifest(t testing.TB, layout string) []byte {
	text, err := os.ReadFile("testdata/" + layout + "/checkpoint-00000007/" + manifestName)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestAnyChangeToAManifestIsDamage(t *testing.T) {
	text := storedManifest(t, "v2")
	for i := range text {
		if _, err := parseManifest(text[:i]); !errors.Is(err, errDamaged) {
			t.Errorf("cut to %d bytes: got %v", i, err)
		}
		for bit := range 8 {
			changed := slices.Clone(text)
			changed[i] ^= 1 << bit
			if _, err := parseManifest(changed); !errors.Is(err, errDamaged) {
				t.Errorf("bit %d of byte %d: got %v", bit, i, err)
			}
		}
	}
}

func TestAReadErrorIsNoDamage(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		for _, cause := range []error{syscall.EIO, syscall.EBADMSG, syscall.EACCES, syscall.ESTALE} {
			s := search{c: c}
			whole, err := s.classify("old", &os.PathError{Op: "read", Path: "a", Err: cause})
			if whole || len(s.damaged) > 0 || !errors.Is(errors.Join(err, s.damage), cause) {
				t.Errorf("%v: whole is %t, the error is %v, and Save would delete %q", cause, whole, err, s.damaged)
			}
		}
		return nil
	})
}

// FuzzManifest checks that a manifest that is accepted has a checksum for each block, and means the same once written again.
func FuzzManifest(f *testing.F) {
	whole := storedManifest(f, "v2")
	f.Add(storedManifest(f, "v1"))
	f.Add(whole[:ownSum.FindIndex(whole)[0]])
	f.Add([]byte(`{"version": 2, "files": {"%ff:*": {"size": 1, "crc32c": "0000000A"}}`))
	f.Add([]byte(`{"version": 2, "files": {"a": {"size": 9223372036854775807, "crc32c": "00000000"}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := parseManifest(text)
		if err != nil {
			m, err = parseManifest(withOwnSum(text))
		}
		if err != nil || m.version == 1 {
			return
		}
		byPath := map[string]file{}
		for _, f := range m.files {
			if byPath[f.path] = f; int64(len(f.sums)) != sumSize*blocksIn(f.size) {
				t.Fatalf("%+v has the wrong number of checksums", f)
			}
		}
		again, err := parseManifest(m.encode())
		if err != nil || again.ranks != m.ranks || len(again.files) != len(byPath) ||
			slices.ContainsFunc(again.files, func(f file) bool { return !sameFile(f, byPath[f.path]) }) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func TestRanksShareTheReading(t *testing.T) {
	const b = blockSize
	got := deal([]file{{path: "empty"}, {path: "large", size: 6*b - 1}}, 3)
	if want := [][]blockRange{{{"large", 0, 2 * b}}, {{"large", 2 * b, 4 * b}}, {{"large", 4 * b, 6*b - 1}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("one file is dealt as %v", got)
	}
	for rank, share := range deal(slices.Repeat([]file{{size: 1}}, 100), 10) {
		if len(share) < 9 || len(share) > 11 {
			t.Errorf("rank %d has %d of 100 small files", rank, len(share))
		}
	}
}
