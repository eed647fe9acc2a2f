package coll

// The thresholds, in bytes. They start from MPICH's.
const (
	bcastPiece      = 4 << 10 // for each rank: the ring takes a step for every piece
	bcastMany       = 8       // ranks, below which a tree moves no more
	reduceShort     = 16 << 10
	allgatherShort  = 80 << 10 // of the result
	alltoallShort   = 256      // of a block, here and below
	alltoallMedium  = 32 << 10
	alltoallCombine = 8 << 10
	barrierMany     = 128 // ranks
	gatherMany      = 8   // processes, up to which a root keeps up with its messages
)

// An algorithm plans one stage, among whatever ranks the plan gives it.
type algorithm struct {
	name string
	plan func(stage)
	// when is nil for always. It may use only what all ranks of the stage agree on.
	when func(planner) bool
}

func upTo(bytes int) func(planner) bool { return func(p planner) bool { return p.in.len <= bytes } }

func blocksUpTo(bytes int) func(planner) bool {
	return func(p planner) bool { return p.blockLen <= bytes }
}

func hasManyEqualBlocks(p planner) bool {
	return p.shape.flags&isVarying == 0 && p.cut == nil && len(p.comm.leaders) > gatherMany
}

// isStreamedByPair reports whether an Allreduce is quicker through the rings, where its copies overlap.
func isStreamedByPair(p planner) bool {
	return p.size == 2 && p.in.len > reduceShort && p.in.len <= 4<<20
}

// overMessages lists the algorithms that work anywhere. The first that fits is used.
var overMessages = [kinds][]algorithm{
	Barrier: {
		{"dissemination", barrierDissemination, func(p planner) bool { return p.size <= barrierMany }},
		{"tree", barrierTree, nil},
	},
	Bcast: {
		{"binomial", bcastBinomial, func(p planner) bool { return p.out.len/p.size < bcastPiece || p.size < bcastMany }},
		{"scatter", bcastScatter, nil},
	},
	Reduce:        {{"binomial", reduceBinomial, upTo(reduceShort)}, {"halving", reduceHalving, nil}},
	Allreduce:     {{"doubling", allreduceDoubling, upTo(reduceShort)}, {"halving", reduceHalving, nil}},
	ReduceScatter: {{"halving", reduceScatterHalving, nil}},
	Scan:          {{"doubling", scanDoubling, nil}},
	Exscan:        {{"doubling", scanDoubling, nil}},
	Allgather: {
		{"bruck", allgatherBruck, func(p planner) bool { return p.out.len <= allgatherShort && p.size > 2 }},
		{"ring", allgatherRing, nil},
	},
	Allgatherv: {{"ring", allgatherRing, nil}},
	Alltoall: {
		{"bruck", alltoallBruck, func(p planner) bool { return p.blockLen <= alltoallShort && p.size >= 8 }},
		{"scattered", alltoallScattered, blocksUpTo(alltoallMedium)},
		{"pairwise", alltoallPairwise, nil},
	},
	Alltoallv: {{"scattered", alltoallScattered, nil}},
	Gather:    {{"tree", gatherBinomial, hasManyEqualBlocks}, {"linear", gatherLinear, nil}},
	Scatter:   {{"tree", scatterBinomial, hasManyEqualBlocks}, {"linear", scatterLinear, nil}},
	Exchange:  {{"exchange", exchange, nil}},
}

// inCells lists the algorithms for a blocking call among the processes of one host.
// If none fits, the processes compare their calls in the cells and go on over messages.
var inCells = [kinds][]algorithm{
	Barrier: {{"cells", barrierCells, nil}},
	Allreduce: {
		{"cells", allreduceCells, func(p planner) bool { return p.in.len*p.size <= cellsShort }},
		{"cells-segments", allreduceCellSegments, func(p planner) bool { return !p.shape.op.user() && !isStreamedByPair(p) }},
	},
	Allgather: {{"cells", allgatherCells, func(p planner) bool { return p.out.len <= cellSize }}},
	Alltoall:  {{"cells", alltoallCells, upTo(cellSize)}},
}

// inHeap has the algorithm for a blocking call whose ranks are all in one process.
var inHeap = [kinds]func(planner){
	Barrier: barrierHeap, Bcast: bcastHeap, Reduce: reduceHeap, Allreduce: reduceHeap, Allgather: allgatherHeap, Alltoall: alltoallHeap,
}

// forced is what a test asks of the choice.
type forced struct {
	algorithm string // wherever its kind is planned over messages
	flat      bool   // as one stage of all the ranks
}

// choose returns the first algorithm that fits p's stage, or nil.
func (p planner) choose(candidates []algorithm) (first *algorithm) {
	for i := range candidates {
		a := &candidates[i]
		// The trees of Gather and Scatter need equal blocks.
		if a.name == p.comm.force.algorithm && p.kind == p.shape.kind && p.shape.flags&isVarying == 0 {
			return a
		}
		if first == nil && (a.when == nil || a.when(p)) {
			first = a
		}
	}
	return first
}
