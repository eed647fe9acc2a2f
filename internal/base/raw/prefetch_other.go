//go:build !amd64

package raw

import "unsafe"

// PrefetchEachToWrite does nothing on this architecture.
func PrefetchEachToWrite(unsafe.Pointer, uintptr, uintptr) {}

// PrefetchAllToWrite does nothing on this architecture.
func PrefetchAllToWrite([]byte) {}

// PrefetchAllToRead does nothing on this architecture.
func PrefetchAllToRead([]byte) {}
