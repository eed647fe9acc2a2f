package core

import (
	"reflect"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// The library's own messages are mostly short lists of words, which are int64s. These functions return causes.

var (
	wordType, _ = datatype.TypeOf[int64]()
	byteType, _ = datatype.TypeOf[byte]()
)

func wordBuffer(words []int64) xdev.Buffer { return xdev.Contiguous(raw.Bytes(words)) }

func wordTransfer(k Call, m Mode, words []int64) *Transfer {
	return &Transfer{Call: k, Mode: m, Type: wordType, Buffer: wordBuffer(words)}
}

func (c *Comm) sendWords(words []int64, dest, tag int) error {
	_, err := c.Do(wordTransfer(Call{"Send to", dest, tag}, Standard, words))
	return CauseOf(err)
}

func (c *Comm) recvWords(words []int64, source, tag int) error {
	_, err := c.Do(wordTransfer(Call{"Recv from", source, tag}, Receiving, words))
	return CauseOf(err)
}

func (c *Comm) swapWords(out, in []int64, peer, tag int) error {
	_, sendErr, recvErr := c.exchange(wordTransfer(Call{"Sendrecv to", peer, tag}, Standard, out), wordTransfer(Call{"Sendrecv from", peer, tag}, Receiving, in))
	if sendErr != nil {
		return CauseOf(sendErr)
	}
	return CauseOf(recvErr)
}

func (c *Comm) bcastWords(words []int64, root int) error {
	return CauseOf(c.Run("Bcast", &coll.Args{Kind: coll.Bcast, Root: root, Type: wordType, Size: 8 * len(words), Recv: wordBuffer(words)}, nil, nil))
}

// BcastBytes returns the root's data, whose length the others need not know.
func (c *Comm) BcastBytes(data []byte, root int) ([]byte, error) {
	size := []int64{int64(len(data))}
	if err := c.bcastWords(size, root); err != nil {
		return nil, err
	}
	if c.Rank() != root {
		data = make([]byte, size[0])
	}
	return data, CauseOf(c.Run("Bcast", &coll.Args{Kind: coll.Bcast, Root: root, Type: byteType, Size: len(data), Recv: xdev.Contiguous(data)}, nil, nil))
}

// GatherWords returns each rank's word at the root, and nil elsewhere.
func (c *Comm) GatherWords(word int64, root int) (all []int64, err error) {
	if c.Rank() == root {
		all = make([]int64, c.Size())
	}
	a := coll.Args{Kind: coll.Gather, Root: root, Type: wordType, Size: 8, Send: wordBuffer([]int64{word}), Recv: wordBuffer(all)}
	return all, CauseOf(c.Run("Gather", &a, nil, nil))
}

// SumBefore returns the sum of the lower ranks' words.
func (c *Comm) SumBefore(word int64) (int64, error) {
	sum := []int64{0}
	op := coll.Op{Builtin: kernel.Sum, Kernel: kernel.Lookup(kernel.Sum, reflect.Int64), Exact: true}
	err := c.Run("Scan", &coll.Args{Kind: coll.Scan, Type: wordType, Size: 8, Send: wordBuffer([]int64{word}), Recv: wordBuffer(sum), Op: op}, nil, nil)
	return sum[0] - word, CauseOf(err)
}

func greatestOp() coll.Op {
	return coll.Op{Builtin: kernel.Max, Kernel: kernel.Lookup(kernel.Max, reflect.Int64), Exact: true}
}

// Greatest sets each value to its greatest over all ranks, of both groups if there are two.
func (c *Comm) Greatest(values []int64) error {
	if err := c.UsableUnmixed(); err != nil {
		return err
	}
	for range 1 + min(1, c.coll.Boundary) {
		most := make([]int64, len(values))
		a := coll.Args{Kind: coll.Allreduce, Type: wordType, Size: 8 * len(values), Send: wordBuffer(values), Recv: wordBuffer(most), Op: greatestOp()}
		if err := c.Run("Allreduce", &a, nil, nil); err != nil {
			return CauseOf(err)
		}
		for i := range values {
			values[i] = max(values[i], most[i])
		}
	}
	return nil
}

// Digest condenses numbers, so that ranks can compare long lists cheaply.
func Digest(numbers ...int) int64 {
	const odd = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio
	h := uint64(len(numbers))
	for _, n := range numbers {
		h = (h + uint64(n) + 1) * odd
		h = (h ^ h>>32) * odd
		h ^= h >> 29
	}
	return int64(h)
}
