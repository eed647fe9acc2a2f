package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// deaths says, by rank, at which point and step its process is killed.
type deaths map[int]string

func (d deaths) body(world *mpi.Comm) error {
	return run(world, settings{n: 23, steps: 50, every: 20, passed: func(point string, step int) {
		if d[world.Rank()] == fmt.Sprint(point, " ", step) {
			mpitest.Kill()
		}
	}})
}

func TestWithoutDeaths(t *testing.T) {
	programs.OnEveryDevice(t, 3, deaths{}.body, "3 of 3 ranks left", "verified")
	programs.Fails(t, func(c *mpi.Comm) error { return run(c, settings{n: 2}) }, "-n is 2")
}

func TestRecovery(t *testing.T) {
	const np = 5
	for _, c := range []struct {
		name   string
		deaths deaths
		backTo int
	}{
		{"between two copies", deaths{2: "step 33"}, 20},
		{"rank 0 before the first copy", deaths{0: "copy 0"}, 0},
		{"before the last agreement", deaths{4: "agree 50"}, 40},
		{"two more in the recovery", deaths{0: "step 25", 2: "deal 20", 1: "step 45"}, 40},
		{"another before the shrink", deaths{1: "step 25", 3: "shrink 20"}, 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			output := mpitest.RunProcesses(t, mpi.Config{NP: np, Survive: true}, c.deaths.body)
			_, result, _ := strings.Cut(programs.Output(t, mpi.Config{NP: 1}, deaths{}.body), ";")
			left := np - len(c.deaths)
			for _, want := range []string{fmt.Sprintf("%d ranks go back to step %d\n", left, c.backTo), fmt.Sprintf("%d of %d ranks left;%s", left, np, result)} {
				if !strings.Contains(output, want) {
					t.Errorf("the output lacks %q:\n%s", want, output)
				}
			}
		})
	}
}

func TestNeighboursDieTogether(t *testing.T) {
	output := mpitest.RunProcesses(t, mpi.Config{NP: 4, Survive: true}, func(world *mpi.Comm) error {
		fmt.Println(deaths{1: "step 25", 2: "shrink 20"}.body(world))
		return nil
	})
	if strings.Count(output, "6 rows are lost") != 2 {
		t.Errorf("both survivors should tell of rank 1's rows:\n%s", output)
	}
}
