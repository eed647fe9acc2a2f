package rma

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
)

// This is the store-buffering litmus test. Each side counts up in its own word, and after
// each store reads the other's. Without a fence between the two, a CPU lets the load go
// first, and then two steps can both miss the other's store.
func TestMemoryFenceOrdersAStoreBeforeALoad(t *testing.T) {
	if race.Enabled || runtime.GOMAXPROCS(0) < 2 {
		t.Skip("it races on purpose, on two CPUs")
	}
	const steps, apart, enough = 1 << 18, 64, 20_000
	memory, err := privateMemory.take(4 * 2 * apart)
	if err != nil {
		t.Fatal(err)
	}
	defer privateMemory.give(memory)
	words := raw.Slice[int32](memory)
	seen := [2][]int32{make([]int32, steps+1), make([]int32, steps+1)}
	// Only steps that ran at the same time show anything, and a busy machine has few.
	overlapped := 0
	for start := time.Now(); overlapped < enough && time.Since(start) < 2*time.Second; {
		clear(words)
		var sides sync.WaitGroup
		for side, saw := range seen {
			own, other := &words[side*apart], &words[(1-side)*apart]
			sides.Go(func() {
				for step := 1; step <= steps; step++ {
					*own = int32(step)
					MemoryFence()
					saw[step] = *other
				}
			})
		}
		sides.Wait()
		for step := int32(1); step <= steps; step++ {
			missed := seen[0][step] + 1
			if missed <= steps && seen[1][missed] < step {
				t.Fatalf("step %d of one side and step %d of the other each missed the other's store", step, missed)
			}
			if seen[0][step] != seen[0][step-1] {
				overlapped++
			}
		}
	}
	t.Logf("%d steps overlapped", overlapped)
}
