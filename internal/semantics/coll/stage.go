package coll

// A view is some of a Comm's ranks, numbered from 0, as one of them sees them.
type view struct {
	rank, size int
	root       int
	ranks      []int // the Comm's rank for each number; if nil, that is base plus the number
	base       int
	// rootRank, if ranks is set, stands in for ranks[root]: the root of a call speaks
	// for its own process and host, which saves a message.
	rootRank int
}

func (v *view) commRank(i int) int {
	switch {
	case v.ranks == nil:
		return v.base + i
	case i == v.root:
		return v.rootRank
	}
	return v.ranks[i]
}

// ahead returns the rank that is n places on, around the ring.
func (v *view) ahead(n int) int { return ((v.rank+n)%v.size + v.size) % v.size }

// A stage is what an algorithm plans: one collective among the ranks of a view.
// If the call is in place, in is out or this rank's block of it.
type stage struct {
	*builder
	view
	kind    Kind
	in, out ref
	// blockLen is the bytes of each rank's block. If they differ, cut gives the
	// offset at which each starts, and that at which the last ends.
	blockLen int
	cut      func(rank int) int
}

func (s stage) send(to int, data ref)   { s.add(step{action: doSend, peer: s.commRank(to), a: data}) }
func (s stage) recv(from int, data ref) { s.add(step{action: doRecv, peer: s.commRank(from), a: data}) }

func (s stage) sendWait(to int, data ref) {
	s.send(to, data)
	s.wait()
}

func (s stage) recvWait(from int, data ref) {
	s.recv(from, data)
	s.wait()
}

// swap sends first: the peer is waiting for that, and not for the receive to be posted.
func (s stage) swap(peer int, out, in ref) { s.shift(peer, out, peer, in) }

// shift sends to one rank, receives from another, and waits for both.
func (s stage) shift(to int, out ref, from int, in ref) {
	if out.len <= sendFirstUpTo && !out.isBlock() {
		s.send(to, out)
		s.recvWait(from, in)
	} else {
		s.recv(from, in)
		s.sendWait(to, out)
	}
}

// sendFirstUpTo is the size up to which a message waits in its receiver's ring
// anyway. A larger one is better met by a posted receive.
const sendFirstUpTo = 4 << 10

// block returns a rank's block of table.
func (s stage) block(table ref, rank int) ref {
	if table.isBlock() {
		return ref{index: int32(rank), space: table.space}
	}
	return s.blocks(table, rank, rank+1)
}

// blocks returns the blocks of the ranks from first to end-1, which table holds in order.
func (s stage) blocks(table ref, first, end int) ref {
	if s.cut == nil {
		return table.slice(first*s.blockLen, (end-first)*s.blockLen)
	}
	at := s.cut(first)
	return table.slice(at, s.cut(end)-at)
}

// rotate copies the blocks of src to dst, so that block first comes first and the rest follow around the ring.
func (s stage) rotate(dst, src ref, first int) {
	s.copy(s.blocks(dst, 0, s.size-first), s.blocks(src, first, s.size))
	s.copy(s.blocks(dst, s.size-first, s.size), s.blocks(src, 0, first))
}

// maxUnrolled is the most turns of a repeat whose steps are stored.
const maxUnrolled = 8

// repeat plans body for each turn. A long loop is planned one turn at a time as the
// call runs, so that a schedule does not grow with the ranks or the data. Either
// each turn ends with a wait, or one follows the loop. Loops do not nest.
func (s stage) repeat(turns int, body func(s stage, turn int)) {
	if turns > maxUnrolled {
		s.lazily(turns, body)
		return
	}
	for turn := range turns {
		body(s, turn)
	}
}

// later plans body only when the call gets there, and so knows the unit.
func (s stage) later(body func(s stage)) { s.lazily(1, func(s stage, _ int) { body(s) }) }

func (s stage) lazily(turns int, body func(s stage, turn int)) {
	s.add(step{action: doRepeat, count: turns, body: func(b *builder, turn int) {
		running := s
		running.builder = b
		body(running, turn)
	}})
}

// ceilDiv returns n/d, rounded up.
func ceilDiv(n, d int) int { return (n + d - 1) / d }
