package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// deaths says, by a founder's rank, at which step its process is killed.
type deaths map[int]int

func (d deaths) body(world *mpi.Comm) error {
	return run(world, 60, func(step int) {
		if at, dies := d[world.Rank()]; dies && at == step && !world.IsNewcomer() {
			mpitest.Kill()
		}
	})
}

func TestWithoutDeaths(t *testing.T) {
	programs.OnEveryDevice(t, 3, deaths{}.body, "3 identical replicas", "verified")
}

func TestWrongResultsAreRefused(t *testing.T) {
	programs.Fails(t, func(c *mpi.Comm) error { return run(c, 0, nil) }, "-steps is 0")
	programs.Fails(t, func(c *mpi.Comm) error { return run(c, 1, func(int) {}) }, "the accuracy is")
	programs.Fails(t, func(c *mpi.Comm) error { return compareReplicas(c, model{Weights: vector{float64(c.Rank())}}) }, "differ")
}

func TestDeathsDoNotChangeTheModel(t *testing.T) {
	cfg := mpi.Config{NP: 3, Survive: true, Reproducible: true}
	for name, d := range map[string]deaths{
		"rank 0 at the start":   {0: 0},
		"in the last step":      {2: 59},
		"two at once":           {0: 20, 1: 20},
		"every founder in turn": {0: 10, 1: 20, 2: 30},
	} {
		t.Run(name, func(t *testing.T) {
			output := mpitest.RunWithRespawns(t, cfg, len(d), d.body)
			wants := []string{programs.Output(t, cfg, deaths{}.body)}
			for _, step := range d {
				wants = append(wants, fmt.Sprintf("3 ranks again at step %d\n", step))
			}
			for _, want := range wants {
				if !strings.Contains(output, want) {
					t.Errorf("the output lacks %q:\n%s", want, output)
				}
			}
		})
	}
}
