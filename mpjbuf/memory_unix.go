//go:build unix

package mpjbuf

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapMemory avoids unix.Mmap, whose table of mappings has one lock for the process,
// which would order ranks for the race detector. The slice is exactly the
// mapping, which the collector neither moves nor frees.
func mapMemory(n int) ([]byte, error) {
	p, err := unix.MmapPtr(-1, 0, nil, uintptr(n), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), n), nil
}

func unmapMemory(mem []byte) {
	if unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(mem)), uintptr(len(mem))) != nil {
		// Splitting a mapping fails at the kernel's limit on their number. The pages can still go.
		_ = unix.Madvise(mem, unix.MADV_DONTNEED)
	}
}
