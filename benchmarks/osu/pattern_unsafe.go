package main

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"
)

const pageBytes = 4096

var errWrongData = errors.New("received the wrong data")

// A pattern holds a page for each of three successive iterations. Buffers are
// written by copying a page and read by comparing with it, which is vector code
// in Go and C alike, checks every byte and notices stale data.
type pattern [3][]byte

var stamps = pattern{
	bytes.Repeat([]byte{1}, pageBytes),
	bytes.Repeat([]byte{2}, pageBytes),
	bytes.Repeat([]byte{3}, pageBytes),
}

// multiples returns pages of 1, 2 and 3 times v.
func multiples(v float64) *pattern {
	var p pattern
	for i := range p {
		p[i] = asBytes(slices.Repeat([]float64{float64(i+1) * v}, pageBytes/8))
	}
	return &p
}

func (p *pattern) write(buf []byte, i int) {
	for page := p[i%3]; len(buf) > 0; {
		buf = buf[copy(buf, page):]
	}
}

func (p *pattern) check(buf []byte, i int) error {
	for page := p[i%3]; len(buf) > 0; {
		n := min(len(buf), pageBytes)
		if !bytes.Equal(buf[:n], page[:n]) {
			return errWrongData
		}
		buf = buf[n:]
	}
	return nil
}

// buffer returns n elements on pages of their own, as the twin's are, so that
// two ranks' small buffers never share a cache line.
// It writes them, as the twin does: reads of fresh pages would all hit the kernel's one page of zeros.
func buffer[T any](n int) []T {
	s := make([]T, n, max(n, pageBytes))
	clear(s)
	return s
}

// asBytes is sound because a float64 holds no pointer and any bits are one.
func asBytes(s []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), 8*len(s))
}
