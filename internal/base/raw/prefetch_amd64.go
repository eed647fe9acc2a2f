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

// PrefetchToWrite does so for the line at p.
//
//go:noescape
func PrefetchToWrite(p unsafe.Pointer)
