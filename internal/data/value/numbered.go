package value

import (
	"sort"
	"unsafe"
)

// numbered lists the pointers and maps of a value. There may be millions, and
// most are never looked up. So neighbours of one plan share the record of it.
type numbered struct {
	addresses blocks[unsafe.Pointer]
	runs      blocks[run]
	lastPlan  *plan
}

// A run is the entries from first to the next run, which have one plan.
type run struct {
	first int
	plan  *plan
}

func (l *numbered) len() int { return l.addresses.len() }

func (l *numbered) add(p *plan, address unsafe.Pointer) {
	if p != l.lastPlan {
		l.lastPlan = p
		l.runs.add(run{l.len(), p})
	}
	l.addresses.add(address)
}

func (l *numbered) at(i int) (*plan, unsafe.Pointer) {
	next := sort.Search(l.runs.len(), func(r int) bool { return l.runs.at(r).first > i })
	return l.runs.at(next - 1).plan, l.addresses.at(i)
}

func (l *numbered) identity(i int) identity {
	p, address := l.at(i)
	return identity{address, p.typ}
}

// blocks are a list that, once long, grows without being copied.
type blocks[T any] struct {
	full [][]T // of blockLen each
	last []T
}

const blockLen = 2047 // with the allocator's header, a block fills a power of two

func (b *blocks[T]) len() int { return len(b.full)*blockLen + len(b.last) }

func (b *blocks[T]) add(v T) {
	if len(b.last) == blockLen {
		b.full, b.last = append(b.full, b.last), make([]T, 0, blockLen)
	}
	b.last = append(b.last, v)
}

func (b *blocks[T]) at(i int) T {
	if i/blockLen < len(b.full) {
		return b.full[i/blockLen][i%blockLen]
	}
	return b.last[i%blockLen]
}
