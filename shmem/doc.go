// Package shmem is OpenSHMEM 1.5's model: each processing element (PE) has the
// same arrays, and reads and updates those of the others without their help.
//
//	shmem.Main(func(pe *shmem.PE) error {
//		counter, err := shmem.Alloc[int64](pe, 1)
//		if err != nil {
//			return err
//		}
//		ticket, err := shmem.FetchAdd(counter, 0, 0, 1) // element 0 of PE 0
//		fmt.Println("PE", pe.Rank(), "drew", ticket)
//		return err
//	})
//
// A PE is an MPI rank, so the same launcher and devices serve both, and [New]
// starts this model inside an MPI program. Every call is safe from any goroutine
// of its PE, but collective calls on one team must not overlap.
//
// Arrays are direct memory, which the race detector does not see.
// docs/one-sided.md gives the ordering rules and OpenSHMEM's names for these calls.
package shmem
