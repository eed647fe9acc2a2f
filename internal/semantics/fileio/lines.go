package fileio

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/mpjgo/mpj/xdev"
)

// maxLine is the most bytes that a line may have.
const maxLine = 1 << 30

// crReach is how far after a file's first CR an LF shows that the CR is only part of a line.
const crReach = 1 << 20

// Lines yields the lines that start in this rank's share of the file's bytes.
func (f *File) Lines() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		err := f.usable()
		if err == nil {
			err = f.withPath(f.coherently(reading, func() error {
				return f.lines(func(line []byte) bool { return yield(line, nil) })
			}))
		}
		if err != nil {
			yield(nil, f.fail("Lines", err))
		}
	}
}

func (f *File) lines(yield func([]byte) bool) error {
	start, end, err := f.textBounds()
	if err != nil {
		return err
	}
	ending, err := f.lineEnd(end)
	if err != nil {
		return err
	}
	lo, hi := shareOf(start, end, f.comm.Rank(), f.comm.Size())
	s := scanner{f: f, end: end, ending: ending, room: make([]byte, min(64<<10, max(hi-lo, 4<<10)))}
	at := lo
	if lo > start {
		// The line that has the byte before this share belongs to a lower rank.
		if _, at, err = s.endOfLine(lo-1, hi); err != nil {
			return err
		}
	}
	for at < hi {
		stop, next, err := s.endOfLine(at, at+maxLine+1)
		if err != nil {
			return err
		}
		if stop-at > maxLine {
			return fmt.Errorf("%w: the line at byte %d is longer than 1 GiB; is this a text file?", xdev.ErrLimit, at)
		}
		line, err := s.text(at, stop)
		if err != nil || !yield(slices.Clip(bytes.TrimSuffix(line, []byte("\r")))) {
			return err
		}
		at = next
	}
	return nil
}

// lineEnd returns CR for a file whose line ends are CRs, and else LF. It reads on from the
// start until it has seen either, and the crReach bytes after a CR, so all ranks agree.
func (f *File) lineEnd(size int64) (byte, error) {
	s := scanner{f: f, end: size, room: make([]byte, min(size, headSize))}
	ending := byte('\n')
	for at, limit := int64(0), min(size, maxLine+headSize); at < limit; at += int64(len(s.data)) {
		if err := s.load(at); err != nil {
			return 0, err
		}
		if s.find('\n', at) < min(limit, at+int64(len(s.data))) {
			return '\n', nil
		}
		if cr := bytes.IndexByte(s.data, '\r'); cr >= 0 && ending == '\n' {
			ending, limit = '\r', min(size, at+int64(cr)+1+crReach)
		}
	}
	return ending, nil
}

// A scanner finds line ends, from the start of a file towards its end.
type scanner struct {
	f      *File
	end    int64 // the file's size
	ending byte  // LF or CR
	room   []byte
	long   []byte // for a line that is not wholly in data

	data  []byte // the part of room that holds the file from start on
	start int64
}

// load makes data hold the byte at an offset.
func (s *scanner) load(at int64) error {
	if at < s.start+int64(len(s.data)) {
		return nil
	}
	s.data, s.start = s.room[:min(int64(len(s.room)), s.end-at)], at
	return s.f.move(reading, s.data, at)
}

// find returns the offset of the first b in data from an offset on, or that of data's end.
func (s *scanner) find(b byte, from int64) int64 {
	if i := bytes.IndexByte(s.data[from-s.start:], b); i >= 0 {
		return from + int64(i)
	}
	return s.start + int64(len(s.data))
}

// endOfLine returns where the first line end from an offset on starts, and where it ends.
// If there is none before limit or the file's end, it may return an offset from there on for both.
func (s *scanner) endOfLine(at, limit int64) (stop, next int64, err error) {
	for at < min(limit, s.end) {
		if err := s.load(at); err != nil {
			return 0, 0, err
		}
		if at = s.find(s.ending, at); at < s.start+int64(len(s.data)) {
			return at, at + 1, nil
		}
	}
	return at, at, nil
}

// text returns bytes that endOfLine has just passed. They are valid until the next call.
func (s *scanner) text(lo, hi int64) ([]byte, error) {
	if lo >= s.start {
		return s.data[lo-s.start : hi-s.start], nil
	}
	s.long = resized(s.long, int(hi-lo))
	return s.long, s.f.move(reading, s.long, lo)
}
