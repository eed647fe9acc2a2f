package shm

import (
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/mpjgo/mpj/xdev"
)

// A Name is what another process needs to open a Segment. It holds no pointer,
// so it can travel in a message. The zero Name is no segment's.
type Name struct{ Process, ID int64 }

// A Segment is one process's mapping of memory that the host's processes can share.
type Segment struct {
	host    *Host
	name    Name
	data    []byte
	creator bool
	close   sync.Once
}

// Create returns a new segment of zeros. Nobody can shrink it, so an access never faults.
func (h *Host) Create(size int) (*Segment, error) {
	if size < 0 {
		return nil, fmt.Errorf("cannot share %d bytes", size)
	}
	file, err := createFile(int64(size))
	if err != nil {
		return nil, fmt.Errorf("cannot share %d bytes: %w", size, err)
	}
	s, err := h.mapSegment(file)
	if err != nil {
		file.Close()
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	s.name, s.creator = Name{int64(h.job.Process), h.lastID}, true
	h.segments[h.lastID] = file
	return s, nil
}

// Open maps a segment that a process of the host has created and not unlinked.
// The creator's ranks need not call anything meanwhile. From then on, the
// creator's death fails this process.
func (h *Host) Open(name Name) (*Segment, error) {
	if name.Process < 0 || name.Process >= int64(len(h.peers)) || h.peers[name.Process] == nil {
		return nil, fmt.Errorf("cannot open memory of process %d, which is not on this host", name.Process)
	}
	creator := h.peers[name.Process]
	h.watch(creator)
	file, err := h.fetchSegment(name)
	if err != nil {
		if meansEnded(err) {
			err = xdev.ErrProcFailed
		}
		return nil, fmt.Errorf("cannot open memory of %s: %w", h.job.Describe(creator.process), err)
	}
	defer file.Close()
	s, err := h.mapSegment(file)
	if err == nil {
		s.name = name
	}
	return s, err
}

func (h *Host) fetchSegment(name Name) (*os.File, error) {
	c, err := h.call(h.ctx, int(name.Process), request{Kind: wantSegment, Segment: name.ID})
	if err != nil {
		return nil, err
	}
	defer c.close()
	_, file, err := c.receiveFile()
	return file, err
}

func (h *Host) mapSegment(file *os.File) (*Segment, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	s := &Segment{host: h}
	if size := min(info.Size(), math.MaxInt); size > 0 {
		if s.data, err = mapFile(file, 0, int(size)); err != nil {
			return nil, fmt.Errorf("cannot map %d shared bytes: %w", size, err)
		}
	}
	return s, nil
}

// segment returns the file of one of this process's segments, or nil.
func (h *Host) segment(id int64) *os.File {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.segments[id]
}

// Name returns the name that opens s.
func (s *Segment) Name() Name { return s.name }

// Bytes returns the memory, which starts at a page. It must not be touched after Close.
func (s *Segment) Bytes() []byte { return s.data }

// Unlink closes the creator's descriptor, after which Open fails. The mappings stay.
func (s *Segment) Unlink() {
	if !s.creator {
		return
	}
	s.host.mu.Lock()
	file := s.host.segments[s.name.ID]
	delete(s.host.segments, s.name.ID)
	s.host.mu.Unlock()
	if file != nil {
		file.Close()
	}
}

// Close unlinks s and unmaps it from this process. A second call does nothing.
func (s *Segment) Close() {
	s.close.Do(func() {
		s.Unlink()
		if len(s.data) > 0 {
			unmap(s.data)
		}
	})
}
