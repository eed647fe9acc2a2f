//go:build !amd64 || race

package raw

// CopyAcross is the built-in copy of all of src, on this architecture or under the race detector.
func CopyAcross(dst, src []byte) { copy(dst[:len(src)], src) }
