package coll

import (
	"iter"
	"slices"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// A Kind is a collective operation.
type Kind uint8

// The kinds. Exchange is any other collective that only moves listed blocks.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	Allreduce
	ReduceScatter
	Scan
	Exscan
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Gather
	Scatter
	Exchange
	split
	kinds
)

var kindNames = [kinds]string{
	"Barrier", "Bcast", "Reduce", "Allreduce", "ReduceScatter", "Scan", "Exscan", "Allgather", "Allgatherv",
	"Alltoall", "Alltoallv", "Gather", "Scatter", "a neighbour collective or another exchange", "a communicator's constructor",
}

func (k Kind) String() string { return kindNames[min(k, kinds-1)] }

// Reduces reports whether the kind takes an operation.
func (k Kind) Reduces() bool { return Reduce <= k && k <= Exscan }

// Args are one rank's arguments to a collective, already checked. Ranks are
// those of the Comm. A buffer that this rank does not use is empty.
type Args struct {
	Kind Kind
	// InPlace says that the data to send lies in the memory to be received into.
	InPlace bool
	// Varying says that the blocks differ in size, and that the call has BlockArgs.
	Varying bool
	// Root is the root, if the kind has one. Between two groups, only the root
	// and the other group know it; for the rest of its own it is negative.
	Root int
	Type datatype.Type
	// Size is the bytes that all ranks must agree on: the buffer's, or one block's.
	Size       int
	Send, Recv xdev.Buffer
	Op         Op

	result *splitResult
}

// BlockArgs are the further arguments of a call that is Varying: its blocks. Those of a ReduceScatter are in
// Sends. For an Exchange, two blocks with the same peer are matched in order.
type BlockArgs struct{ Sends, Recvs Blocks }

// A Block is one rank's part of a buffer.
type Block struct {
	xdev.Buffer
	Type datatype.Type
	Peer int // negative for none
}

// Blocks cuts a buffer into N blocks. It works from the caller's own counts, so a
// call needs no table of all ranks. Each goroutine that calls At needs its own copy.
type Blocks struct {
	N    int
	Span xdev.Buffer
	Type datatype.Type
	// Counts and Displs are in units of Unit bytes. Without Counts, each block is
	// one unit. Without Displs, the blocks follow each other.
	Unit           int
	Counts, Displs []int
	// Repeated makes every block the whole of Span.
	Repeated bool
	// Layouts, if set, gives each block its own, and Counts are instances of those. Span is
	// then contiguous, and without Displs every block starts at its start.
	Layouts []*datatype.Layout
	// List, if set, has each block's buffer and type, in place of the fields above.
	List []Block
	// Block i is for Peers[i] or, without Peers, for FirstPeer+i.
	FirstPeer int
	Peers     []int
	// Swapped exchanges each even block with the next, peers included.
	Swapped bool

	index, offset int // where the block that was asked for last starts, in units
}

// At returns block i. Asking for a neighbour of the last one takes constant time.
func (b *Blocks) At(i int) (block Block) {
	b.Get(&block, i)
	return block
}

// Get sets the empty block to At(i).
func (b *Blocks) Get(block *Block, i int) {
	if b.Swapped {
		i ^= 1
	}
	if block.Type, block.Peer = b.Type, b.FirstPeer+i; b.Peers != nil {
		block.Peer = b.Peers[i]
	}
	switch {
	case b.List != nil:
		block.Buffer, block.Type = b.List[i].Buffer, b.List[i].Type
	case b.Layouts != nil:
		b.typed(block, i)
	case b.Repeated:
		slice(&block.Buffer, &b.Span, 0, b.Span.Len)
	case b.Counts == nil:
		slice(&block.Buffer, &b.Span, i*b.Unit, b.Unit)
	case b.Counts[i] == 0:
	case b.Displs != nil:
		slice(&block.Buffer, &b.Span, b.Displs[i]*b.Unit, b.Counts[i]*b.Unit)
	default:
		slice(&block.Buffer, &b.Span, b.start(i), b.Counts[i]*b.Unit)
	}
}

// typed is Get for a block that has its own layout. Package mpi has checked that it fits Span.
func (b *Blocks) typed(block *Block, i int) {
	if b.Counts[i] == 0 {
		return
	}
	layout, data := b.Layouts[i], b.Span.Data
	if b.Displs != nil {
		data = data[min(b.Displs[i], len(data)/b.Unit)*b.Unit:]
	}
	if block.Type, block.Len = layout.Elem(), b.Counts[i]*layout.Size(); block.Len == 0 || layout.Dense() {
		block.Data = data[:block.Len]
	} else {
		block.Data, block.Layout = data, layout
	}
}

// start returns the bytes before block i, up to N, if the blocks follow each other.
func (b *Blocks) start(i int) int {
	for ; b.index < i; b.index++ {
		b.offset += b.Counts[b.index]
	}
	for ; b.index > i; b.index-- {
		b.offset -= b.Counts[b.index-1]
	}
	return b.offset * b.Unit
}

// All yields the blocks that have a peer.
func (b Blocks) All() iter.Seq[Block] {
	return func(yield func(Block) bool) {
		for i := range b.N {
			if block := b.At(i); block.Peer >= 0 && !yield(block) {
				return
			}
		}
	}
}

// keepCounts copies the caller's counts into room, and its layouts too, since the caller may change them
// while a non-blocking call goes on. It returns the longer room.
func (b *Blocks) keepCounts(room []int) []int {
	b.Layouts = slices.Clone(b.Layouts)
	for _, list := range [...]*[]int{&b.Counts, &b.Displs} {
		if at := len(room); *list != nil {
			room = append(room, *list...)
			*list = slices.Clip(room[at:])
		}
	}
	return room
}
