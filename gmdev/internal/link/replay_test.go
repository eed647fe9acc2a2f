package link

import (
	"testing"

	"pgregory.net/rapid"
)

func TestReplayFilterAdmitsJustWhatIsNewAndWithinItsWindow(t *testing.T) {
	steps := rapid.OneOf(rapid.IntRange(-70, 70), rapid.IntRange(-2*replayWindow, 2*replayWindow),
		rapid.SampledFrom([]int{-replayWindow, 1 - replayWindow, replayWindow, replayWindow + 64, 1 << 30}))
	rapid.Check(t, func(t *rapid.T) {
		var f replayFilter
		var newest int64
		seen := map[int64]bool{}
		for _, step := range rapid.SliceOfN(steps, 100, 300).Draw(t, "steps") {
			n := max(newest+int64(step), 0)
			if want := !seen[n] && newest-n < replayWindow; f.admit(uint64(n)) != want {
				t.Fatalf("with %d the newest, %d should be admitted: %t", newest, n, want)
			}
			seen[n], newest = true, max(newest, n)
		}
	})
}
