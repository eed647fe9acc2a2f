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

// PrefetchAllToWrite is PrefetchToWrite for every line of b.
//
//go:noescape
func PrefetchAllToWrite(b []byte)

// PrefetchAllToRead is PrefetchToRead for every line of b.
//
//go:noescape
func PrefetchAllToRead(b []byte)
