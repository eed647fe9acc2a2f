//go:build !unix

package mpjbuf

// mapMemory falls back on the heap. A slab has at least 64 KiB, and the runtime
// starts objects that large on a page boundary.
func mapMemory(n int) ([]byte, error) { return make([]byte, n), nil }

// unmapMemory leaves the memory to the collector.
func unmapMemory([]byte) {}
