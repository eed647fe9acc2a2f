package raw

import "unsafe"

// PrefetchAllToRead starts to fetch every cache line of b, and does not wait for them.
//
//go:noescape
func PrefetchAllToRead(b []byte)

// PrefetchAllToWrite also takes the lines away from other cores' caches.
//
//go:noescape
func PrefetchAllToWrite(b []byte)

// PrefetchEachToWrite does so for n lines, which are at least one, and lie stride bytes apart.
//
//go:noescape
func PrefetchEachToWrite(p unsafe.Pointer, n, stride uintptr)
