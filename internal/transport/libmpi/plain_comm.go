//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "plain.h"
import "C"

// A Plain is the library as a C rank finds it, but that its calls return their errors.
type Plain struct {
	World, Self Comm
	Rank, Size  int
	MaxTag      int
	stop        func() error
}

// StartPlain initializes the library, and makes no call that another process could notice.
func StartPlain() (*Plain, error) {
	w, err := initialize()
	if err != nil {
		return nil, err
	}
	var world, self C.mpj_handle
	maxTag := C.mpj_plain_open(&world, &self)
	return &Plain{Comm(world), Comm(self), w.Rank, w.Size, int(maxTag), w.Stop}, nil
}

// Stop finalizes the library.
func (p *Plain) Stop() error { return p.stop() }

// Members returns the world's ranks of c's group or, with remote, of the other group if it has one.
func (c Comm) Members(remote bool) ([]int, error) {
	n := C.mpj_group_size(C.mpj_handle(c), flag(remote))
	if n == 0 {
		return nil, nil
	}
	list, ranks := make([]C.int, 2*n), make([]int, n)
	code := C.mpj_group_ranks(C.mpj_handle(c), flag(remote), &list[0], n)
	for i := range ranks {
		ranks[i] = int(list[i])
	}
	return ranks, classify("MPI_Group_translate_ranks", code)
}

// The constructors return 0 for MPI_COMM_NULL. Their numbers fit 32 bits.

func madeBy(call string, m C.mpj_made) (Comm, error) { return Comm(m.comm), classify(call, m.code) }

// ints returns a list that is never null.
func ints(list []int) *C.int {
	converted := make([]C.int, len(list)+1)
	for i, n := range list {
		converted[i] = C.int(n)
	}
	return &converted[0]
}

func flags(list []bool) *C.int {
	converted := make([]C.int, len(list)+1)
	for i, set := range list {
		converted[i] = flag(set)
	}
	return &converted[0]
}

// Dup is MPI_Comm_dup.
func (c Comm) Dup() (Comm, error) { return madeBy("MPI_Comm_dup", C.mpj_plain_dup(C.mpj_handle(c))) }

// StartDup is MPI_Comm_idup. Once r is done, Made returns the result.
func (r *Request) StartDup(c Comm) { r.started("MPI_Comm_idup", C.mpj_plain_idup(C.mpj_handle(c))) }

// Made returns the communicator of a StartDup that has succeeded.
func (r *Request) Made() Comm { return Comm(r.state.made) }

// Split is MPI_Comm_split.
func (c Comm) Split(color, key int) (Comm, error) {
	return madeBy("MPI_Comm_split", C.mpj_plain_split(C.mpj_handle(c), C.int(color), C.int(key)))
}

// SplitHost is MPI_Comm_split_type with MPI_COMM_TYPE_SHARED.
func (c Comm) SplitHost(key int) (Comm, error) {
	return madeBy("MPI_Comm_split_type", C.mpj_plain_split_host(C.mpj_handle(c), C.int(key)))
}

// Create is MPI_Comm_create_group for some of c's ranks or, if tag is Any, MPI_Comm_create.
func (c Comm) Create(ranks []int, tag int) (Comm, error) {
	call := "MPI_Comm_create_group"
	if tag == Any {
		call = "MPI_Comm_create"
	}
	return madeBy(call, C.mpj_plain_create(C.mpj_handle(c), ints(ranks), C.int(len(ranks)), C.int(tag)))
}

// Intercomm is MPI_Intercomm_create.
func (c Comm) Intercomm(leader int, bridge Comm, remoteLeader, tag int) (Comm, error) {
	return madeBy("MPI_Intercomm_create", C.mpj_plain_intercomm(C.mpj_handle(c), C.int(leader), C.mpj_handle(bridge), C.int(remoteLeader), C.int(tag)))
}

// Merge is MPI_Intercomm_merge.
func (c Comm) Merge(high bool) (Comm, error) {
	return madeBy("MPI_Intercomm_merge", C.mpj_plain_merge(C.mpj_handle(c), flag(high)))
}

// Cart is MPI_Cart_create.
func (c Comm) Cart(dims []int, periods []bool, reorder bool) (Comm, error) {
	return madeBy("MPI_Cart_create", C.mpj_plain_cart(C.mpj_handle(c), C.int(len(dims)), ints(dims), flags(periods), flag(reorder)))
}

// CartSub is MPI_Cart_sub.
func (c Comm) CartSub(remain []bool) (Comm, error) {
	return madeBy("MPI_Cart_sub", C.mpj_plain_cart_sub(C.mpj_handle(c), flags(remain)))
}
