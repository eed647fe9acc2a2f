package raw

import "unsafe"

// PrefetchToRead starts to fetch the cache line at p, and does not wait for it.
//
//go:noescape
func PrefetchToRead(p unsafe.Pointer)

// PrefetchToWrite also takes the line away from other cores' caches.
//
//go:noescape
func PrefetchToWrite(p unsafe.Pointer)
