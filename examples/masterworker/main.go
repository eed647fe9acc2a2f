// Masterworker counts primes. Rank 0 hands a range of numbers to whichever
// worker asks next, so the load evens out although ranges differ in cost.
//
//	mpjrun -np 4 ./examples/masterworker -below 5000000
package main

import (
	"flag"
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

const (
	master   = 0
	taskSize = 5000
	maxBelow = 1_000_000_000 // the master's check takes a byte for each number
)

const (
	tagResult = iota // to the master: the primes in the last task; also asks for another
	tagTask          // to a worker: a task
	tagStop          // to a worker: an empty message, as no task is left
)

// A task is the numbers from From up to, but not including, To. A struct
// without pointers can be sent as it is.
type task struct{ From, To int }

func main() {
	below := flag.Int("below", 2_000_000, "count the primes below this number")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return count(world, *below) })
}

func count(world *mpi.Comm, below int) error {
	if below < 0 || below > maxBelow {
		return fmt.Errorf("-below is %d; it must be from 0 to %d", below, maxBelow)
	}
	if world.Rank() != master {
		return work(world)
	}
	primes, err := direct(world, below)
	if err != nil {
		return err
	}
	if want := sieve(below); primes != want {
		return fmt.Errorf("counted %d primes, but a sieve finds %d", primes, want)
	}
	_, err = fmt.Fprintf(world.Stdout(), "%d primes below %d: verified\n", primes, below)
	return err
}

// direct answers each result with a task until none is left, and returns the total.
func direct(world *mpi.Comm, below int) (int, error) {
	if world.Size() == 1 {
		return task{0, below}.primes(), nil
	}
	total, next := 0, 0
	result := make([]int, 1)
	for workers := world.Size() - 1; workers > 0; {
		status, err := mpi.Recv(world, result, mpi.AnySource, tagResult)
		if err != nil {
			return 0, err
		}
		total += result[0]
		if next < below {
			err = mpi.Send(world, []task{{next, min(next+taskSize, below)}}, status.Source, tagTask)
			next += taskSize
		} else {
			err = mpi.Send(world, []task{}, status.Source, tagStop)
			workers--
		}
		if err != nil {
			return 0, err
		}
	}
	return total, nil
}

// work asks for its first task by reporting no primes.
func work(world *mpi.Comm) error {
	result, tasks := make([]int, 1), make([]task, 1)
	for {
		if err := mpi.Send(world, result, master, tagResult); err != nil {
			return err
		}
		status, err := mpi.Recv(world, tasks, master, mpi.AnyTag)
		if err != nil || status.Tag == tagStop {
			return err
		}
		result[0] = tasks[0].primes()
	}
}

// primes counts by trial division.
func (t task) primes() int {
	found := 0
	for n := max(t.From, 2); n < t.To; n++ {
		d := 2
		for d*d <= n && n%d != 0 {
			d++
		}
		if d*d > n {
			found++
		}
	}
	return found
}

// sieve counts the primes below n in another way, as a check.
func sieve(n int) int {
	found := 0
	composite := make([]bool, n)
	for p := 2; p < n; p++ {
		if composite[p] {
			continue
		}
		found++
		for multiple := 2 * p; multiple < n; multiple += p {
			composite[multiple] = true
		}
	}
	return found
}
