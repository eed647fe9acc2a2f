//go:build !amd64 || race

package raw

// CopyAcross is the built-in copy of all of src, on this architecture or under the race detector.
func CopyAcross(dst, src []byte) { copy(dst[:len(src)], src) }

// CanStream reports whether Stream differs from CopyAcross.
func CanStream() bool { return false }

// Stream is CopyAcross here. On amd64 it writes past the caches.
func Stream(dst, src []byte) { CopyAcross(dst, src) }
