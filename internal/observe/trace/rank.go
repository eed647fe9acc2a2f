package trace

import (
	"math/bits"
	"slices"
	"sync"
)

const (
	// tick is the least time between two readings at one rank. It keeps their
	// order, and leaves room inside every call for the ends of arrows.
	tick = 4
	// maxName bounds the bytes of a communicator's or a region's name that are kept.
	maxName = 200
	// eagerFlush is how many calls a rank gathers before it asks for a batch.
	eagerFlush = 8 << 10
)

// A Rank records one rank. It is safe for concurrent use.
type Rank struct {
	process *Process

	mu      sync.Mutex // guards the rest, and the rank's Spans and Regions
	now     int64
	changed bool
	next    Activity
	labels  map[Label]int32 // indices of next.Totals
	bins    []int32         // by bin: indices of next.Traffic, plus one
	fetched []int32         // the same for next.Fetched
	regions []*Region       // those in progress, by lane
	lanes   []*Span         // the calls in progress; nil where a lane is free
	open    int
}

// A Span is a call, from Enter on. Its other methods describe what it moves.
type Span struct {
	rank    *Rank
	call    Call
	label   Label
	plotted bool // it is on the timeline
	left    bool
}

// An Envelope describes a message by its other end.
type Envelope struct {
	Context          uint64
	Peer, Tag, Bytes int
}

// lockAndTime takes mu for a change, and returns the time.
func (r *Rank) lockAndTime() int64 {
	r.mu.Lock()
	r.now, r.changed = max(Now(), r.now+tick), true
	return r.now
}

// Begin marks the start of the rank's body.
func (r *Rank) Begin() {
	now := r.lockAndTime()
	r.next.Began = now
	r.mu.Unlock()
}

// End marks the end of the rank's body.
func (r *Rank) End() {
	now := r.lockAndTime()
	r.next.Ended = now
	r.mu.Unlock()
}

// Enter begins a call. peer may be NoPeer.
func (r *Rank) Enter(label Label, peer, tag int) *Span {
	label.Comm = label.Comm[:min(len(label.Comm), maxName)]
	s := &Span{rank: r, label: label, plotted: r.process.takeRoom()}
	now := r.lockAndTime()
	defer r.mu.Unlock()
	s.call = Call{Start: now, Lane: r.freeLane(), Peer: int32(peer), Tag: int64(tag)}
	r.lanes[s.call.Lane] = s
	if r.open++; r.open == 1 {
		r.next.BusySince = now
	}
	if !s.plotted && r.next.Cut == 0 {
		r.next.Cut = now
	}
	return s
}

func (r *Rank) freeLane() int32 {
	if r.open == len(r.lanes) {
		r.lanes = append(r.lanes, nil)
	}
	return int32(slices.Index(r.lanes, nil))
}

// Leave ends the call.
func (s *Span) Leave() {
	r := s.rank
	now := r.lockAndTime()
	defer r.mu.Unlock()
	s.left, s.call.End = true, now
	r.lanes[s.call.Lane] = nil
	if r.open--; r.open == 0 {
		r.next.Busy += now - r.next.BusySince
	}
	r.finish(s.call, s.label, s.plotted)
}

// finish puts a call or a region that has ended in the next batch, and returns its total. The caller holds mu.
func (r *Rank) finish(call Call, label Label, plotted bool) *Total {
	call.Label = r.intern(label)
	total := &r.next.Totals[call.Label]
	total.Count++
	total.Time += call.End - call.Start
	total.Bytes += call.Bytes
	if plotted {
		if r.next.Calls = append(r.next.Calls, call); len(r.next.Calls)%eagerFlush == 0 {
			r.process.sendSoon()
		}
	}
	return total
}

// Access notes the bytes that the call gives to its peer's window or to a file, and takes from there.
func (s *Span) Access(out, in int) {
	r, peer := s.rank, int(s.call.Peer)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = true
	s.addBytes(int64(out + in))
	if peer != NoPeer && out > 0 {
		r.address(peer, 1, out)
	}
	if peer != NoPeer && in > 0 {
		r.addTraffic(&r.next.Fetched, &r.fetched, peer, 1, in)
	}
}

func (r *Rank) intern(label Label) int32 {
	i, ok := r.labels[label]
	if !ok {
		i = int32(len(r.next.Totals))
		r.labels[label], r.next.Totals = i, append(r.next.Totals, Total{Label: label})
	}
	return i
}

// Send notes a message that the call starts to send.
func (s *Span) Send(e Envelope) { s.send(e, Sent, 1) }

// Withdraw takes back a Send that failed or was cancelled.
func (s *Span) Withdraw(e Envelope) { s.send(e, Withdrawn, -1) }

func (s *Span) send(e Envelope, side Side, count int64) {
	r := s.rank
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = true
	s.addBytes(count * int64(e.Bytes))
	r.address(e.Peer, count, e.Bytes)
	r.sizeCount(e.Bytes).Messages += count
	s.plotEnd(e, side, s.call.Start+1, s.call.Lane)
}

// Receive notes that the receive which the call started is done, perhaps after the call.
func (s *Span) Receive(e Envelope) {
	r := s.rank
	now := r.lockAndTime()
	defer r.mu.Unlock()
	s.addBytes(int64(e.Bytes))
	lane := s.call.Lane
	if !s.left && s.call.Peer == NoPeer {
		s.call.Peer, s.call.Tag = int32(e.Peer), int64(e.Tag)
	}
	if s.left && s.plotted {
		lane = r.freeLane()
		r.next.Calls = append(r.next.Calls, Call{
			Start: now - 1, End: now + 1, Label: r.intern(s.label), Lane: lane, Completion: true,
			Peer: int32(e.Peer), Tag: int64(e.Tag), Bytes: int64(e.Bytes),
		})
	}
	s.plotEnd(e, Received, now, lane)
}

func (s *Span) plotEnd(e Envelope, side Side, at int64, lane int32) {
	if next := &s.rank.next; s.plotted {
		next.Messages = append(next.Messages, Message{s.call.Start, at, e.Context, int64(e.Tag), int32(e.Peer), lane, side})
	}
}

func (s *Span) addBytes(n int64) {
	if r := s.rank; s.left {
		i := r.intern(s.label)
		r.next.Totals[i].Bytes += n
	} else {
		s.call.Bytes += n
	}
}

// Collective notes that the call is a collective to which the rank gives size
// bytes. blocks calls its argument for each of those that is meant for one peer.
func (s *Span) Collective(size int, blocks func(to func(peer, size int))) {
	r := s.rank
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = true
	s.addBytes(int64(size))
	r.sizeCount(size).Collectives++
	blocks(func(peer, size int) {
		if size > 0 && peer != r.next.Rank {
			r.address(peer, 1, size)
		}
	})
}

func (r *Rank) address(peer int, count int64, size int) {
	r.addTraffic(&r.next.Traffic, &r.bins, peer, count, size)
}

func (r *Rank) addTraffic(list *[]Traffic, index *[]int32, peer int, count int64, size int) {
	bin := peer / r.process.binWidth
	if bin >= len(*index) {
		*index = append(*index, make([]int32, bin+1-len(*index))...)
	}
	at := &(*index)[bin]
	if *at == 0 {
		*list = append(*list, Traffic{Bin: int32(bin)})
		*at = int32(len(*list))
	}
	t := &(*list)[*at-1]
	t.Messages, t.Bytes = t.Messages+count, t.Bytes+count*int64(size)
}

func (r *Rank) sizeCount(size int) *SizeCount {
	class := uint8(bits.Len(uint(size)))
	i := slices.IndexFunc(r.next.Sizes, func(c SizeCount) bool { return c.Class == class })
	if i < 0 {
		i, r.next.Sizes = len(r.next.Sizes), append(r.next.Sizes, SizeCount{Class: class})
	}
	return &r.next.Sizes[i]
}

// take returns what has happened since the last take, if anything has.
func (r *Rank) take() (a Activity, changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.changed {
		return a, false
	}
	a, r.changed = r.next, false
	r.next = Activity{Rank: a.Rank, State: a.State}
	clear(r.labels)
	clear(r.bins)
	clear(r.fetched)
	for _, g := range r.regions {
		if g != nil {
			a.Open = append(a.Open, OpenCall{g.call, g.label, r.busyUntil(max(Now(), r.now)) - g.busy})
		}
	}
	for _, s := range r.lanes {
		if s != nil {
			a.Open = append(a.Open, OpenCall{Call: s.call, Name: s.label})
		}
	}
	return a, true
}
