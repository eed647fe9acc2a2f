package coll

// Bcast down a binomial tree: any p. ⌈log p⌉ steps of n bytes each.
func bcastBinomial(s stage) { s.downTree(func(int, int) ref { return s.out }) }
