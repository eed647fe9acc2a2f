package link

import "container/heap"

// timers is a heap of peers by deadline. A deadline that moves later is left
// where it is and fires for nothing, so steady traffic seldom touches the heap.
type timers []*peer

// arm makes p due no later than at.
func (t *timers) arm(p *peer, at Time) {
	switch {
	case at == Never:
	case p.timerIndex < 0:
		p.timerAt = at
		heap.Push(t, p)
	case at < p.timerAt:
		p.timerAt = at
		heap.Fix(t, p.timerIndex)
	}
}

func (t *timers) next() Time {
	if len(*t) == 0 {
		return Never
	}
	return (*t)[0].timerAt
}

// due removes and returns a peer whose time has come, if there is one.
func (t *timers) due(now Time) *peer {
	if t.next() > now {
		return nil
	}
	return heap.Pop(t).(*peer)
}

func (t *timers) Len() int           { return len(*t) }
func (t *timers) Less(i, j int) bool { return (*t)[i].timerAt < (*t)[j].timerAt }

func (t *timers) Swap(i, j int) {
	s := *t
	s[i], s[j] = s[j], s[i]
	s[i].timerIndex, s[j].timerIndex = i, j
}

func (t *timers) Push(x any) {
	p := x.(*peer)
	p.timerIndex = len(*t)
	*t = append(*t, p)
}

func (t *timers) Pop() any {
	p := (*t)[len(*t)-1]
	p.timerIndex = -1
	*t = (*t)[:len(*t)-1]
	return p
}
