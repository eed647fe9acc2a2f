package mpi_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// dealtLines makes text the file's contents, and returns all ranks' lines and this rank's error.
func dealtLines(c *mpi.Comm, f *mpi.File, text string) (all []string, failed error) {
	noError(f.Truncate(0))
	noError(mpi.WriteOrdered(f, []byte(text)[:len(text)*(1-min(1, c.Rank()))]))
	var mine []string
	for line, err := range f.Lines() {
		if failed = err; err == nil {
			mine = append(mine, string(line))
		}
	}
	return slices.Concat(valueOf(mpi.AllgatherValue(c, mine))...), failed
}

func TestLines(t *testing.T) {
	long := strings.Repeat("x", 200000)
	onFile(t, 5, func(c *mpi.Comm, f *mpi.File, _ string) {
		expectAll(valueOf(dealtLines(c, f, "\ufeffa\r\n\r\nb\rc\nd")), "a", "", "b\rc", "d")
		expectAll(valueOf(dealtLines(c, f, "a,\"x\ry\"\nb\r\r\nc\n")), "a,\"x\ry\"", "b\r", "c")
		expectAll(valueOf(dealtLines(c, f, "a\r"+long+"\nb")), "a\r"+long, "b")
		expectAll(valueOf(dealtLines(c, f, long+"\ra\r")), long, "a")
		six := strings.Repeat(long, 6)
		expectAll(valueOf(dealtLines(c, f, "a\r"+six+"\nb\rc")), "a", six+"\nb", "c")
		expectAll(valueOf(dealtLines(c, f, "one\rtwo\r\rthree\r")), "one", "two", "", "three")
		expectAll(valueOf(dealtLines(c, f, "a\n"+long+"\r\nb\n"+long)), "a", long, "b", long)
		expectAll(valueOf(dealtLines(c, f, "BZh9 is text\ncaf\xe9")), "BZh9 is text", "caf\xe9")
	})
}

// A rank reads 64 KiB at a time.
func TestALineEndBetweenTwoReads(t *testing.T) {
	mpitest.Run(t, 1, checked(withFile(func(c *mpi.Comm, f *mpi.File, _ string) {
		for n := 64<<10 - 3; n < 64<<10+2; n++ {
			for _, end := range []string{"\n", "\r\n", "\r"} {
				first := strings.Repeat("x", n)
				expectAll(valueOf(dealtLines(c, f, first+end+end+"y"+end)), first, "", "y")
			}
		}
	})))
}

func TestLinesRefusesWhatIsNotText(t *testing.T) {
	onFile(t, 3, func(c *mpi.Comm, f *mpi.File, path string) {
		// The compressed files hold "a\n".
		for text, want := range inOrder(map[string]string{
			"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03K\xe4\x02\x00\x07\xa1\xea\xdd\x02\x00\x00\x00":         "gzip",
			"BZh91AY&SYc>\xd6\xe2\x00\x00\x00\xc1\x00\x00\x10 \x00 \x00!\x00\x82\xb1w$S\x85\x09\x063\xedn ": "bzip2",
			"\xff\xfea\x00\n\x00": "UTF-16",
			"\xfe\xff\x00a\x00\n": "UTF-16",
			"a\x00\n\x00":         "UTF-16",
			"\x00a\x00\n":         "UTF-16",
			strings.Repeat("\x2d\x4e", 1000) + "\n\x00": "UTF-16",
		}) {
			lines, err := dealtLines(c, f, text)
			expect(len(lines), 0)
			expectError(err, mpi.ErrArg)
			expectText(err, "not UTF-8 text", want, path)
		}
	})
}

func FuzzLines(f *testing.F) {
	for np := range uint8(9) {
		for _, text := range []string{"", "\n", "\ufeff", "a", "\n\n\n\n", "ab\r\ncd\r\n", "\ufeffone\ntwo\r\n\nthree", "\r\r\n\n\ra\r"} {
			f.Add(text, np)
		}
	}
	f.Fuzz(func(t *testing.T, text string, np uint8) {
		var want []string
		plain := strings.TrimPrefix(text, "\ufeff")
		if !strings.Contains(plain, "\n") {
			plain = strings.ReplaceAll(plain, "\r", "\n")
		}
		for line := range strings.Lines(plain) {
			want = append(want, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		}
		mpitest.Run(t, 1+int(np%12), checked(withFile(func(c *mpi.Comm, f *mpi.File, _ string) {
			if got, err := dealtLines(c, f, text); err != nil && strings.ContainsFunc(text, isBinary) {
				expectText(err, "not UTF-8 text")
			} else {
				expectAll(valueOf(got, err), want...)
			}
		})))
	})
}

// isBinary reports whether a signature of a file that is not text could have r, and no seed does.
func isBinary(r rune) bool { return strings.ContainsRune("\x00\x03\x17&\ufffd", r) }

func TestALineAboveTheLimit(t *testing.T) {
	testenv.Long(t)
	mpitest.Run(t, 1, checked(withFile(func(_ *mpi.Comm, f *mpi.File, path string) {
		noError(os.WriteFile(path, []byte(strings.Repeat("x", 8<<10)), 0o666))
		noError(f.Truncate(1<<30 + 1))
		var errs []error
		for _, err := range f.Lines() {
			errs = append(errs, err)
		}
		expectError(errs[0], mpi.ErrLimit)
	})))
}
