package coll

import (
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A scratch is one of a call's temporary buffers, made on first use.
type scratch struct {
	bytes []byte
	block mpjbuf.Block // behind bytes, if that is direct memory
}

// keptScratch is the largest buffer that stays with a call for its next use.
const keptScratch = 4 << 10

// temporary returns the call's temporary buffer number i, with at least n bytes.
func (k *call) temporary(i, n int) []byte {
	for len(k.scratch) <= i {
		k.scratch = append(k.scratch, scratch{})
	}
	s := &k.scratch[i]
	if len(s.bytes) >= n {
		return s.bytes
	}
	s.block.Free()
	if *s = (scratch{}); n > keptScratch {
		k.hasLargeScratch = true
		if block, err := mpjbuf.Alloc(n); err == nil { // if the system refuses mappings, the heap may still have room
			s.bytes, s.block = block.Bytes(), block
			return s.bytes
		}
	}
	s.bytes = make([]byte, (n+63)&^63) // whole cache lines are aligned for any element
	return s.bytes
}

// The temporary buffers of tasks, which come after those of the schedule.
const (
	forPartialResult = iota
	forOperand
	forCopies
)

// taskScratch returns n bytes for one of those uses.
func (k *call) taskScratch(use, n int) []byte { return k.temporary(len(k.schedule.scratch)+use, n)[:n] }

// freeScratch frees the buffers that are too large to keep for the next call.
func (k *call) freeScratch() {
	if k.hasLargeScratch {
		k.freeLargeScratch()
	}
}

func (k *call) freeLargeScratch() {
	k.hasLargeScratch = false
	for i := range k.scratch {
		if s := &k.scratch[i]; len(s.bytes) > keptScratch {
			s.block.Free()
			*s = scratch{}
		}
	}
}

// copySends copies the blocks to send, for an Alltoallv or an Exchange that receives into the same memory.
func copySends(k *call, _ *step, _ int) {
	from, total := &k.blockArgs.Sends, 0
	for i := range from.N {
		total += from.At(i).Len
	}
	if k.copies == nil {
		k.copies = new(Blocks)
	}
	room, list := k.taskScratch(forCopies, total), k.copies.List[:0]
	for i := range from.N {
		b := from.At(i)
		held := xdev.Contiguous(room[:b.Len])
		xdev.Copy(held, b.Buffer)
		room, list = room[b.Len:], append(list, Block{Buffer: held, Type: b.Type})
	}
	for i := 0; from.Swapped && i < len(list); i += 2 {
		list[i], list[i+1] = list[i+1], list[i]
	}
	*k.copies = Blocks{N: from.N, List: list, FirstPeer: from.FirstPeer, Peers: from.Peers, Swapped: from.Swapped}
	k.sending = k.copies
}
