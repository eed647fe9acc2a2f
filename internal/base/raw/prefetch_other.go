//go:build !amd64

package raw

import "unsafe"

// PrefetchToWrite does nothing on this architecture.
func PrefetchToWrite(unsafe.Pointer) {}

// PrefetchAllToWrite does nothing on this architecture.
func PrefetchAllToWrite([]byte) {}

// PrefetchAllToRead does nothing on this architecture.
func PrefetchAllToRead([]byte) {}
