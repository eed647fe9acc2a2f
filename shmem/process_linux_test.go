package shmem_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

func init() {
	bodies["churn"] = churn
	bodies["cluster"] = shareAcrossHosts
}

// churn makes and frees far more memory than its process may address, and keeps using the stale slices.
func churn(world *mpi.Comm) error {
	check(unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: 8 << 30, Max: 8 << 30}))
	var stale [][]byte
	for round := range must(strconv.Atoi(os.Getenv("ROUNDS"))) {
		win, pe := must(mpi.WinAllocate[byte](world, 64<<20+round<<12)), must(shmem.New(world))
		fresh := [][]byte{win.Local(), must(shmem.Alloc[byte](pe, 1)).Local()}
		equal(fresh[0][0]+fresh[0][64<<20-1], 0)
		check(errors.Join(win.Free(), pe.Close(), world.Barrier()))
		stale = append(stale, fresh...)
		for _, s := range stale {
			s[0], s[min(len(s), 64<<20)-1] = 1, 1
		}
		check(world.Barrier())
	}
	return nil
}

func TestFreedAddressesAreUsedAgain(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector needs more addresses")
	}
	t.Parallel()
	// In the last, no process has the addresses for the heaps of all, so they fall back on messages.
	for flags, rounds := range map[string]int{"-np 2": 60, "-np 2 -instances 2": 8, "-np 8 -instances 8": 2} {
		if testenv.IsLong() {
			rounds *= 10
		}
		cmd := exec.Command(mpjrun(t), append(strings.Fields(flags), "-timeout", "60", must(os.Executable()), "churn")...)
		cmd.Env = append(os.Environ(), fmt.Sprint("ROUNDS=", rounds))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", flags, err, out)
		}
	}
}

// shareAcrossHosts updates rank 0's counters from its own process, from its host and from another host.
func shareAcrossHosts(world *mpi.Comm) error {
	const rounds = 200
	host, pe, win := must(world.SplitHost(0)), must(shmem.New(world)), must(mpi.WinAllocate[int](world, 2))
	counter, value := must(shmem.Alloc[int](pe, 1)), []int{0}
	for range rounds {
		must(shmem.FetchInc(counter, 0, 0))
		check(errors.Join(win.Lock(mpi.LockExclusive, 0), win.Get(0, 0, value), win.Flush(0)))
		value[0]++
		check(errors.Join(win.Put(0, 0, value), win.Unlock(0), win.LockAll()))
		for range 5 {
			must(win.FetchAndOp(0, 1, 1, mpi.Sum))
		}
		check(win.UnlockAll())
	}
	if check(pe.Barrier()); world.Rank() == 0 {
		n := rounds * world.Size()
		same(append(win.Local(), counter.Local()...), n, 5*n, n)
	}
	fmt.Printf("rank %d is %d of %d on its host, and shares with %d\n", world.Rank(), host.Rank(), host.Size(), pe.Shared().Size())
	return errors.Join(win.Free(), pe.Close())
}

func TestTwoHosts(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	cluster := netns.New(t, 2)
	ssh := cluster.SSH(t)
	for flags, sharing := range map[string]int{"-instances all": 2, "-instances all -shm=false": 1, "-dev gmdev": 1} {
		args := append(strings.Fields(flags), "-np", "4", "-host", "node0:2,node1:2", "-ssh", ssh, "-timeout", "60", must(os.Executable()), "cluster")
		out, err := cluster.Head.Command(mpjrun(t), args...).CombinedOutput()
		for rank := range 4 {
			if want := fmt.Sprintf("rank %d is %d of 2 on its host, and shares with %d", rank, rank%2, sharing); err != nil || !strings.Contains(string(out), want) {
				t.Fatalf("%s: got %v, and want %q in:\n%s", flags, err, want, out)
			}
		}
	}
}
