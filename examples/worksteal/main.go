// Worksteal counts the ways to place n queens on an n×n board. All the work starts
// on PE 0. Each PE takes tasks from the top of its own queue, and one that runs out
// steals the older half of another's, which goes on computing meanwhile.
//
//	mpjrun -np 4 ./examples/worksteal -n 14
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

// solutions[n] is the known answer.
var solutions = []int{1: 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712, 365596, 2279184, 14772512}

// splitRows is how many rows are filled by making tasks. The rest is searched in one go.
const splitRows = 3

func main() {
	n := flag.Int("n", 13, "the side of the board")
	flag.Parse()
	shmem.Main(func(pe *shmem.PE) error { return solve(pe, *n) })
}

// A board has queens in its first rows. The masks are the squares of the next row that they attack.
type board struct{ rows, columns, left, right uint32 }

func (b board) each(n int, visit func(board)) {
	for free := ^(b.columns | b.left | b.right) & (1<<n - 1); free != 0; free &= free - 1 {
		queen := free & -free
		visit(board{b.rows + 1, b.columns | queen, (b.left | queen) << 1, (b.right | queen) >> 1})
	}
}

func (b board) count(n int) (found int) {
	if int(b.rows) == n {
		return 1
	}
	b.each(n, func(next board) { found += next.count(n) })
	return found
}

// PE p's queue is its first size[0] tasks, and lock p guards it.
type queues struct {
	me    int
	tasks *shmem.Array[board]
	size  *shmem.Array[int]
	locks *shmem.Locks
}

// exchange pushes tasks on the caller's queue, and then pops one if there is any.
func (q queues) exchange(push []board) (top board, ok bool, err error) {
	if err := q.locks.Lock(q.me); err != nil {
		return top, false, err
	}
	tasks, size := q.tasks.Local(), &q.size.Local()[0]
	*size += copy(tasks[*size:], push)
	if ok = *size > 0; ok {
		*size--
		top = tasks[*size]
	}
	return top, ok, q.locks.Unlock(q.me)
}

// steal takes the older half of a victim's tasks, which are the largest.
func (q queues) steal(victim int) ([]board, error) {
	if got, err := q.locks.TryLock(victim); !got {
		return nil, err
	}
	size, err := q.size.GetOne(victim, 0)
	all, half := make([]board, size), (size+1)/2
	if size > 0 {
		err = cmp.Or(q.tasks.Get(victim, 0, all), q.tasks.Put(victim, 0, all[half:]), q.size.PutOne(victim, 0, size-half))
	}
	return all[:half], cmp.Or(err, q.locks.Unlock(victim))
}

// work runs tasks until none is left anywhere. open, on PE 0, counts those not yet finished.
func (q queues) work(n, pes int, open *shmem.Array[int], fresh []board) (found, stolen int, _ error) {
	for {
		task, ok, err := q.exchange(fresh)
		if fresh = nil; err != nil {
			return 0, 0, err
		}
		if ok {
			if int(task.rows) < min(splitRows, n) {
				task.each(n, func(next board) { fresh = append(fresh, next) })
			} else {
				found += task.count(n)
			}
			// This is complete before the new tasks can be stolen, so the count is never 0 too early.
			if _, err := shmem.FetchAdd(open, 0, 0, len(fresh)-1); err != nil {
				return 0, 0, err
			}
			continue
		}
		if left, err := shmem.Fetch(open, 0, 0); err != nil || left == 0 {
			return found, stolen, err
		}
		if fresh, err = q.steal((q.me + 1 + rand.IntN(pes-1)) % pes); err != nil {
			return 0, 0, err
		}
		if stolen += len(fresh); len(fresh) == 0 {
			time.Sleep(50 * time.Microsecond) // leave the CPU to those that have work
		}
	}
}

func solve(pe *shmem.PE, n int) error {
	if n < 1 || n >= len(solutions) {
		return fmt.Errorf("-n is %d; it must be from 1 to %d", n, len(solutions)-1)
	}
	tasks, err1 := shmem.Alloc[board](pe, n*n*n) // all that splitRows can make
	size, err2 := shmem.Alloc[int](pe, 1)
	open, err3 := shmem.Alloc[int](pe, 1)
	locks, err4 := shmem.NewLocks(pe, pe.Size())
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return err
	}
	var first []board
	if pe.Rank() == 0 {
		first, open.Local()[0] = []board{{}}, 1
	}
	if err := pe.Barrier(); err != nil {
		return err
	}
	found, stolen, err := queues{pe.Rank(), tasks, size, locks}.work(n, pe.Size(), open, first)
	if err != nil {
		return err
	}
	totals := []int{found, stolen}
	if err := shmem.Reduce(pe.World(), totals, totals, mpi.Sum); err != nil || pe.Rank() != 0 {
		return err
	}
	if totals[0] != solutions[n] {
		return fmt.Errorf("found %d solutions, and there are %d", totals[0], solutions[n])
	}
	_, err = fmt.Fprintf(pe.World().Comm().Stdout(), "%d queens have %d solutions, with %d tasks stolen: verified\n", n, totals[0], totals[1])
	return err
}
