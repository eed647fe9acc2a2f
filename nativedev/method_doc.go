package nativedev

// # How messages travel
//
// The library only moves the bytes of the wire protocol, as MPI_BYTE on a communicator of its own.
// Matching, types, tags, contexts and communicators are this module's own, so MPI_TAG_UB, 32-bit
// counts and MPICH's 2,048 communicators limit nothing.
//
//	data                                 path
//	up to 8 KiB, within the eager limit  copied into a direct buffer, and received into one that is
//	                                     already posted. A blocking call is one call into C at each
//	                                     end
//	larger and contiguous                straight from its slice, in chunks of up to 4 MiB, pinned
//	                                     while the library has them
//	larger, with a datatype              packed into a direct buffer, a chunk at a time
//
// A waiting rank polls the library, and parks after a while. MPI cannot announce a message, so one
// goroutine then polls for the process, pausing for an eighth of the time that it has been idle,
// and at most 5 ms. Blocked goroutines hold no threads. The library is initialized and finalized
// on one locked thread, and Go's signal handlers are put back after it has started.
//
// # Collectives
//
// Bcast, Reduce, Allreduce, ReduceScatter, Scan, Exscan, Allgather, Alltoall and their
// non-blocking forms go to the library's own where that is faster. On each communicator, the
// library and this module each run 8 calls of a kind and size, and the faster keeps the rest. A
// trial that overlapping calls leave untimed goes to this module's algorithm. A call can go to the
// library if all of these hold:
//
//   - It is not persistent, no rank's blocking call has a context, and -reproducible is off.
//   - Each rank has a process of its own, and it is not an intercommunicator.
//   - The buffer (for Allgather and Alltoall, one block) is over 8 KiB, and the whole is under 2
//     GiB. Under 64 KiB, the call has come 16 times.
//   - The elements are numbers or booleans. Those of Bcast, Allgather and Alltoall are contiguous.
//   - The library computes the operation as Go does: BAnd, BOr, BXor; Min and Max of signed
//     integers; Sum and Prod of floats and of 32- and 64-bit integers; Sum of complex numbers.
//   - Allreduce and Allgather are in place at all ranks or none. ReduceScatter has equal shares,
//     and is not in place.
//   - The library has no other collective of the communicator, and fewer than 8 blocking ones of
//     the process. The communicator has a native twin for them or can get one: a process makes
//     none while it holds 256, those of Native included.
//
// The ranks first check that they made the same call, so a mismatch is ErrMismatch, as on any
// device. Up to 8 KiB, that check alone would take as long as this module's whole call.
//
// Timing never chooses the algorithm for sums and products of floats among more than two ranks.
// They go to the library from 64 KiB on, except for scans and, on one host, non-blocking calls.
// Their rounding can still differ when collectives overlap or native communicators run out, since
// the last condition above then fails. -reproducible prevents that.
//
// # Ending
//
// MPICH 4.0 over UCX's TCP can hang in MPI_Finalize, as it does in C. So on MPICH the processes
// first meet in a barrier outside the library, which prevents it.
