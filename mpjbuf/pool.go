package mpjbuf

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/race"
)

const (
	blockAlign = 64                        // a cache line, and the widest vector
	maxBlock   = min(1<<46, math.MaxInt/2) // the address space ends soon after
	slabBytes  = 1 << 20                   // smaller blocks share one mapping,
	slabBlocks = 1024                      // up to this many
	keepBytes  = 1 << 30                   // larger blocks are unmapped as soon as they are freed

	// A slab that stays empty from one sweep to the next is unmapped.
	sweepInterval = time.Second
)

// A Block is a handle to direct memory. The zero Block is empty.
type Block struct {
	slab *slab
	len  int
	slot uint32
	gen  uint32
}

// A slab is one mapping, cut into blocks of one size.
type slab struct {
	class *class
	mem   []byte
	size  int      // of a block
	free  []uint32 // a stack of slots, so that the warmest is used first
	gens  []uint32 // how often each slot was freed, which exposes stale handles
	idle  bool     // empty at the last sweep and unused since
}

// A class holds the slabs of one block size.
type class struct {
	mu       sync.Mutex // guards the fields below, and free, gens and idle of the class's slabs
	open     []*slab    // the slabs that have a free slot
	sweeping bool       // a sweep is scheduled
	_        [88]byte   // keeps the locks of neighbouring classes on separate cache lines
}

var classes [4 * 40]class

// Under the race detector, small blocks come from many pools in turn. One lock
// would order ranks that only happen to store messages of one size, and hide their races.
const spreadBytes = 128 << 10

var (
	spread [64][4 * 10]class
	turn   race.Counter
)

// classOf rounds n > 0 up to a multiple of blockAlign with at most three
// significant bits, which wastes under a quarter of a large block.
func classOf(n int) (index, size int) {
	lines := uint(n-1) / blockAlign
	shift := max(bits.Len(lines)-3, 0)
	top := int(lines >> shift)
	return 4*shift + top, (top + 1) << shift * blockAlign
}

// blockSize returns the number of bytes that Alloc(n) takes from the pool.
func blockSize(n int) int {
	if n <= 0 || n > maxBlock {
		return max(n, 0)
	}
	_, size := classOf(n)
	return size
}

// Alloc returns n bytes of direct memory, aligned to 64 bytes and not zeroed.
// The caller must free the block. Alloc is safe from any goroutine.
func Alloc(n int) (Block, error) {
	if n == 0 {
		return Block{}, nil
	}
	if n < 0 || n > maxBlock {
		return Block{}, caller.Return(fmt.Errorf("%w: a block holds 0 to %d bytes, not %d", ErrCount, maxBlock, n))
	}
	index, size := classOf(n)
	c := &classes[index]
	if race.Enabled && size <= spreadBytes {
		c = &spread[turn.Add(1)%int64(len(spread))][index]
	}
	c.mu.Lock()
	if len(c.open) == 0 {
		s, err := newSlab(c, size)
		if err != nil {
			c.mu.Unlock()
			return Block{}, caller.Return(err)
		}
		c.open = append(c.open, s)
	}
	s := c.open[len(c.open)-1]
	slot := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	s.idle = false
	if len(s.free) == 0 {
		c.open[len(c.open)-1] = nil
		c.open = c.open[:len(c.open)-1]
	}
	b := Block{slab: s, len: n, slot: slot, gen: s.gens[slot]}
	c.mu.Unlock()
	return b, nil
}

func newSlab(c *class, size int) (*slab, error) {
	blocks := min(max(slabBytes/size, 1), slabBlocks)
	mem, err := mapMemory(blocks * size)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes of direct memory: %w", blocks*size, err)
	}
	s := &slab{class: c, mem: mem, size: size, free: make([]uint32, blocks), gens: make([]uint32, blocks)}
	for i := range s.free {
		s.free[i] = uint32(blocks - 1 - i)
	}
	return s, nil
}

// Bytes returns the block's memory, which must not be touched after Free.
func (b Block) Bytes() []byte {
	if b.slab == nil {
		return nil
	}
	start := int(b.slot) * b.slab.size
	return b.slab.mem[start : start+b.len : start+b.len]
}

// Free returns the memory to the pool and makes b the zero Block. It does
// nothing to the zero Block, or to a copy of a Block that was already freed.
// Memory that nobody uses again goes back to the system within two seconds.
func (b *Block) Free() {
	s, slot, gen := b.slab, b.slot, b.gen
	if s == nil {
		return
	}
	*b = Block{}
	c := s.class
	c.mu.Lock()
	if s.gens[slot] != gen {
		c.mu.Unlock()
		return
	}
	s.gens[slot]++
	if s.size > keepBytes {
		c.mu.Unlock()
		unmapMemory(s.mem)
		return
	}
	if len(s.free) == 0 {
		c.open = append(c.open, s)
	}
	s.free = append(s.free, slot)
	if s.empty() {
		c.scheduleSweep()
	}
	c.mu.Unlock()
}

func (s *slab) empty() bool { return len(s.free) == len(s.gens) }

func (c *class) scheduleSweep() {
	if !c.sweeping {
		c.sweeping = true
		time.AfterFunc(sweepInterval, c.sweep)
	}
}

// sweep unmaps the idle slabs. It runs again only while an empty slab remains.
func (c *class) sweep() {
	var idle []*slab
	c.mu.Lock()
	c.sweeping = false
	c.open = slices.DeleteFunc(c.open, func(s *slab) bool {
		if s.idle {
			idle = append(idle, s)
			return true
		}
		if s.empty() {
			s.idle = true
			c.scheduleSweep()
		}
		return false
	})
	c.mu.Unlock()
	for _, s := range idle {
		unmapMemory(s.mem)
	}
}
