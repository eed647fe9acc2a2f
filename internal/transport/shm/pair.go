package shm

import (
	"math/bits"
	"os"
	"runtime"

	"github.com/mpjgo/mpj/xdev"
)

// An area is as large as it can be while those that one process reads stay
// within areasPerProcess, and no smaller than minArea.
const (
	minArea, maxArea = 32 << 10, 256 << 10
	areasPerProcess  = 4 << 20
)

func wholePages(size int) int { return (size + os.Getpagesize() - 1) &^ (os.Getpagesize() - 1) }

// areaSize is a power of two.
func areaSize(members int) int {
	share := 1 << (bits.Len(uint(areasPerProcess/members)) - 1)
	return wholePages(min(maxArea, max(minArea, share)))
}

// planFile returns the most members, up to wanted, that a file of at most limit bytes has room for, and its size.
// It also suits any fewer, whose areas may be larger. Only pages that are used take memory.
func planFile(wanted int, limit int64) (room int, size int64) {
	for room < wanted && poolOffset(room+1, room+1) <= limit {
		room++
		size = max(size, poolOffset(room, room))
	}
	return room, size
}

// The board comes first in the file, then the areas, and then the pools.
func poolOffset(members, index int) int64 {
	return int64(boardSize(members)) + int64(members*members)*int64(areaSize(members)) + int64(index)*xdev.PoolSize
}

// Pool maps the memory through which a process sends long frames to any other.
func (h *Host) Pool(of int) (*Mapping, error) {
	p := h.peer(of)
	if p.pool != nil {
		return p.pool, nil
	}
	return newMapping(h.file, poolOffset(len(h.members), p.index), xdev.PoolSize)
}

// A Pair is the memory through which two processes send to each other. It starts zeroed.
type Pair struct {
	In, Out *Mapping // of one size, a power of two
	// Members is how many processes the host was taken to have when that size was chosen.
	Members int
	// Late says that one of the two is a newcomer.
	Late bool
}

// Pair maps what this process shares with another, which has not been forgotten.
func (h *Host) Pair(with int) (pair Pair, err error) {
	p, members := h.peer(with), len(h.members)
	if p.in != nil {
		return Pair{p.in, p.out, p.expected, true}, nil
	}
	area := func(from, to *peer) (*Mapping, error) {
		return newMapping(h.file, int64(boardSize(members))+int64(to.index*members+from.index)*int64(areaSize(members)), areaSize(members))
	}
	pair.Members = members
	if pair.In, err = area(p, h.self); err == nil {
		pair.Out, err = area(h.self, p)
	}
	return pair, err
}

// A Mapping is shared memory whose addresses stay valid for as long as it is
// reachable, so that a rank may poll it without a lock while the device closes.
type Mapping struct{ data []byte }

func newMapping(file *os.File, offset int64, size int) (*Mapping, error) {
	data, err := mapFile(file, offset, size)
	if err != nil {
		return nil, err
	}
	m := &Mapping{data}
	runtime.AddCleanup(m, unmap, data)
	return m, nil
}

// Bytes returns the memory.
func (m *Mapping) Bytes() []byte { return m.data }

// Release gives up the shared pages at once, and puts private zeros in their place.
func (m *Mapping) Release() {
	mapZeros(m.data)
	runtime.KeepAlive(m)
}
