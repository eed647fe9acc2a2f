package link

// replayDepth is how many of a peer's latest sequence numbers are remembered.
// A packet that comes later than that has long been taken for lost.
const replayDepth = 1024

// A replayFilter lets each sequence number through at most once.
type replayFilter struct {
	newest uint64
	// seen is a ring with a bit for each number. It is cleared a word at a
	// time, so it has one word more than replayDepth needs.
	seen [replayDepth/64 + 1]uint64
}

// admit records a number, and reports whether it is certain to be new.
func (f *replayFilter) admit(sequence uint64) bool {
	const words = uint64(len(f.seen))
	if sequence+replayDepth <= f.newest {
		return false
	}
	if sequence > f.newest {
		for i := range min(sequence/64-f.newest/64, words) {
			f.seen[(sequence/64-i)%words] = 0
		}
		f.newest = sequence
	}
	word, bit := &f.seen[sequence/64%words], uint64(1)<<(sequence%64)
	fresh := *word&bit == 0
	*word |= bit
	return fresh
}
