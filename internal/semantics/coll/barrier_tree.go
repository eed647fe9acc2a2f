package coll

// Barrier up and down a binomial tree: any p. 2⌈log p⌉ steps, but only 2(p-1)
// messages, and two connections a rank on average.
func barrierTree(s stage) {
	s.upTree(func(int, int) ref { return ref{} })
	s.downTree(func(int, int) ref { return ref{} })
}
