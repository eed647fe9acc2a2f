package fileio

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// Up to a file's first bad record, a line end is also a record's end if the quotes before it are even in
// number. So each rank counts the quotes in its share of the bytes, and a prefix sum tells it where its records
// start. After a bad record that may be wrong, so the ranks check their records, and agree on the first
// bad one, before they yield any.

// A csvShare is one rank's part of a CSV file.
type csvShare struct {
	f         *File
	separator rune
	end       int64 // the file's size
	crEnds    bool  // lines end at CR
	fields    int64 // of the file's first record

	from, to int64 // the rank's good records
	bad      error // the file's first bad record
}

// Records is collective, and returns the records that start in this rank's share of the file's bytes.
func (f *File) Records(separator rune) iter.Seq2[[]string, error] {
	s := csvShare{f: f, separator: separator}
	failed := f.collective("Records", func() error {
		step := core.Step{Name: "Records", Terms: []core.Term{core.Same("the separator", fmt.Sprintf("%q", separator))}}
		if err := f.reach(step, checkSeparator(separator)); err != nil {
			return err
		}
		return f.coherently(reading, s.locate)
	})
	return func(yield func([]string, error) bool) {
		if failed != nil {
			yield(nil, failed)
		} else if err := s.each(yield); err != nil {
			yield(nil, f.fail("Records", f.withPath(err)))
		}
	}
}

func checkSeparator(separator rune) error {
	r := csv.NewReader(strings.NewReader(""))
	r.Comma = separator
	if _, err := r.Read(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %q cannot separate fields; give a character such as ',', ';' or '\\t'", core.ErrArg, separator)
	}
	return nil
}

func (s *csvShare) each(yield func([]string, error) bool) error {
	for r := s.parser(s.from, s.to); ; {
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return s.bad
		}
		if err != nil || !yield(record, nil) {
			return err
		}
	}
}

// locate finds the rank's records, together with the other ranks.
func (s *csvShare) locate() error {
	c := s.f.comm
	start, firstEnd, err := s.readHead()
	if err := s.f.allOrNone("Records", err, &s.fields, &firstEnd); err != nil {
		return err
	}
	// A record belongs to the share that has the line end before it. Rank 0's reaches over the first record.
	lo, hi := shareOf(max(start, firstEnd-1), s.end, c.Rank(), c.Size())
	if c.Rank() == 0 {
		lo = start
	}
	n, err := s.count(lo, hi)
	if err := s.f.allOrNone("Records", err); err != nil {
		return err
	}
	quotes, err := c.SumBefore(n.quotes)
	if err != nil {
		return err
	}
	lines, err := c.SumBefore(n.lines)
	if err != nil {
		return err
	}
	first := n.firstLine[quotes%2]
	if c.Rank() == 0 {
		first = position{at: start}
	}
	first.line += lines
	stop, good, err := s.check(first, hi)
	s.from, s.to = first.at, stop.at

	earliest := int64(math.MinInt64) // the first bad record's offset, negated
	if !good {
		earliest = -stop.at
	}
	if err := s.f.allOrNone("Records", err, &earliest); err != nil || earliest == math.MinInt64 {
		return err
	}
	s.to = max(s.from, min(s.to, -earliest))
	return s.shareError(stop, !good && stop.at == -earliest)
}

// readHead returns where the text starts. Rank 0 also learns the first record's fields and end, which is the file's if it is bad.
func (s *csvShare) readHead() (start, firstEnd int64, err error) {
	if start, s.end, err = s.f.textBounds(); err != nil {
		return 0, 0, err
	}
	ending, err := s.f.lineEnd(s.end)
	s.crEnds = ending == '\r'
	if err != nil || s.f.comm.Rank() != 0 {
		return start, 0, err
	}
	for k := s.checker(position{at: start}); k.at < s.end; {
		fields, good, err := k.record()
		if !good {
			return start, s.end, err
		}
		if fields > 0 {
			s.fields = fields
			return start, k.at, nil
		}
	}
	return start, s.end, nil
}

// A position is the start of a line: its offset, and the lines before it.
type position struct{ at, line int64 }

// A census is what a rank counts in its share of the bytes.
type census struct {
	quotes, lines int64
	// firstLine follows the first line end with an even, and with an odd, number of quotes before it. Without one, it is the file's end.
	firstLine [2]position
}

func (s *csvShare) count(lo, hi int64) (census, error) {
	n := census{firstLine: [2]position{{at: s.end}, {at: s.end}}}
	room, quote, lf := make([]byte, min(hi-lo, textBuffer)), []byte{'"'}, []byte{'\n'}
	for r := (textReader{s, lo, hi}); r.at < hi; {
		length, err := r.Read(room)
		if err != nil {
			return n, err
		}
		data := room[:length]
		// Go line by line only while a line end could be the first of its kind.
		hasQuotes := bytes.Contains(data, quote)
		for n.firstLine[n.quotes%2].at == s.end || hasQuotes && n.firstLine[1-n.quotes%2].at == s.end {
			line, rest, ended := bytes.Cut(data, lf)
			if !ended {
				break
			}
			data, n.quotes, n.lines = rest, n.quotes+int64(bytes.Count(line, quote)), n.lines+1
			if first := &n.firstLine[n.quotes%2]; first.at == s.end {
				*first = position{r.at - int64(len(rest)), n.lines}
			}
		}
		n.quotes += int64(bytes.Count(data, quote))
		n.lines += int64(bytes.Count(data, lf))
	}
	return n, nil
}

// check passes the records that start from first up to and including hi. It returns where they end, or where a bad one starts.
func (s *csvShare) check(first position, hi int64) (stop position, good bool, err error) {
	k := s.checker(first)
	for k.at <= hi && k.at < s.end {
		stop = k.position
		if fields, good, err := k.record(); !good || fields != 0 && fields != s.fields {
			return stop, false, err
		}
	}
	return k.position, true, nil
}

// parseCauses are the causes of a csv.ParseError. Ranks send them by index.
var parseCauses = []error{csv.ErrBareQuote, csv.ErrQuote, csv.ErrFieldCount}

// shareError sets s.bad at every rank to the error of a bad record, which only its owner knows.
func (s *csvShare) shareError(record position, owner bool) error {
	var words [5]int64
	var failed error
	if owner {
		limit := min(s.end, record.at+maxLine)
		r := s.parser(record.at, limit)
		fields, err := r.Read()
		e, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case limit < s.end && record.at+r.InputOffset() == limit:
			failed = fmt.Errorf("%w: the record on line %d is longer than 1 GiB; is a closing quote missing?", xdev.ErrLimit, record.line+1)
		case malformed:
			words = [...]int64{record.line + int64(e.StartLine), record.line + int64(e.Line), int64(e.Column), int64(slices.Index(parseCauses, e.Err)), int64(len(fields))}
		default:
			failed = cmp.Or(err, errors.New("the file changed during the read"))
		}
	}
	if err := s.f.allOrNone("Records", failed); err != nil {
		return err
	}
	if err := s.f.comm.Greatest(words[:]); err != nil {
		return err
	}
	e := &csv.ParseError{StartLine: int(words[0]), Line: int(words[1]), Column: int(words[2]), Err: parseCauses[words[3]]}
	if errors.Is(e, csv.ErrFieldCount) {
		s.bad = fmt.Errorf("%w: it has %d, and the first record has %d; check that the separator is %q, and that no title precedes the header", e, words[4], s.fields, s.separator)
	} else {
		s.bad = fmt.Errorf("%w; check that the separator is %q, and that a field with a quote is quoted, with its own quotes doubled", e, s.separator)
	}
	return nil
}

func (s *csvShare) parser(from, to int64) *csv.Reader {
	r := csv.NewReader(s.text(from, to))
	r.Comma, r.FieldsPerRecord = s.separator, int(s.fields)
	return r
}

// textBuffer is the most that one read of a CSV file takes.
const textBuffer = 64 << 10

func (s *csvShare) text(from, to int64) *bufio.Reader {
	return bufio.NewReaderSize(&textReader{s, from, to}, int(min(to-from, textBuffer)))
}

// A textReader reads a part of a CSV file. If its lines end at CR, it turns those into LF.
type textReader struct {
	s      *csvShare
	at, to int64
}

func (r *textReader) Read(p []byte) (int, error) {
	if r.at >= r.to {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.to-r.at)]
	if err := r.s.f.move(reading, p, r.at); err != nil {
		return 0, err
	}
	for i := 0; r.s.crEnds && i < len(p); i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	r.at += int64(len(p))
	return len(p), nil
}
