package mpi

import (
	"iter"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
)

// A File is a file that the ranks of a communicator have opened together. Offsets
// are in bytes, and elements are stored as they lie in memory.
//
// A collective call on it fails at every rank or at none, and the error names the
// rank that failed, the path and the cause. The file stays usable. A rank makes one
// collective call on a file at a time; its other calls are safe from any goroutine.
// No context ends their waits.
type File fileio.File

func (f *File) engine() *fileio.File { return (*fileio.File)(f) }

// FileOpen opens a file at every rank of c. It is collective, and all ranks give
// the same name and flag, which is as for os.OpenFile. A new file has mode 0666
// less the umask. os.O_APPEND has no effect: [WriteOrdered] appends.
//
// If the hosts do not see the same file, it fails with [ErrMismatch], and creates
// and truncates nothing.
func FileOpen(c *Comm, name string, flag int) (*File, error) {
	defer c.core().Begin(core.Span{Name: "FileOpen", Target: ProcNull})()
	f, err := fileio.Open(c.core(), name, flag)
	return (*File)(f), err
}

// Size returns the file's size in bytes, with all that any rank wrote before the call. It is collective.
func (f *File) Size() (int64, error) {
	defer f.engine().Begin(core.Span{Name: "File.Size"})()
	return f.engine().Size()
}

// Truncate cuts the file to size bytes, or extends it with zeros. It is collective.
func (f *File) Truncate(size int64) error {
	defer f.engine().Begin(core.Span{Name: "File.Truncate"})()
	return f.engine().Truncate(size)
}

// Sync puts all that any rank wrote before the call on stable storage. It is collective.
func (f *File) Sync() error {
	defer f.engine().Begin(core.Span{Name: "File.Sync"})()
	return f.engine().Sync()
}

// Close closes the file, without a Sync. It is collective. Later calls fail with fs.ErrClosed.
// If one rank closes early, the others' collective calls on the file fail with [ErrMismatch].
func (f *File) Close() error {
	defer f.engine().Begin(core.Span{Name: "File.Close"})()
	return f.engine().Close()
}

// Lines yields this rank's lines of a text file, without their LF or CRLF, and
// without a UTF-8 byte order mark. Each rank gets the lines that start in its equal
// share of the bytes, so every line goes to exactly one, and in rank order.
//
// Lines end at CR instead only if the file has no LF before its first CR, nor within 1 MiB after it.
// A file that is compressed, is UTF-16, or has a NUL in its first 8 KiB is [ErrArg] at every rank.
//
// A line is valid until the next is yielded. One above 1 GiB is [ErrLimit], and an
// error ends the sequence. Lines waits for no other rank, and the file must not
// change while any is reading it.
func (f *File) Lines() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		// It is a region and no call, since the time of the loop's body is in it.
		defer f.engine().Begin(core.Span{Name: "File.Lines", Region: true})()
		f.engine().Lines()(yield)
	}
}

// Records yields this rank's records of a CSV file, as a csv.Reader with that Comma reads them. Every
// record goes to exactly one rank, in rank order, and the first goes to rank 0. The caller may keep them.
// Line ends, a byte order mark and files that are not text are as for [File.Lines].
//
// The call is collective, and checks the whole file. The loop waits for no other rank, so any may leave it early.
// The file's first bad record ends every rank's sequence with a *csv.ParseError, which has its line in the
// file, and no rank gets a later record. A record is also bad if it has another number of fields than the
// first. One above 1 GiB is [ErrLimit]. The file must not change while any rank is reading it.
func (f *File) Records(separator rune) iter.Seq2[[]string, error] {
	defer f.engine().Begin(core.Span{Name: "File.Records"})()
	records := f.engine().Records(separator)
	// This frame shows ErrorsAreFatal that an error goes to the program.
	return func(yield func([]string, error) bool) { records(yield) }
}
