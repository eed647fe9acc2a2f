package mpi_test

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// withCSV runs body on np ranks that have opened a file with a text.
func withCSV(t testing.TB, np int, text string, body func(*mpi.Comm, *mpi.File) error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	mpitest.RunConfig(t, mpi.Config{NP: np, Device: "smpdev"}, func(world *mpi.Comm) error {
		f, err := mpi.FileOpen(world, path, os.O_RDONLY)
		if err != nil {
			return err
		}
		return cmp.Or(body(world, f), f.Close())
	})
}

func collectRecords(f *mpi.File, separator rune) (records [][]string, _ error) {
	for record, err := range f.Records(separator) {
		if err != nil {
			return records, err
		}
		records = append(records, record)
	}
	return records, nil
}

func serialRecords(text string, separator rune) (records [][]string, _ *csv.ParseError) {
	if text = strings.TrimPrefix(text, "\ufeff"); !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	r := csv.NewReader(strings.NewReader(text))
	for r.Comma = separator; ; {
		record, err := r.Read()
		if err != nil {
			bad, _ := errors.AsType[*csv.ParseError](err)
			return records, bad
		}
		records = append(records, record)
	}
}

func wantSerialRecords(t *testing.T, np int, text string, separator rune) {
	t.Helper()
	want, wantErr := serialRecords(text, separator)
	got := make([][][]string, np)
	withCSV(t, np, text, func(world *mpi.Comm, f *mpi.File) (err error) {
		got[world.Rank()], err = collectRecords(f, separator)
		if bad, _ := errors.AsType[*csv.ParseError](err); err == nil && wantErr == nil || bad != nil && wantErr != nil && *bad == *wantErr {
			return nil
		}
		return fmt.Errorf("%.200q on %d ranks: got error %q, want %q", text, np, fmt.Sprint(err), fmt.Sprint(wantErr))
	})
	if !slices.EqualFunc(slices.Concat(got...), want, slices.Equal) || len(want) > 0 && len(got[0]) == 0 {
		t.Fatalf("%.200q on %d ranks: got %.40q, want %.40q, with the first at rank 0", text, np, got, want)
	}
}

func TestRecordsEqualTheSerialReaders(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(s ...string) string { return s[random.IntN(len(s))] }
	for i := range 600 {
		separator, end, fields := pick(",", ";", "\t", "→"), pick("\n", "\r\n", "\r"), 1+random.IntN(3)
		long := "y"
		if i%50 == 0 {
			long = strings.Repeat("y", 70_000)
		}
		text := pick("", "\ufeff") + pick("", end+end+end)
		for range random.IntN(12) {
			record := make([]string, fields)
			for j := range record {
				record[j] = pick("", "é", long, `""`, `"`+pick(separator, end, `""`, long)+pick("", end+"a"+separator+"b"+end, `""`+end)+`"`)
			}
			text += strings.Join(record, separator) + pick(end, end, end+end)
		}
		text = strings.TrimSuffix(text, pick("", end))
		for range random.IntN(3) {
			at := random.IntN(len(text) + 1)
			text = text[:at] + pick(`"`, separator, end, "\r", "x") + text[at:]
		}
		wantSerialRecords(t, 1+random.IntN(9), text, []rune(separator)[0])
	}
}

func FuzzRecords(f *testing.F) {
	for _, text := range []string{"", "a,b\r\n\r\n\"c\n,\"\"\",d", "a\nb\"\nc\n\"d\"\n", "a,b\nc\n", "\n\n\"a\n", "a\rb\r"} {
		f.Add(text, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, np uint8) {
		if strings.ContainsAny(text, "\x00\x03\x17&\ufffd") || len(text) > 1<<20 {
			t.Skip("it may be refused as not text, or have CR for its line end in spite of an LF")
		}
		wantSerialRecords(t, 1+int(np%8), text, ',')
	})
}

func TestRecordsAreSharedAndARankMayLeaveEarly(t *testing.T) {
	withCSV(t, 4, strings.Repeat("a,\"b\nc\"\n", 400), func(world *mpi.Comm, f *mpi.File) error {
		n := 0
		for _, err := range f.Records(',') {
			if n++; err != nil || world.Rank() == 1 {
				return cmp.Or(err, world.Barrier())
			}
		}
		if n < 99 || n > 101 {
			return fmt.Errorf("got %d of 400 records", n)
		}
		return world.Barrier()
	})
}

type failingStorage struct{ io.WriterAt }

func (failingStorage) ReadAt([]byte, int64) (int, error) { return 0, os.ErrPermission }

func TestRecordsFailAtEveryRank(t *testing.T) {
	for _, c := range []struct {
		text, separators, says string
		want                   error
	}{
		{"\xff\xfea\x00\n\x00", ",,,", "UTF-16", mpi.ErrArg},
		{"a\n", ",\",", "cannot separate", mpi.ErrArg},
		{"a\n", ",,;", "the separator is", mpi.ErrMismatch},
		{"a,b\n\n\"c\n\",d\ne\nf,g\n", ",,,", "line 5: wrong number of fields: it has 1, and the first record has 2", csv.ErrFieldCount},
	} {
		withCSV(t, 3, c.text, func(world *mpi.Comm, f *mpi.File) error {
			_, err := collectRecords(f, rune(c.separators[world.Rank()]))
			if !strings.Contains(fmt.Sprint(err), c.says) {
				t.Errorf("got %v, want %q in it", err, c.says)
			}
			return wantError(c.says, err, c.want)
		})
	}
	withCSV(t, 3, "a\nb\nc\n", func(world *mpi.Comm, f *mpi.File) error {
		if world.Rank() == 1 {
			(*fileio.File)(f).Intercept(func(s fileio.Storage) fileio.Storage { return failingStorage{s} })
		}
		_, err := collectRecords(f, ',')
		return wantError("a read fails at one rank", err, os.ErrPermission)
	})
}

func BenchmarkRecords(b *testing.B) {
	for _, n := range []int{100, 2_000_000} {
		for kind, record := range inOrder(map[string]string{"plain": "1234567,Lisbon,2024-01-02,17.25\n", "quoted": "1234567,\"Lisbon, \"\"PT\"\"\",\"a\nb\",17.25\n"}) {
			text := strings.Repeat(record, n)
			b.Run(fmt.Sprintf("%s/%d/serial", kind, n), func(b *testing.B) {
				for b.Loop() {
					r := csv.NewReader(strings.NewReader(text))
					for err := error(nil); err == nil; {
						_, err = r.Read()
					}
				}
			})
			b.Run(fmt.Sprintf("%s/%d/ranks=2", kind, n), func(b *testing.B) {
				withCSV(b, 2, text, func(world *mpi.Comm, f *mpi.File) error {
					if world.Rank() == 0 {
						b.ResetTimer()
					}
					for range b.N {
						for _, err := range f.Records(',') {
							if err != nil {
								return err
							}
						}
					}
					return nil
				})
			})
		}
	}
}
