//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

const markup = "</title><script>alert(1)</script><img src=x onerror=alert(2)>\"'\\&amp;{{.}}\n\x00\xff\u202e"

// As "app mpi NAME", the test binary runs one of these.
var bodies = map[string]func(*mpi.Comm) error{
	"mix": mix, "kinds": everyKind, "burn": burn,
	"pingpong": func(world *mpi.Comm) (err error) {
		for i, peer := 0, 1-world.Rank(); i < 2*atoi(os.Args[3]) && err == nil; i++ {
			if i%2 == world.Rank() {
				err = mpi.Send(world, make([]byte, 8), peer, i)
			} else {
				_, err = mpi.Recv(world, make([]byte, 8), peer, i)
			}
		}
		return err
	},
	"stuck": func(world *mpi.Comm) error {
		if err := world.Barrier(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("ready 0", os.Getpid())
			if os.Args[3] == "error" {
				return errors.New(markup)
			}
			time.Sleep(time.Hour)
		}
		_, err := mpi.Recv(world, []int{0}, 0, 7)
		return err
	},
}

func init() {
	if filepath.Base(os.Args[0]) == "app" && len(os.Args) > 2 && os.Args[1] == "mpi" {
		mpi.Main(bodies[os.Args[2]])
	}
}

// mixArrows counts the messages that each rank of mix sends and has received.
const mixArrows = 6

// mix sends messages whose sizes all differ, so that an arrow between the wrong ends shows.
func mix(world *mpi.Comm) error {
	size := world.Size()
	backwards, err := world.Split(0, -world.Rank())
	if err != nil {
		return err
	}
	backwards.SetName(markup)
	next, last := (backwards.Rank()+1)%size, (backwards.Rank()+size-1)%size
	var reqs []*mpi.Request
	for i := range 3 {
		reqs = append(reqs, mpi.Irecv(backwards, make([]byte, 100), []int{last, mpi.AnySource, last}[i], []int{5, 5, mpi.AnyTag}[i]))
	}
	for i := range 3 {
		err = errors.Join(err, mpi.Send(backwards, make([]byte, 1+i), next, 5))
	}
	err = errors.Join(err, mpi.WaitAll(reqs[2], reqs[1], reqs[0]), mpi.Send(world, []int{1}, mpi.ProcNull, 0))

	withdrawn := mpi.Issend(world, make([]byte, 999), world.Rank(), 6)
	withdrawn.Cancel()
	if _, cancelErr := withdrawn.Wait(); !errors.Is(cancelErr, mpi.ErrCancelled) {
		return fmt.Errorf("the cancelled send ended with %w", cancelErr)
	}
	var wg sync.WaitGroup
	var errs [2]error
	wg.Go(func() { _, errs[0] = mpi.Recv(world, make([]byte, 100), world.Rank(), 6) })
	errs[1] = mpi.Ssend(world, make([]byte, 10), world.Rank(), 6)
	wg.Wait()

	for _, n := range []int{20, 200 << 10} {
		_, exchangeErr := mpi.Sendrecv(backwards, make([]byte, n), last, 1, make([]byte, n), next, 1)
		err = errors.Join(err, exchangeErr)
	}
	return errors.Join(err, errs[0], errs[1], mpi.Alltoall(world, make([]int32, size), make([]int32, size)))
}
