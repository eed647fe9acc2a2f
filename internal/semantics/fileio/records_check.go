package fileio

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// A checker tells whether encoding/csv would accept records, without building their fields.
type checker struct {
	position  // of the next line
	text      *bufio.Reader
	end       int64
	separator []byte
	long      []byte // for a line that does not fit text's buffer
}

func (s *csvShare) checker(first position) *checker {
	return &checker{position: first, text: s.text(first.at, s.end), end: s.end, separator: []byte(string(s.separator))}
}

// record passes one record and returns the number of its fields, or 0 for a blank line.
// It is not good if its quotes are wrong, it is above maxLine, or it cannot be read.
func (k *checker) record() (fields int64, good bool, err error) {
	limit := k.at + maxLine
	line, err := k.nextLine(limit)
	if err != nil || len(line) == 0 {
		return 0, err == nil, err
	}
	for fields = 1; k.at <= limit; {
		// line starts at a field.
		open := bytes.IndexByte(line, '"')
		if open < 0 {
			return fields + int64(bytes.Count(line, k.separator)), true, nil
		}
		if open > 0 && !bytes.HasSuffix(line[:open], k.separator) {
			break
		}
		fields += int64(bytes.Count(line[:open], k.separator))
		if line, good, err = k.afterQuoted(line[open+1:], limit); !good {
			break
		}
		if len(line) > 0 && !bytes.HasPrefix(line, k.separator) {
			break
		}
	}
	return 0, false, err
}

// afterQuoted returns what follows the closing quote of a field, which may be on a later line.
func (k *checker) afterQuoted(line []byte, limit int64) (rest []byte, closed bool, err error) {
	for {
		switch i := bytes.IndexByte(line, '"'); {
		case i >= 0 && i+1 < len(line) && line[i+1] == '"':
			line = line[i+2:]
		case i >= 0:
			return line[i+1:], true, nil
		case k.at >= min(k.end, limit):
			return nil, false, nil
		default:
			if line, err = k.nextLine(limit); err != nil {
				return nil, false, err
			}
		}
	}
}

// nextLine returns a line without its end. It is cut short once it has passed limit.
func (k *checker) nextLine(limit int64) ([]byte, error) {
	line, err := k.text.ReadSlice('\n')
	if err != nil {
		k.long = append(k.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) && k.at+int64(len(k.long)) <= limit {
			line, err = k.text.ReadSlice('\n')
			k.long = append(k.long, line...)
		}
		if line = k.long; errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
			err = nil
		}
	}
	k.at, k.line = k.at+int64(len(line)), k.line+1
	return trimLast(trimLast(line, '\n'), '\r'), err
}

func trimLast(line []byte, b byte) []byte {
	if n := len(line); n > 0 && line[n-1] == b {
		return line[:n-1]
	}
	return line
}
