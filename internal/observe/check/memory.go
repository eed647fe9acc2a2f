package check

import (
	"hash/maphash"
	"math/bits"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// A claim is memory that a pending operation reads or writes.
type claim struct {
	op     *operation
	buffer xdev.Buffer
	writes bool
	at     int // in its cell
}

func (k *checker) index(c *claim) *claims {
	if c.writes {
		return &k.writes
	}
	return &k.reads
}

// claimMemory reports op if it writes memory that a pending operation uses, or reads what one writes.
func (k *checker) claimMemory(op *operation) {
	for buffer, writes := range op.Memory() {
		op.claims = append(op.claims, &claim{op: op, buffer: buffer, writes: writes})
	}
	if !op.Blocking {
		op.digest = digestOf(op.claims...)
	}
	var mine, other *claim
	k.mu.Lock()
	for i := 0; i < len(op.claims) && other == nil; i++ {
		mine = op.claims[i]
		if other = k.writes.conflict(mine); other == nil && mine.writes {
			other = k.reads.conflict(mine)
		}
	}
	for _, c := range op.claims {
		k.index(c).add(c)
	}
	k.mu.Unlock()
	verb := map[bool]string{false: "sends", true: "receives into"}
	if other != nil && other.op.Given {
		k.report(&op.trace, "%w: %s %s memory that %s has given up; %s", core.ErrBuffer, op.where(), verb[mine.writes], other.op.where(), giftAdvice)
	} else if other != nil {
		k.report(&op.trace, "%w: %s %s memory that the pending %s %s; wait for that first, or use another buffer",
			core.ErrBuffer, op.where(), verb[mine.writes], other.op.where(), verb[other.writes])
	}
}

// releaseMemory reports op, which has ended with err, if what it read was changed meanwhile.
func (k *checker) releaseMemory(op *operation, err error) {
	k.mu.Lock()
	for _, c := range op.claims {
		k.index(c).remove(c)
	}
	k.mu.Unlock()
	if !op.Blocking && err == nil && digestOf(op.claims...) != op.digest {
		k.report(&op.trace, "%w: the buffer of %s was changed while that was pending; wait for the request first", core.ErrBuffer, op.where())
	}
}

var digestSeed = maphash.MakeSeed()

// digestOf hashes the memory that the claims only read.
func digestOf(claims ...*claim) uint64 {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	for _, c := range claims {
		if b := c.buffer; !c.writes {
			if b.Layout != nil {
				b = core.Snapshot(b)
			}
			_, _ = h.Write(b.Data) // it never fails
		}
	}
	return h.Sum64()
}

// claims finds the claims near a given one without looking at the rest. A claim
// of fewer than 2^level bytes is filed at that level, in the cell of 2^level
// bytes where it starts. So it reaches no further than the next cell.
type claims map[int]map[uintptr][]*claim

func (c *claim) cell() (level int, cell uintptr) {
	level = bits.Len(uint(len(c.buffer.Data)))
	return level, raw.Address(c.buffer.Data) >> level
}

func (s *claims) add(c *claim) {
	level, cell := c.cell()
	if *s == nil {
		*s = claims{}
	}
	if (*s)[level] == nil {
		(*s)[level] = map[uintptr][]*claim{}
	}
	cells := (*s)[level]
	c.at, cells[cell] = len(cells[cell]), append(cells[cell], c)
}

func (s *claims) remove(c *claim) {
	level, cell := c.cell()
	cells := (*s)[level]
	list := cells[cell]
	last := len(list) - 1
	list[c.at], list[last].at = list[last], c.at
	if list[last], cells[cell] = nil, list[:last]; last == 0 {
		delete(cells, cell)
	}
}

// maxCompared bounds the claims in one cell that a new one is compared with, the newest
// first. Only interleaved datatypes, such as a matrix's columns, share a cell in numbers.
const maxCompared = 1024

// conflict returns a claim that touches a byte that c does, or nil.
func (s *claims) conflict(c *claim) *claim {
	search := func(list []*claim) *claim {
		for i := len(list) - 1; i >= max(0, len(list)-maxCompared); i-- {
			if datatype.Meet(c.buffer, list[i].buffer) {
				return list[i]
			}
		}
		return nil
	}
	from := raw.Address(c.buffer.Data)
	for level, cells := range *s {
		first, last := max(1, from>>level)-1, (from+uintptr(len(c.buffer.Data)))>>level
		if last-first < uintptr(len(cells)) {
			for cell := first; cell <= last; cell++ {
				if other := search(cells[cell]); other != nil {
					return other
				}
			}
			continue
		}
		for _, list := range cells {
			if other := search(list); other != nil {
				return other
			}
		}
	}
	return nil
}
