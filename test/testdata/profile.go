package main

import (
	"flag"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

var duration = flag.Duration("work", 0, "how long to compute")

func work() {
	for start := time.Now(); time.Since(start) < *duration; {
	}
}

func main() {
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if world.Rank() == 3 {
			work()
		}
		// The page's block.
		return err
	})
}
