package fileio

import (
	"bytes"
	"fmt"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// headSize is how much of a file's start tells whether it is text. Every rank reads it, so all come to one verdict.
const headSize = 8 << 10

// textBounds returns where the text starts, after any byte order mark, and where it ends.
func (f *File) textBounds() (start, end int64, err error) {
	if err := f.allows(reading); err != nil {
		return 0, 0, err
	}
	if end, err = f.localSize(); err != nil {
		return 0, 0, err
	}
	head := make([]byte, min(end, headSize))
	if err := f.move(reading, head, 0); err != nil {
		return 0, 0, err
	}
	if why := notText(head); why != "" {
		return 0, 0, fmt.Errorf("%w: the file is not UTF-8 text: %s", core.ErrArg, why)
	}
	if mark := []byte("\ufeff"); bytes.HasPrefix(head, mark) {
		start = int64(len(mark))
	}
	return start, end, nil
}

// signatures are how files begin that are often taken for text.
var signatures = []struct{ prefix, why string }{
	{"\x1f\x8b", "it is compressed with gzip; unpack it first"},
	{"\xfd7zXZ", "it is compressed with xz; unpack it first"},
	{"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
	{"PK\x03\x04", "it is a zip archive or a spreadsheet; unpack it, or export it as text"},
	{"\xff\xfe", "it is UTF-16 or UTF-32; save it as UTF-8"},
	{"\xfe\xff", "it is UTF-16; save it as UTF-8"},
}

// notText returns why a file that begins with head is no text, and the remedy; or else "".
func notText(head []byte) string {
	for _, s := range signatures {
		if bytes.HasPrefix(head, []byte(s.prefix)) {
			return s.why
		}
	}
	// A text could begin with bzip2's "BZh". After a digit comes the mark of a block, or of the end.
	if len(head) >= 9 && string(head[:3]) == "BZh" && (string(head[4:9]) == "1AY&S" || string(head[4:9]) == "\x17rE8P") {
		return "it is compressed with bzip2; unpack it first"
	}
	if at := bytes.IndexByte(head, 0); at >= 0 {
		return fmt.Sprintf("byte %d is NUL, as in UTF-16 or binary data; save it as UTF-8, or read it with ReadAt", at)
	}
	return ""
}

// shareOf returns a rank's equal share of the bytes from start to end.
func shareOf(start, end int64, rank, size int) (lo, hi int64) {
	bound := func(r int64) int64 {
		return start + (end-start)/int64(size)*r + min(r, (end-start)%int64(size))
	}
	return bound(int64(rank)), bound(int64(rank) + 1)
}
