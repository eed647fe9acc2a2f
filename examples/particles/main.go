// Particles moves particles through a periodic square that is cut into one tile for
// each rank. After every step, those that have left a tile migrate to their new owner,
// which knows neither who sends nor how many.
//
//	mpjrun -np 6 ./examples/particles -n 100000 -steps 200
package main

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	n := flag.Int("n", 100_000, "how many particles there are")
	steps := flag.Int("steps", 100, "how many steps they take")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return simulate(world, *n, *steps) })
}

// A particle has no pointers, so a slice of them can be sent as it is.
type particle struct {
	ID       int
	Position [2]float64 // from 0 up to 1
	Velocity [2]float64 // for each step
}

// newParticle depends only on the id, so that any rank can check any particle.
func newParticle(id int) particle {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	p := particle{ID: id}
	for d := range p.Position {
		p.Position[d], p.Velocity[d] = random.Float64(), 0.01*random.NormFloat64()
	}
	return p
}

func (p *particle) move() {
	for d, v := range p.Velocity {
		p.Position[d] += v - math.Floor(p.Position[d]+v)
	}
}

// owner returns the rank whose tile holds p, on a grid of tiles in row-major order.
func (p *particle) owner(dims []int) (rank int) {
	for d, n := range dims {
		rank = rank*n + min(int(p.Position[d]*float64(n)), n-1)
	}
	return rank
}

func simulate(world *mpi.Comm, n, steps int) error {
	if n < 0 || steps < 0 {
		return fmt.Errorf("-n is %d and -steps %d; neither may be negative", n, steps)
	}
	dims := make([]int, 2)
	if err := mpi.DimsCreate(world.Size(), dims); err != nil {
		return err
	}
	var mine []particle
	for id := world.Rank(); id < n; id += world.Size() {
		mine = append(mine, newParticle(id))
	}
	mine, err := migrate(world, mine, dims)
	for step := 0; step < steps && err == nil; step++ {
		for i := range mine {
			mine[i].move()
		}
		mine, err = migrate(world, mine, dims)
	}
	if err != nil {
		return err
	}

	tiles, err := mpi.GatherSlices(world, mine, 0)
	if err != nil || world.Rank() != 0 {
		return err
	}
	if err := verify(tiles, dims, n, steps); err != nil {
		return err
	}
	_, err = fmt.Fprintf(world.Stdout(), "%d particles took %d steps on %d x %d tiles: verified\n", n, steps, dims[0], dims[1])
	return err
}

// migrate sends each particle to its owner, and returns those that are now the caller's.
func migrate(world *mpi.Comm, particles []particle, dims []int) ([]particle, error) {
	staying, leaving := particles[:0], map[int][]particle{}
	for _, p := range particles {
		if owner := p.owner(dims); owner == world.Rank() {
			staying = append(staying, p)
		} else {
			leaving[owner] = append(leaving[owner], p)
		}
	}
	arriving, err := mpi.AlltoallSparse(world, leaving)
	for _, some := range arriving {
		staying = append(staying, some...)
	}
	return staying, err
}

// verify checks that each particle is on one tile, and is where it would have got to on a single rank.
func verify(tiles [][]particle, dims []int, n, steps int) error {
	seen := map[int]bool{}
	for rank, tile := range tiles {
		for _, p := range tile {
			want := newParticle(p.ID)
			for range steps {
				want.move()
			}
			if p != want || p.owner(dims) != rank || seen[p.ID] {
				return fmt.Errorf("rank %d has %v; rank %d alone should have %v", rank, p, want.owner(dims), want)
			}
			seen[p.ID] = true
		}
	}
	if len(seen) != n {
		return fmt.Errorf("%d of %d particles are left", len(seen), n)
	}
	return nil
}
