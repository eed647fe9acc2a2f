//go:build cgo && (openmpi || mpich)

package spmd

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/mpjgo/mpj/hybdev"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/nativedev"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && scenarios[os.Args[1]] != nil {
		mpi.Main(func(c *mpi.Comm) error {
			if os.Getenv("PRINT_FROM_C") != "" {
				printFromC(c.Rank())
				if err := c.Barrier(); err != nil {
					return err
				}
			}
			return scenarios[os.Args[1]](c)
		})
	}
	if os.Getenv(libmpi.EnvTest) == "" {
		fmt.Println("these tests need the library's launcher: run go test on package nativedev")
		return
	}
	os.Exit(libmpi.Test(m.Run))
}

func TestConformance(t *testing.T) { devtest.Run(t, launcher(nativedev.Open, devtest.OnePerProcess)) }

func TestHybridConformance(t *testing.T) {
	uneven := map[int][]int{1: {0, 1}, 2: {0, 1, 2}, 4: {0, 2, 4}, 7: {0, 1, 5, 7}}
	devtest.Run(t, launcher(hybdev.Over(nativedev.Open), func(ranks int) []int { return uneven[ranks] }))
}

// launcher runs each job on the first processes of the world, while the rest wait.
func launcher(open xdev.Opener, place func(ranks int) []int) devtest.Launcher {
	return func(s devtest.Settings, body func(*xdev.Endpoint) error) error {
		world := libmpi.Started()
		job := xdev.Job{Starts: place(s.Ranks), Process: world.Rank, Budget: s.Budget, CPUs: s.CPUs, HostRanks: s.Ranks}
		// The waiting processes take part in each exchange, so its length comes first. 0 ends the job.
		job.Exchange = func(card []byte) ([][]byte, error) {
			if _, err := world.Allgather([]byte{byte(len(card))}); err != nil {
				return nil, err
			}
			cards, err := world.Allgather(card)
			return cards[:job.Processes()], err
		}
		meet := func() error { _, err := world.Allgather([]byte{0}); return err }
		for job.Process >= job.Processes() {
			lengths, err := world.Allgather([]byte{0})
			if err != nil || lengths[0][0] == 0 {
				return err
			}
			if _, err := world.Allgather(make([]byte, lengths[0][0])); err != nil {
				return err
			}
		}
		p, err := xdev.Open(&job, open)
		if err != nil {
			return err
		}
		errs := make(chan error)
		for _, e := range p.Endpoints() {
			go func() { errs <- body(e) }()
		}
		for range p.Endpoints() {
			if err := <-errs; err != nil {
				fmt.Println(err)
				os.Exit(1) // which is how the other processes learn of it
			}
		}
		return errors.Join(meet(), p.Close())
	}
}
