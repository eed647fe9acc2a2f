package mpjbuf

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/internal/base/race"
)

func TestSizeClasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, maxBlock).Draw(t, "n")
		index, size := classOf(n)
		if size != blockSize(n) || size < n || size%blockAlign != 0 || size >= n+max(n/4+1, blockAlign) || index >= len(classes) {
			t.Fatalf("class %d has size %d", index, size)
		}
		if same, _ := classOf(size); same != index {
			t.Fatalf("size %d is in class %d, not %d", size, same, index)
		}
		if next, _ := classOf(size + 1); next != index+1 {
			t.Fatalf("class %d follows %d", next, index)
		}
	})
}

func TestBlocksDoNotShareMemory(t *testing.T) {
	var wg sync.WaitGroup
	for id := range byte(4) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(uint64(id), 0))
			held := make([]Block, 60)
			for range 3000 {
				i := random.IntN(len(held))
				mark := []byte{id*64 + byte(i)}
				if old := held[i].Bytes(); bytes.Count(old, mark) != len(old) {
					t.Error("a block was overwritten")
				}
				held[i].Free()
				n := 1 + random.IntN(1<<random.IntN(17))
				held[i] = must(Alloc(n))
				b := held[i].Bytes()
				if len(b) != n || cap(b) != n || uintptr(unsafe.Pointer(&b[0]))%blockAlign != 0 {
					t.Errorf("Alloc(%d) gave %d bytes of %d at %p", n, len(b), cap(b), b)
				}
				copy(b, bytes.Repeat(mark, n))
			}
			for i := range held {
				held[i].Free()
			}
		})
	}
	wg.Wait()
}

func TestFreeTwice(t *testing.T) {
	a := must(Alloc(64))
	stale := a
	a.Free()
	if a != (Block{}) || a.Bytes() != nil {
		t.Error("Free kept the handle")
	}
	a.Free()
	b := must(Alloc(64))
	defer b.Free()
	stale.Free()
	c := must(Alloc(64))
	defer c.Free()
	if &b.Bytes()[0] == &c.Bytes()[0] {
		t.Error("a stale handle freed a live block")
	}
}

func TestAllocReusesMemory(t *testing.T) {
	allocs := testing.AllocsPerRun(100, func() {
		block := must(Alloc(100))
		block.Free()
	})
	if allocs != 0 && !race.Enabled { // under the detector, Alloc goes round many pools
		t.Errorf("%v allocations", allocs)
	}
}

func TestAllocLimits(t *testing.T) {
	for _, n := range []int{-1, math.MaxInt} {
		if _, err := Alloc(n); !errors.Is(err, ErrCount) {
			t.Errorf("Alloc(%d): %v", n, err)
		}
	}
	if b, err := Alloc(0); err != nil || len(b.Bytes()) != 0 {
		t.Errorf("Alloc(0): %v, %v", b, err)
	}
	b := must(Alloc(keepBytes + 1))
	b.Bytes()[keepBytes] = 1
	c := b.slab.class
	b.Free()
	if open, _ := c.status(); open != 0 {
		t.Error("the pool kept a huge block")
	}
}

func (c *class) status() (open int, sweeping bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open), c.sweeping
}

func TestIdleMemoryGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 7 << 20 // of a class that no other test uses
		busy, idle := must(Alloc(size)), must(Alloc(size))
		c := busy.slab.class
		idle.Free()
		for range 6 {
			busy.Free()
			time.Sleep(sweepInterval * 3 / 4)
			if open, _ := c.status(); open == 0 {
				t.Fatal("memory in steady use was unmapped")
			}
			busy = must(Alloc(size))
		}
		if open, _ := c.status(); open != 0 {
			t.Error("idle memory stayed while other memory was in use")
		}
		busy.Free()
		time.Sleep(2*sweepInterval + 1)
		if open, sweeping := c.status(); open != 0 || sweeping {
			t.Errorf("%d slabs remain, sweeping: %v", open, sweeping)
		}
	})
}

func BenchmarkAllocFree(b *testing.B) {
	for b.Loop() {
		block := must(Alloc(64))
		block.Free()
	}
}
