package raw

const (
	// From streamsFrom bytes on, Go's copy on amd64 writes past the caches, and whoever
	// reads the result has to fetch it from memory. That pays only if it would not fit them.
	streamsFrom, cachedUpTo = 1 << 20, 2 << 20
	cachedPiece             = 256 << 10
)

// Copy is the built-in copy of all of src, for a result that is about to be read.
func Copy(dst, src []byte) {
	dst = dst[:len(src)]
	if len(src) >= streamsFrom && len(src) <= cachedUpTo && !Meet(dst, src) {
		for ; len(src) > cachedPiece; dst, src = dst[cachedPiece:], src[cachedPiece:] {
			copy(dst, src[:cachedPiece])
		}
	}
	copy(dst, src)
}
