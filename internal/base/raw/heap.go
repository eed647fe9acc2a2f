package raw

import "unsafe"

// InHeap reports whether b lies in Go's heap, and so lasts as long as anything refers to it.
func InHeap(b []byte) bool {
	base, _, _ := findObject(Address(b), 0, 0)
	return base != 0
}

// The runtime promises to keep this name (go.dev/issue/67401).
//
//go:linkname findObject runtime.findObject
func findObject(p, refBase, refOff uintptr) (base uintptr, span unsafe.Pointer, index uintptr)
