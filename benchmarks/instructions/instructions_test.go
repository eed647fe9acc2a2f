//go:build linux && amd64 && !race

package instructions

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

// A rank is a communicator with two buffers of 8 bytes.
type rank struct {
	*mpi.Comm
	send, recv []float64
}

// A transfer makes the calls of both ranks on one goroutine, so that no instruction goes on waiting.
type transfer struct {
	budget int // about 3% over the highest count. Lower it when the count falls
	run    func(a, b *rank) error
}

var transfers = map[string]transfer{
	"Send": {595, func(a, b *rank) (err error) {
		if err = mpi.Send(a.Comm, a.send, 1, 0); err == nil {
			_, err = mpi.Recv(b.Comm, b.recv, 0, 0)
		}
		return err
	}},
	"AnySource": {1790, func(a, b *rank) (err error) {
		if err = mpi.Send(a.Comm, a.send, 1, 0); err == nil {
			_, err = mpi.Recv(b.Comm, b.recv, mpi.AnySource, 0)
		}
		return err
	}},
	"Isend": {900, func(a, b *rank) error {
		receive := mpi.Irecv(b.Comm, b.recv, 0, 0)
		return waitInTurn(mpi.Isend(a.Comm, a.send, 1, 0), receive)
	}},
	"Iallreduce": {2160, func(a, b *rank) error {
		return waitInTurn(mpi.Iallreduce(a.Comm, a.send, a.recv, mpi.Sum), mpi.Iallreduce(b.Comm, b.send, b.recv, mpi.Sum))
	}},
}

func waitInTurn(first, second *mpi.Request) error {
	if err := mpi.WaitAll(first); err != nil {
		return err
	}
	return mpi.WaitAll(second)
}

// envWork has the test binary repeat a transfer and exit. It holds the name, the ranks and a number.
// A benchmark would not do, since package testing starts collections, whose work varies.
const envWork = "MPJ_TEST_TRANSFER"

func TestMain(m *testing.M) {
	var name string
	var ranks, times int
	if _, err := fmt.Sscan(os.Getenv(envWork), &name, &ranks, &times); err != nil {
		m.Run()
	} else if err := repeat(transfers[name], ranks, times); err != nil {
		log.Fatal(err)
	}
}

// repeat opens a job whose ranks each believe that they have a core, and makes all their calls itself.
func repeat(tr transfer, ranks, times int) error {
	runtime.GOMAXPROCS(ranks)
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, ranks}, CPUs: ranks}, smpdev.Open)
	if err != nil {
		return err
	}
	all := make([]*rank, ranks)
	for i, e := range p.Endpoints() {
		err = cmp.Or(err, (&core.Rank{Endpoint: e}).Run(func(world *core.Comm) error {
			all[i] = &rank{(*mpi.Comm)(world), []float64{float64(1 - i)}, []float64{0}}
			return nil
		}))
	}
	// Rank 1 has heard from all the others, and then polled for some milliseconds.
	for i := 0; i < 8*ranks && err == nil; i++ {
		if i%ranks != 1 {
			err = transfers["AnySource"].run(all[i%ranks], all[1])
		}
	}
	for range 4 {
		time.Sleep(2 * xdev.Settle)
		for range 1000 {
			p.Device().Poll(1, false)
		}
	}
	for i := 0; i < times && err == nil; i++ {
		err = tr.run(all[0], all[1])
	}
	if err == nil && all[1].recv[0] != 1 {
		err = fmt.Errorf("rank 1 got %v", all[1].recv)
	}
	return err
}

// total returns all the instructions of a process that makes a transfer so many times.
func total(t *testing.T, name string, ranks, times int) int {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	profile := filepath.Join(t.TempDir(), "callgrind.out")
	cmd := exec.CommandContext(ctx, testenv.Program(t, "valgrind"), "--tool=callgrind", "--fair-sched=yes", "--callgrind-out-file="+profile, self)
	// Collections, preemption and the deadlock monitor come by the clock.
	cmd.Env = append(os.Environ(), "GOGC=off", "GODEBUG=asyncpreemptoff=1", "MPJ_DEADLOCK=0", fmt.Sprintf("%s=%s %d %d", envWork, name, ranks, times))
	out, err := cmd.CombinedOutput()
	found := regexp.MustCompile(`Collected : (\d+)`).FindSubmatch(out)
	if err != nil || found == nil {
		t.Fatalf("%v: %s", err, out)
	}
	n, err := strconv.Atoi(string(found[1]))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestBudgets(t *testing.T) {
	testenv.Long(t)
	const few, many = 10_000, 110_000 // the difference leaves out the start and the end
	for name, tr := range transfers {
		sizes := []int{2}
		if name == "Send" || name == "AnySource" { // the second polls every ring that is watched
			sizes = append(sizes, 64, 256)
		}
		for _, ranks := range sizes {
			t.Run(fmt.Sprintf("%s/ranks=%d", name, ranks), func(t *testing.T) {
				t.Parallel()
				count := (total(t, name, ranks, many) - total(t, name, ranks, few)) / (many - few)
				t.Logf("%d instructions", count)
				if count > tr.budget || count < tr.budget*7/8 {
					t.Errorf("the budget of %d must be at least the count, and at most a seventh over it", tr.budget)
				}
			})
		}
	}
}
