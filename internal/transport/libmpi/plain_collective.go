//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "plain.h"
import "C"

// More collectives, named as in MPI. ReduceScatter is its block form, and ReduceScatterv the other.
const (
	Barrier            = C.MPJ_BARRIER
	Gather             = C.MPJ_GATHER
	Gatherv            = C.MPJ_GATHERV
	Scatter            = C.MPJ_SCATTER
	Scatterv           = C.MPJ_SCATTERV
	Allgatherv         = C.MPJ_ALLGATHERV
	Alltoallv          = C.MPJ_ALLTOALLV
	Alltoallw          = C.MPJ_ALLTOALLW
	ReduceScatterv     = C.MPJ_REDUCE_SCATTERV
	NeighborAllgather  = C.MPJ_NEIGHBOR_ALLGATHER
	NeighborAllgatherv = C.MPJ_NEIGHBOR_ALLGATHERV
	NeighborAlltoall   = C.MPJ_NEIGHBOR_ALLTOALL
	NeighborAlltoallv  = C.MPJ_NEIGHBOR_ALLTOALLV
	NeighborAlltoallw  = C.MPJ_NEIGHBOR_ALLTOALLW
)

// A Side is what a collective sends or receives. Count is for each rank, unless the call takes Blocks.
type Side struct {
	Elements
	Blocks []Block
}

func (s *Side) describe() C.mpj_side {
	return C.mpj_side{count: C.int(s.Count), blocks: C.int(len(s.Blocks)), _type: C.mpj_handle(s.Type)}
}

// A Call is the arguments of any collective. A broadcast's buffer is Recv, and a reduction's type is Send's.
type Call struct {
	Kind, Root int
	Op         Op
	InPlace    bool // passes MPI_IN_PLACE for Send
	Send, Recv Side
}

func (k *Call) make(c Comm, blocking bool, send, recv *C.char) C.mpj_pending {
	call := C.mpj_call{
		kind: C.int(k.Kind), blocking: flag(blocking), in_place: flag(k.InPlace), root: C.int(k.Root), op: C.mpj_handle(k.Op),
		send: k.Send.describe(), recv: k.Recv.describe(),
	}
	return C.mpj_plain_collective(C.mpj_handle(c), call, send, first(k.Send.Blocks), recv, first(k.Recv.Blocks))
}

// Collective makes a blocking call, and holds a thread until it returns.
func (c Comm) Collective(k *Call) error {
	return classify("the native collective", k.make(c, true, addressOrNil(k.Send.Data), addressOrNil(k.Recv.Data)).status.code)
}

// StartCollective makes a non-blocking call.
func (r *Request) StartCollective(c Comm, k *Call) {
	r.started("the native collective", k.make(c, false, r.pinned(k.Send.Data), r.pinned(k.Recv.Data)))
}

// addressOrNil keeps two empty buffers from having one address.
func addressOrNil(b []byte) *C.char {
	if len(b) == 0 {
		return nil
	}
	return address(b)
}
