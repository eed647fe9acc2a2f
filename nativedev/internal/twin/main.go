// Twin runs the conformance cases of mpi.MainMixed on four ranks, any of which may be its twin in c/.
// Both make the same calls in the same order, and check what they get.
// With an argument, it runs that one of the scenarios.
package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"

	"github.com/mpjgo/mpj/mpi"
)

const size = 4

// The world, the caller's rank in it, and its neighbours in a ring.
var (
	world            *mpi.Comm
	rank, next, prev int
)

func main() {
	mpi.MainMixed(func(c *mpi.Comm) error {
		world, rank, next, prev = c, c.Rank(), (c.Rank()+1)%size, (c.Rank()+size-1)%size
		if len(os.Args) > 1 {
			return scenarios[os.Args[1]]()
		}
		refusals()
		modes()
		wildcards()
		probes()
		types()
		for _, nonBlocking = range []bool{false, true} {
			rooted()
			everyToEvery()
			reductions()
			operations()
			intercommunicator()
			grid()
		}
		constructors()
		alone()
		pendingAtFree()
		leaveWaiting()
		fmt.Println("Go passed")
		return nil
	})
}

// A failed check panics, which ends the job with its line.

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func equal[T any](got, want T) {
	if !reflect.DeepEqual(got, want) {
		panic(fmt.Sprintf("got %.20v, want %.20v", got, want))
	}
}

func fails(err, cause error) {
	if !errors.Is(err, cause) {
		panic(fmt.Sprintf("got the error %v, want %v", err, cause))
	}
}

// series returns n numbers from first on.
func series(first, n int) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = int32(first + i)
	}
	return s
}

func ints(numbers ...int) []int32 {
	s := make([]int32, len(numbers))
	for i, n := range numbers {
		s[i] = int32(n)
	}
	return s
}

var int32Type = mpi.TypeOf[int32]()

// everyOther returns the datatype of n int32s that have a gap after each.
func everyOther(n int) mpi.Datatype {
	return must(mpi.TypeCreateResized(must(mpi.TypeVector(n, 1, 2, int32Type)), 0, 8*n))
}
