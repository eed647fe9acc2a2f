// Hashtable counts keys in one open-addressing table that is spread over all PEs.
// An insert claims a slot with a compare-and-swap and then adds to its count, so
// there are no locks, and the PE that holds the slot takes no part.
//
//	mpjrun -np 4 ./examples/hashtable -keys 20000
package main

import (
	"flag"
	"fmt"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

func main() {
	keys := flag.Int("keys", 10_000, "how many different keys to count")
	flag.Parse()
	shmem.Main(func(pe *shmem.PE) error { return count(pe, *keys) })
}

// A table's slot s is element s/PEs on PE s%PEs. The key 0 marks an empty slot.
type table struct {
	keys   *shmem.Array[uint64]
	counts *shmem.Array[int]
	pes    int
}

// newTable leaves at least half of the slots empty, so that every search ends.
func newTable(pe *shmem.PE, capacity int) (t table, err error) {
	t.pes = pe.Size()
	if t.keys, err = shmem.Alloc[uint64](pe, 2*(capacity/t.pes+1)); err == nil {
		t.counts, err = shmem.Alloc[int](pe, t.keys.Len())
	}
	return t, err
}

// find returns the key's slot. If it has none, find claims one, or reports that.
func (t table) find(key uint64, claim bool) (pe, index int, found bool, err error) {
	slots := t.pes * t.keys.Len()
	hash := key * 0x9e3779b97f4a7c15
	for slot := int((hash ^ hash>>32) % uint64(slots)); ; slot = (slot + 1) % slots {
		pe, index = slot%t.pes, slot/t.pes
		var held uint64
		if claim {
			held, err = shmem.CompareSwap(t.keys, pe, index, 0, key)
		} else {
			held, err = shmem.Fetch(t.keys, pe, index)
		}
		if err != nil || held == key || held == 0 {
			return pe, index, err == nil && (claim || held == key), err
		}
	}
}

func (t table) add(key uint64, n int) error {
	pe, index, _, err := t.find(key, true)
	if err != nil {
		return err
	}
	return shmem.Add(t.counts, pe, index, n)
}

func (t table) get(key uint64) (int, error) {
	pe, index, found, err := t.find(key, false)
	if !found {
		return 0, err
	}
	return t.counts.GetOne(pe, index)
}

func count(pe *shmem.PE, keys int) error {
	if keys < 1 || keys > 1<<30 {
		return fmt.Errorf("-keys is %d; it must be from 1 to %d", keys, 1<<30)
	}
	t, err := newTable(pe, keys)
	if err != nil {
		return err
	}
	// Every PE adds every key, in the same order, so they race for each slot.
	for key := 1; key <= keys; key++ {
		if err := t.add(uint64(key), key+pe.Rank()); err != nil {
			return err
		}
	}
	if err := pe.Barrier(); err != nil {
		return err
	}

	// Each PE looks up a share of those keys, and as many that were never added.
	for key, p := 1+pe.Rank(), pe.Size(); key <= 2*keys; key += p {
		want := 0
		if key <= keys {
			want = p*key + p*(p-1)/2
		}
		if got, err := t.get(uint64(key)); err != nil {
			return err
		} else if got != want {
			return fmt.Errorf("key %d has the count %d, not %d", key, got, want)
		}
	}
	used := []int{0}
	for _, key := range t.keys.Local() {
		if key != 0 {
			used[0]++
		}
	}
	if err := shmem.Reduce(pe.World(), used, used, mpi.Sum); err != nil || pe.Rank() != 0 {
		return err
	}
	if used[0] != keys {
		return fmt.Errorf("%d keys took %d slots", keys, used[0])
	}
	_, err = fmt.Fprintf(pe.World().Comm().Stdout(), "%d keys in %d slots on %d PEs: verified\n", keys, t.pes*t.keys.Len(), t.pes)
	return err
}
