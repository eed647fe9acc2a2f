package spin

import (
	"runtime"
	"sync"
	"testing"
)

func TestMutexExcludes(t *testing.T) {
	const goroutines, rounds = 8, 20000
	var mu Mutex
	var wg sync.WaitGroup
	count := 0
	for range goroutines {
		wg.Go(func() {
			for i := range rounds {
				mu.Lock()
				seen := count
				if i%1000 == 0 {
					runtime.Gosched() // the others have to wait for a holder that is not running
				}
				count = seen + 1
				mu.Unlock()
			}
		})
	}
	if wg.Wait(); count != goroutines*rounds {
		t.Errorf("%d of %d increments counted", count, goroutines*rounds)
	}
}
