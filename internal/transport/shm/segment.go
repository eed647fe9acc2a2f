package shm

import (
	"fmt"
	"math"
	"sync"
)

// A Segment is one process's mapping of a whole File.
type Segment struct {
	file  *File
	data  []byte
	close sync.Once
}

// Create returns a new segment of zeros.
func (h *Host) Create(size int) (*Segment, error) { return mapSegment(h.CreateFile(size)) }

// Open maps a segment that a process of the host has created and not unlinked. See [Host.OpenFile].
func (h *Host) Open(name Name) (*Segment, error) {
	s, err := mapSegment(h.OpenFile(name))
	if err == nil {
		s.Unlink()
	}
	return s, err
}

func mapSegment(f *File, err error) (*Segment, error) {
	if err != nil {
		return nil, err
	}
	s := &Segment{file: f}
	if size := min(f.size, math.MaxInt); size > 0 {
		if s.data, err = mapFile(f.file, 0, int(size)); err != nil {
			f.Close()
			f.host.WarnOfFile(err)
			return nil, fmt.Errorf("cannot map %d shared bytes: %w", size, err)
		}
	}
	return s, nil
}

// Name returns the name that opens s.
func (s *Segment) Name() Name { return s.file.name }

// Bytes returns the memory, which starts at a page. It must not be touched after Close.
func (s *Segment) Bytes() []byte { return s.data }

// Unlink closes this process's descriptor. Once the creator has, Open fails. The mappings stay.
func (s *Segment) Unlink() { s.file.Close() }

// Close unlinks s and unmaps it from this process. A second call does nothing.
func (s *Segment) Close() {
	s.close.Do(func() {
		s.Unlink()
		if len(s.data) > 0 {
			unmap(s.data)
		}
	})
}
