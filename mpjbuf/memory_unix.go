//go:build unix

package mpjbuf

import "golang.org/x/sys/unix"

func mapMemory(n int) ([]byte, error) {
	return unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func unmapMemory(mem []byte) {
	if unix.Munmap(mem) != nil {
		// Splitting a mapping fails at the kernel's limit on their number. The pages can still go.
		_ = unix.Madvise(mem, unix.MADV_DONTNEED)
	}
}
