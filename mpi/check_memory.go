package mpi

import (
	"math/bits"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/xdev"
)

// A claim is memory that a pending operation reads or writes.
type claim struct {
	event  *event
	buffer xdev.Buffer
	use    use
	at     int // in its cell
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

// maxExact bounds the claims with datatypes that one claim is compared with,
// since each comparison takes time in proportion to the slices.
const maxExact = 32

// conflict returns a claim that touches a byte that c does, or nil.
func (s *claims) conflict(c *claim) *claim {
	exact := 0
	search := func(list []*claim) *claim {
		for i := len(list) - 1; i >= 0; i-- {
			switch other := list[i]; {
			case !raw.Meet(c.buffer.Data, other.buffer.Data):
			case c.buffer.Layout == nil && other.buffer.Layout == nil:
				return other
			case exact == maxExact:
				return nil
			default:
				exact++
				if (&Comm{comm: c.event.comm}).apart([]coll.Block{{Buffer: c.buffer}}, []coll.Block{{Buffer: other.buffer}}) != nil {
					return other
				}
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
