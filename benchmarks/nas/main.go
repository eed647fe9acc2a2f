// Nas runs one of four kernels of the NAS Parallel Benchmarks, written from their
// specification: EP, IS, CG and MG, in classes S, W and A.
//
//	mpjrun -np 4 ./benchmarks/nas -kernel cg -class W
//
// Rank 0 prints "nas KERNEL CLASS NP SECONDS verified". If the result is not
// the published one, the job ends with status 1 and says what differs.
//
// Each kernel runs on any number of ranks, and spreads its work and its data over
// them. The ways they divide the data are not those of NASA's own MPI programs,
// so their times compare with each other only.
package main

import (
	"flag"
	"fmt"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	kernel := flag.String("kernel", "cg", "ep, is, cg or mg")
	class := flag.String("class", "S", "the size of the problem: S, W or A")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q: use -kernel and -class", flag.Arg(0))
		}
		seconds, err := runKernel(world, *kernel, *class)
		if err != nil || world.Rank() != 0 {
			return err
		}
		_, err = fmt.Fprintf(world.Stdout(), "nas %s %s %d %.6f verified\n",
			strings.ToLower(*kernel), strings.ToUpper(*class), world.Size(), seconds)
		return err
	})
}
