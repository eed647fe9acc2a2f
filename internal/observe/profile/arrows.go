package profile

import (
	"cmp"
	"slices"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

// An end is a message at one rank.
type end struct {
	*trace.Message
	rank int32
}

type arrow struct{ from, to end }

// match pairs sends with receives. Messages of one source, destination, context
// and tag do not overtake, so the nth that was sent went to the nth receive that
// was posted among those that got one, in whatever order they were waited for.
func (j *Job) match() {
	var sends, receives []end
	for number := range j.ranks {
		for _, batch := range j.ranks[number].messages {
			for i := range batch {
				if e := (end{&batch[i], int32(number)}); e.Side == trace.Received {
					receives = append(receives, e)
				} else {
					sends = append(sends, e)
				}
			}
		}
	}
	for _, ends := range [][]end{sends, receives} {
		slices.SortFunc(ends, func(a, b end) int {
			if order := compareChannels(a, b); order != 0 {
				return order
			}
			return cmp.Or(cmp.Compare(a.Posted, b.Posted), cmp.Compare(a.Side, b.Side))
		})
	}
	j.arrows = make([]arrow, 0, min(len(sends), len(receives)))
	for len(sends) > 0 && len(receives) > 0 {
		switch order := compareChannels(sends[0], receives[0]); {
		case len(sends) > 1 && sends[1].Side == trace.Withdrawn:
			sends = sends[2:]
		case order < 0:
			sends = sends[1:]
		case order > 0:
			receives = receives[1:]
		default:
			j.arrows = append(j.arrows, arrow{sends[0], receives[0]})
			sends, receives = sends[1:], receives[1:]
		}
	}
}

// route packs the source and the destination.
func (e end) route() uint64 {
	if e.Side == trace.Received {
		return uint64(uint32(e.Peer))<<32 | uint64(e.rank)
	}
	return uint64(e.rank)<<32 | uint64(uint32(e.Peer))
}

func compareChannels(a, b end) int {
	return cmp.Or(cmp.Compare(a.route(), b.route()), cmp.Compare(a.Context, b.Context), cmp.Compare(a.Tag, b.Tag))
}
