package mpi

import (
	"cmp"
	"math"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// ProcessorName returns the name of the caller's machine, as the list of hosts has it if there is one.
func (c *Comm) ProcessorName() string { return c.core().Owner().Host }

// Version returns the version of the MPI standard whose semantics the calls have.
func Version() (major, minor int) { return 4, 1 }

// LibraryVersion names this library, and the version of its module that the program
// was built with, as in "MPJ Go v0.2.0". A copy that has none is "MPJ Go (devel)".
func LibraryVersion() string {
	path := strings.TrimSuffix(reflect.TypeFor[Comm]().PkgPath(), "/mpi")
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if used := cmp.Or(m.Replace, m); m.Path == path && used.Version != "" {
				return "MPJ Go " + used.Version
			}
		}
	}
	return "MPJ Go (devel)"
}

// Wtime returns the seconds since some moment in the past, which differs between
// processes. Setting the system's clock does not affect it.
func Wtime() float64 { return wait.Now().Seconds() }

// Wtick returns the smallest step that Wtime was seen to take, in seconds.
func Wtick() float64 { return tick() }

var tick = sync.OnceValue(func() float64 {
	least := math.Inf(1)
	for range 8 {
		from, to := wait.Now(), wait.Now()
		for to == from {
			to = wait.Now()
		}
		least = min(least, (to - from).Seconds())
	}
	return least
})
