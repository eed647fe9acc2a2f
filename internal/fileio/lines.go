package fileio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/mpjgo/mpj/internal/core"
	"github.com/mpjgo/mpj/xdev"
)

// maxLine is the most bytes that a line may have, with its line end.
const maxLine = 1 << 30

// Lines yields the lines that start in this rank's share of the file's bytes.
func (f *File) Lines() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		err := f.usable()
		if err == nil {
			err = f.withPath(f.lines(func(line []byte) bool { return yield(line, nil) }))
		}
		if err != nil {
			yield(nil, f.fail("Lines", err))
		}
	}
}

// textBounds returns where the text starts, after any byte order mark, and where it ends.
func (f *File) textBounds() (start, end int64, err error) {
	if err := f.allows(reading); err != nil {
		return 0, 0, err
	}
	if end, err = f.localSize(); err != nil {
		return 0, 0, err
	}
	head := make([]byte, min(end, 3))
	switch err := f.move(reading, head, 0); {
	case err != nil:
		return 0, 0, err
	case bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")):
		return 0, 0, fmt.Errorf("%w: the text is UTF-16; save it as UTF-8", core.ErrArg)
	case string(head) == "\ufeff":
		start = 3
	}
	return start, end, nil
}

func (f *File) lines(yield func([]byte) bool) error {
	start, end, err := f.textBounds()
	if err != nil {
		return err
	}
	bound := func(rank int) int64 {
		r, ranks := int64(rank), int64(f.comm.Size())
		return start + (end-start)/ranks*r + min(r, (end-start)%ranks)
	}
	lo, hi := bound(f.comm.Rank()), bound(f.comm.Rank()+1)
	at := max(start, lo-1)
	r := bufio.NewReaderSize(io.NewSectionReader(f.data, at, end-at), int(min(64<<10, max(hi-lo, 4<<10))))
	if lo > start {
		// The line that has the byte before this share belongs to a lower rank.
		_, n, err := readLine(r, hi-at)
		if at += n; err != nil {
			return err
		}
	}
	var long []byte
	for at < hi {
		line, n, err := readLine(r, maxLine)
		switch {
		case err != nil:
			return err
		case n > maxLine:
			return fmt.Errorf("%w: the line at byte %d is longer than 1 GiB; is this a text file with LF or CRLF line ends?", xdev.ErrLimit, at)
		case n > int64(len(line)):
			long = resized(long, int(n))
			if err := f.move(reading, long, at); err != nil {
				return err
			}
			line = long
		}
		if at += n; at < end && !bytes.HasSuffix(line, []byte("\n")) {
			return errShrunk
		}
		if !yield(slices.Clip(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")))) {
			break
		}
	}
	return nil
}

// readLine passes over a line, or over more than limit bytes of it. It returns
// how many bytes it passed, and the last of them that r's buffer holds.
func readLine(r *bufio.Reader, limit int64) (tail []byte, n int64, err error) {
	for {
		tail, err = r.ReadSlice('\n')
		n += int64(len(tail))
		if full := errors.Is(err, bufio.ErrBufferFull); err == nil || errors.Is(err, io.EOF) || full && n > limit {
			return tail, n, nil
		} else if !full {
			return nil, n, err
		}
	}
}
