// Nas runs one kernel of the NAS Parallel Benchmarks.
//
//	mpjrun -np 4 ./benchmarks/nas/cmd/nas -kernel cg -class W
//
// Rank 0 prints "nas KERNEL CLASS NP SECONDS verified". If the result is not
// the published one, the job ends with status 1 and says what differs.
package main

import (
	"flag"
	"fmt"
	"strings"

	"github.com/mpjgo/mpj/benchmarks/nas"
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
		seconds, err := nas.Run(world, *kernel, *class)
		if err != nil || world.Rank() != 0 {
			return err
		}
		_, err = fmt.Fprintf(world.Stdout(), "nas %s %s %d %.6f verified\n",
			strings.ToLower(*kernel), strings.ToUpper(*class), world.Size(), seconds)
		return err
	})
}
