package link

import (
	"testing"

	"pgregory.net/rapid"
)

func TestReplayFilterAdmitsJustWhatIsNewAndWithinItsDepth(t *testing.T) {
	steps := rapid.OneOf(rapid.IntRange(-70, 70), rapid.IntRange(-2*replayDepth, 2*replayDepth),
		rapid.SampledFrom([]int{-replayDepth, 1 - replayDepth, replayDepth, replayDepth + 64, 1 << 30}))
	rapid.Check(t, func(t *rapid.T) {
		var f replayFilter
		var newest int64
		seen := map[int64]bool{}
		for _, step := range rapid.SliceOfN(steps, 100, 300).Draw(t, "steps") {
			n := max(newest+int64(step), 0)
			if want := !seen[n] && newest-n < replayDepth; f.admit(uint64(n)) != want {
				t.Fatalf("with %d the newest, %d should be admitted: %t", newest, n, want)
			}
			seen[n], newest = true, max(newest, n)
		}
	})
}
