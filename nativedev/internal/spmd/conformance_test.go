//go:build cgo && (openmpi || mpich || mpiabi)

package spmd

import (
	"encoding/binary"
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

// jobs counts those that have been launched, which is the same in every process.
var jobs uint64

// launcher runs each job on the first processes of the world, while the rest wait.
func launcher(open xdev.Opener, place func(ranks int) []int) devtest.Launcher {
	return func(s devtest.Settings, body func(*xdev.Endpoint) error) error {
		world := libmpi.Started()
		job := xdev.Job{Starts: place(s.Ranks), Process: world.Rank, Budget: s.Budget, CPUs: s.CPUs, HostRanks: s.Ranks}
		// Its ID names a job's sockets, which those of the job before may not have closed yet.
		jobs++
		binary.LittleEndian.PutUint64(job.ID[:], jobs)
		// The waiting processes take part in each exchange, so all cards are padded to one length. An empty one ends the job.
		exchange := func(card []byte) ([][]byte, error) {
			padded := make([]byte, 1024)
			binary.LittleEndian.PutUint16(padded, uint16(copy(padded[2:], card)))
			cards, err := world.Allgather(padded)
			for i, c := range cards {
				cards[i] = c[2:][:binary.LittleEndian.Uint16(c)]
			}
			return cards[:job.Processes()], err
		}
		job.Exchange = exchange
		meet := func() error { _, err := exchange(nil); return err }
		for job.Process >= job.Processes() {
			if cards, err := exchange(nil); err != nil || len(cards[0]) == 0 {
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
