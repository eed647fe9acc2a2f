package coll

// Alltoall with every block sent straight to its rank, at growing distances so
// that no rank is everybody's target at once: any p, any blocks, n bytes moved.
// Scattered keeps a window of transfers in flight, for p/window steps.
// Pairwise keeps one, for p-1 steps with no contention.

const window = 32

func alltoallScattered(k *call) { k.rotate(window) }
func alltoallPairwise(k *call)  { k.rotate(1) }

func (k *call) rotate(width int) {
	for first := 1; first <= k.size; first += width {
		last := min(first+width-1, k.size) // the distance k.size is the rank itself
		for d := first; d <= last; d++ {
			if from := k.ahead(-d); k.Kind == Alltoallv {
				k.recvBlock(k.Recvs[from])
			} else {
				k.recv(from, k.block(k.Recv, from))
			}
		}
		for d := first; d <= last; d++ {
			if to := k.ahead(d); k.Kind == Alltoallv {
				k.sendBlock(k.Sends[to])
			} else {
				k.send(to, k.block(k.Send, to))
			}
		}
		k.wait()
	}
}
