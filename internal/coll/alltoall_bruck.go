package coll

import "github.com/mpjgo/mpj/xdev"

// Alltoall after Bruck: any p. ⌈log p⌉ steps, each moving half of the buffer. A
// block that has d ranks to go hops once for each set bit of d.
func alltoallBruck(k *call) {
	held := xdev.Contiguous(k.scratch(k.size * k.Size))
	for d := range k.size {
		xdev.Copy(k.block(held, d), k.block(k.Send, k.ahead(d)))
	}
	out, in := k.scratch(held.Len/2), k.scratch(held.Len/2)
	for bit := 1; bit < k.size; bit *= 2 {
		n := 0
		for d := bit; d < k.size; d = (d + 1) | bit {
			n += copy(out[n:], k.block(held, d).Data)
		}
		k.recv(k.ahead(-bit), xdev.Contiguous(in[:n]))
		k.sendWait(k.ahead(bit), out[:n])
		for d, at := bit, 0; d < k.size; d = (d + 1) | bit {
			at += copy(k.block(held, d).Data, in[at:n])
		}
	}
	for d := 0; d < k.size && k.err == nil; d++ {
		xdev.Copy(k.block(k.Recv, k.ahead(-d)), k.block(held, d))
	}
}
