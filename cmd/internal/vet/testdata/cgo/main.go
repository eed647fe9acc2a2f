package main

// #include <stdlib.h>
import "C"

import "github.com/mpjgo/mpj/mpi"

var rank int

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		rank = int(C.abs(C.int(world.Rank())))
		return nil
	})
}
