package fileio_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
)

// linesOf has np ranks read a file. It returns their lines in rank order, and each one's error.
func linesOf(t *testing.T, np int, path string) (all []string, errs []error) {
	t.Helper()
	byRank, errs := make([][]string, np), make([]error, np)
	onRanks(t, np, func(c *core.Comm) error {
		f, err := fileio.Open(c, path, os.O_RDONLY)
		if err != nil {
			return err
		}
		for line, err := range f.Lines() {
			if errs[c.Rank()] = err; err == nil {
				byRank[c.Rank()] = append(byRank[c.Rank()], string(line))
			}
		}
		return f.Close()
	})
	return slices.Concat(byRank...), errs
}

func wantLines(t *testing.T, np int, text string, want ...string) {
	t.Helper()
	got, errs := linesOf(t, np, fileWith(t, text))
	if err := errors.Join(errs...); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d ranks read %.40q as %.40q, %v; want %.40q", np, text, got, err, want)
	}
}

func TestLines(t *testing.T) {
	long := strings.Repeat("x", 200000)
	wantLines(t, 5, "\ufeffa\r\n\r\nb\rc\nd", "a", "", "b\rc", "d")
	wantLines(t, 5, "a,\"x\ry\"\nb\r\r\nc\n", "a,\"x\ry\"", "b\r", "c")
	wantLines(t, 5, "a\r"+long+"\nb", "a\r"+long, "b")
	wantLines(t, 5, long+"\ra\r", long, "a")
	six := strings.Repeat(long, 6)
	wantLines(t, 5, "a\r"+six+"\nb\rc", "a", six+"\nb", "c")
	wantLines(t, 5, "one\rtwo\r\rthree\r", "one", "two", "", "three")
	wantLines(t, 5, "a\n"+long+"\r\nb\n"+long, "a", long, "b", long)
	wantLines(t, 5, "BZh9 is text\ncaf\xe9", "BZh9 is text", "caf\xe9")
}

// A rank reads 64 KiB at a time.
func TestALineEndBetweenTwoReads(t *testing.T) {
	for n := 64<<10 - 3; n < 64<<10+2; n++ {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			first := strings.Repeat("x", n)
			wantLines(t, 1, first+end+end+"y"+end, first, "", "y")
		}
	}
}

func TestLinesRefusesWhatIsNotText(t *testing.T) {
	// The compressed files hold "a\n".
	for text, want := range map[string]string{
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03K\xe4\x02\x00\x07\xa1\xea\xdd\x02\x00\x00\x00":         "gzip",
		"BZh91AY&SYc>\xd6\xe2\x00\x00\x00\xc1\x00\x00\x10 \x00 \x00!\x00\x82\xb1w$S\x85\x09\x063\xedn ": "bzip2",
		"\xff\xfea\x00\n\x00": "UTF-16",
		"\xfe\xff\x00a\x00\n": "UTF-16",
		"a\x00\n\x00":         "UTF-16",
		"\x00a\x00\n":         "UTF-16",
		strings.Repeat("\x2d\x4e", 1000) + "\n\x00": "UTF-16",
	} {
		path := fileWith(t, text)
		lines, errs := linesOf(t, 3, path)
		for _, err := range errs {
			wantError(t, err, core.ErrArg, path+": invalid argument: the file is not UTF-8 text")
			wantError(t, err, core.ErrArg, want)
		}
		if len(lines) > 0 {
			t.Errorf("%q gave the lines %q", text, lines)
		}
	}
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
		if strings.ContainsFunc(text, isBinary) {
			if _, errs := linesOf(t, 1, fileWith(t, text)); errors.Is(errs[0], core.ErrArg) {
				return
			}
		}
		wantLines(t, 1+int(np%12), text, want...)
	})
}

// isBinary reports whether a signature of a file that is not text could have r, and no seed does.
func isBinary(r rune) bool { return strings.ContainsRune("\x00\x03\x17&\ufffd", r) }

func TestALineAboveTheLimit(t *testing.T) {
	testenv.Long(t)
	path := fileWith(t, strings.Repeat("x", 8<<10))
	if err := os.Truncate(path, 1<<30+1); err != nil {
		t.Fatal(err)
	}
	_, errs := linesOf(t, 1, path)
	wantError(t, errs[0], mpi.ErrLimit, "longer than 1 GiB")
}
