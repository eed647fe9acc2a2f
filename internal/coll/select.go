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
)

// A form says how an algorithm uses the placement, and so where it can run.
type form uint8

const (
	flat     form = iota // over point-to-point, anywhere
	direct               // blocking, inside one process
	twoLevel             // blocking, where some process has several ranks
	inter                // on an intercommunicator
	native               // blocking, where each rank has a process of its own
	always
)

type algorithm struct {
	name string
	form form
	run  func(*call)
	when func(*call) bool // nil for always; it may use only what all ranks agree on
}

// algorithms lists the candidates for each kind. The first that fits is used.
var algorithms [kinds][]algorithm

func init() {
	upTo := func(bytes int) func(*call) bool { return func(k *call) bool { return k.Size <= bytes } }
	across := algorithm{"between-groups", inter, betweenGroups, nil}
	library := algorithm{"native", native, viaLibrary, fitsLibrary}
	algorithms = [kinds][]algorithm{
		Barrier: {
			{"direct", direct, barrierDirect, nil},
			{"two-level", twoLevel, barrierTwoLevel, nil},
			{"dissemination", flat, barrierDissemination, func(k *call) bool { return k.size <= barrierMany }},
			{"tree", flat, barrierTree, nil},
		},
		Bcast: {
			across,
			library,
			{"direct", direct, bcastDirect, nil},
			{"two-level", twoLevel, bcastTwoLevel, nil},
			{"binomial", flat, bcastBinomial, func(k *call) bool { return k.Size/k.size < bcastPiece || k.size < bcastMany }},
			{"scatter", flat, bcastScatter, nil},
		},
		Reduce: {
			across,
			library,
			{"direct", direct, reduceDirect, nil},
			{"two-level", twoLevel, reduceTwoLevel, nil},
			{"binomial", flat, reduceBinomial, upTo(reduceShort)},
			{"halving", flat, reduceHalving, nil},
		},
		Allreduce: {
			across,
			library,
			{"direct", direct, reduceDirect, nil},
			{"two-level", twoLevel, allreduceTwoLevel, nil},
			{"doubling", flat, allreduceDoubling, upTo(reduceShort)},
			{"halving", flat, reduceHalving, nil},
		},
		ReduceScatter: {across, library, {"reduce-scatter", flat, reduceScatter, nil}},
		Scan:          {library, {"doubling", flat, scanDoubling, nil}},
		Exscan:        {library, {"doubling", flat, scanDoubling, nil}},
		Allgather: {
			library,
			{"direct", direct, allgatherDirect, nil},
			{"two-level", twoLevel, allgatherTwoLevel, nil},
			{"bruck", flat, allgatherBruck, func(k *call) bool { return k.Recv.Len <= allgatherShort }},
			{"ring", flat, allgatherRing, nil},
		},
		Allgatherv: {{"ring", flat, allgatherRing, nil}},
		Alltoall: {
			library,
			{"direct", direct, alltoallDirect, nil},
			{"two-level", twoLevel, alltoallTwoLevel, nil},
			{"bruck", flat, alltoallBruck, func(k *call) bool { return k.Size <= alltoallShort && k.size >= 8 }},
			{"scattered", flat, alltoallScattered, upTo(alltoallMedium)},
			{"pairwise", flat, alltoallPairwise, nil},
		},
		Alltoallv: {{"scattered", flat, alltoallScattered, nil}},
		Gather:    {{"exchange", flat, exchange, nil}},
		Scatter:   {{"exchange", flat, exchange, nil}},
		Exchange:  {{"exchange", flat, exchange, nil}},
		split:     {{"two-level", always, splitTwoLevel, nil}},
	}
}

// choose returns the algorithm for a call.
func choose(k *call) *algorithm {
	c := k.comm
	// The direct and two-level forms group a reduction by placement.
	regroups := k.Op.Exact || !c.Reproducible || k.Kind != Reduce && k.Kind != Allreduce
	best := flat
	switch nodes := len(c.leaders); {
	case c.Boundary != 0:
		best = inter
	case !k.blocking || !regroups:
	case nodes == 1:
		best = direct
	case nodes < k.size && (c.blocked || k.Op.commutative()):
		best = twoLevel
	case nodes == k.size && k.comm.onLibrary():
		best = native
	}
	return chooseAmong(k, best)
}

func chooseFlat(k *call) *algorithm { return chooseAmong(k, flat) }

func chooseAmong(k *call, best form) (first *algorithm) {
	for i := range algorithms[k.Kind] {
		a := &algorithms[k.Kind][i]
		if a.form != best && a.form != flat && a.form != always {
			continue
		}
		if a.name == k.comm.force && (best != inter || a.form == inter) {
			return a
		}
		if first == nil && (a.when == nil || a.when(k)) {
			if first = a; k.comm.force == "" {
				break
			}
		}
	}
	return first
}
