package shm

import (
	"errors"
	"fmt"
	"os"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A Name is what another process needs to open a File or a Segment. It holds no
// pointer, so it can travel in a message. The zero Name is nothing's.
type Name struct{ Process, ID int64 }

// A File is memory that the host's processes can share, before it is mapped.
// Nobody can shrink it, so an access to a mapping of it never faults.
type File struct {
	host   *Host
	name   Name
	file   *os.File
	size   int64
	served func() // ends the creator's offer; nil elsewhere
}

// CreateFile returns a new file of zeros, which the others can open until it is closed.
func (h *Host) CreateFile(size int) (*File, error) {
	if size < 0 {
		return nil, fmt.Errorf("cannot share %d bytes", size)
	}
	file, err := createFile(int64(size))
	if err != nil {
		h.WarnOfFile(err)
		return nil, fmt.Errorf("cannot share %d bytes: %w", size, err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	h.segments[h.lastID] = file
	return &File{h, Name{int64(h.job.Process), h.lastID}, file, int64(size), wait.Serving()}, nil
}

// OpenFile opens a file that a process of the host has created and not closed.
// The creator's ranks need not call anything meanwhile. From then on, the
// creator's death fails this process.
func (h *Host) OpenFile(name Name) (*File, error) {
	if name.Process < 0 || name.Process >= int64(h.process.Table().Processes()) || h.peer(int(name.Process)) == nobody {
		return nil, fmt.Errorf("cannot open memory of process %d, which is dead or not on this host: %w", name.Process, xdev.ErrProcFailed)
	}
	creator := h.peer(int(name.Process))
	h.connect(creator)
	file, err := h.fetchFile(name)
	if err != nil {
		if meansEnded(err) {
			err = xdev.ErrProcFailed
		} else if !errors.Is(err, errNoFile) { // the creator has warned, or has given up the file
			h.WarnOfFile(err)
		}
		return nil, fmt.Errorf("cannot open memory of %s: %w", h.job.Describe(creator.process), err)
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &File{h, name, file, info.Size(), nil}, nil
}

func (h *Host) fetchFile(name Name) (*os.File, error) {
	c, err := h.call(h.ctx, int(name.Process), request{Kind: wantSegment, Segment: name.ID})
	if err != nil {
		return nil, err
	}
	defer c.close()
	_, file, err := c.takeFile()
	return file, err
}

// takeFile is receiveFile, but tells a file that was not sent from one that the kernel dropped for want of a descriptor.
func (c *conn) takeFile() (answer, *os.File, error) {
	a, file, err := c.receiveFile()
	if errors.Is(err, errNoFile) {
		spare, err := c.File()
		if err != nil {
			return a, nil, err
		}
		spare.Close()
	}
	return a, file, err
}

// segment returns one of the files that this process offers, or nil.
func (h *Host) segment(id int64) *os.File {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.segments[id]
}

// Name returns the name that opens f.
func (f *File) Name() Name { return f.name }

// MapOver maps f, from an offset on, in the place of memory that the caller has
// mapped. Both start at a page. The mapping lasts until the caller replaces it.
func (f *File) MapOver(memory []byte, offset int) error {
	if int64(len(memory)) > f.size-int64(offset) {
		return fmt.Errorf("the shared memory has %d bytes, and %d are needed", f.size, offset+len(memory))
	}
	if len(memory) == 0 {
		return nil
	}
	return mapFileOver(f.file, int64(offset), memory)
}

// Close closes f's descriptor. The mappings stay. A second call does nothing.
func (f *File) Close() {
	if f.served != nil {
		f.served()
		f.host.mu.Lock()
		delete(f.host.segments, f.name.ID)
		f.host.mu.Unlock()
	}
	f.file.Close()
}
