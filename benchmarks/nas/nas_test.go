package main

import (
	"errors"
	"fmt"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

var kernels = []string{"ep", "is", "cg", "mg"}

func verified(kernel, class string) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error {
		seconds, err := runKernel(world, kernel, class)
		if err == nil && seconds < 0 {
			err = fmt.Errorf("it took %v seconds", seconds)
		}
		return err
	}
}

func TestClassS(t *testing.T) {
	for _, kernel := range kernels {
		t.Run(kernel, func(t *testing.T) {
			if race.Enabled && (kernel == "ep" || kernel == "cg") {
				t.Skip("its arithmetic takes too long under the race detector")
			}
			programs.OnEveryDevice(t, 3, verified(kernel, "S"))
		})
	}
}

// With 37 ranks, some have no plane even of MG's finest grid.
func TestOtherRankCounts(t *testing.T) {
	for kernel, counts := range map[string][]int{"IS": {1, 2, 8, 37}, "CG": {1, 6}, "MG": {1, 2, 5, 8, 12, 37}} {
		for _, np := range counts {
			t.Run(fmt.Sprint(kernel, "/", np), func(t *testing.T) {
				programs.Output(t, mpi.Config{NP: np}, verified(kernel, "s"))
			})
		}
	}
}

func TestLargerClasses(t *testing.T) {
	testenv.Long(t)
	for _, class := range []string{"W", "A"} {
		for _, kernel := range kernels {
			t.Run(kernel+"/"+class, func(t *testing.T) {
				programs.Output(t, mpi.Config{NP: 4, Instances: 2}, verified(kernel, class))
			})
		}
	}
}

func TestWrongResultsAreNotVerified(t *testing.T) {
	e, i, c, m := problems["ep"]["S"].(ep), problems["is"]["S"].(is), problems["cg"]["S"].(cg), problems["mg"]["S"].(mg)
	e.pairs /= 1024
	i.tests[4].base++
	c.zeta *= 1 + 1e-9
	m.norm *= 1 + 1e-7
	for _, p := range []problem{e, i, c, m} {
		programs.Output(t, mpi.Config{NP: 2}, func(world *mpi.Comm) error {
			if _, err := p.run(world); !errors.Is(err, errNotVerified) {
				return errors.Join(fmt.Errorf("%T did not report a wrong result", p), err)
			}
			return nil
		})
	}
}

func TestUnknownNames(t *testing.T) {
	programs.Fails(t, verified("ft", "S"), "choose ep, is, cg or mg")
	programs.Fails(t, verified("ep", "B"), "choose S, W or A")
}

func TestSkipMatchesStepping(t *testing.T) {
	rng := commonSeed
	for n := range 1000 {
		if got := commonSeed.skip(n); got != rng {
			t.Fatalf("skip(%d) is %d, want %d", n, got, rng)
		}
		rng.next()
	}
}
