//go:build linux && amd64 && !race

package instructions

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/mpi"
)

// A rank is a communicator with two buffers of 8 bytes.
type rank struct {
	*mpi.Comm
	send, recv []float64
}

// A transfer makes the calls of both ranks on one goroutine, so that no instruction goes on waiting.
type transfer struct {
	budget int // about 3% over the count. Lower it when the count falls
	run    func(a, b *rank) error
}

var transfers = map[string]transfer{
	"Send": {1560, func(a, b *rank) (err error) {
		if err = mpi.Send(a.Comm, a.send, 1, 0); err == nil {
			_, err = mpi.Recv(b.Comm, b.recv, 0, 0)
		}
		return err
	}},
	"Isend": {2240, func(a, b *rank) error {
		receive := mpi.Irecv(b.Comm, b.recv, 0, 0)
		return waitInTurn(mpi.Isend(a.Comm, a.send, 1, 0), receive)
	}},
	"Iallreduce": {7970, func(a, b *rank) error {
		return waitInTurn(mpi.Iallreduce(a.Comm, a.send, a.recv, mpi.Sum), mpi.Iallreduce(b.Comm, b.send, b.recv, mpi.Sum))
	}},
}

func waitInTurn(first, second *mpi.Request) error {
	if err := mpi.WaitAll(first); err != nil {
		return err
	}
	return mpi.WaitAll(second)
}

// envWork has the test binary repeat a transfer and exit. It holds the name and a number.
// A benchmark would not do, since package testing starts collections, whose work varies.
const envWork = "MPJ_TEST_TRANSFER"

func TestMain(m *testing.M) {
	var name string
	var times int
	if _, err := fmt.Sscan(os.Getenv(envWork), &name, &times); err != nil {
		m.Run()
	} else if err := repeat(transfers[name], times); err != nil {
		log.Fatal(err)
	}
}

func repeat(tr transfer, times int) error {
	second, finished := make(chan *rank), make(chan struct{})
	return mpi.Run(context.Background(), mpi.Config{NP: 2}, func(world *mpi.Comm) (err error) {
		own := &rank{world, []float64{float64(1 - world.Rank())}, []float64{0}}
		if world.Rank() == 1 {
			second <- own
			<-finished
			return nil
		}
		defer close(finished)
		other := <-second
		for i := 0; i < times && err == nil; i++ {
			err = tr.run(own, other)
		}
		if err == nil && other.recv[0] != 1 {
			err = fmt.Errorf("rank 1 got %v", other.recv)
		}
		return err
	})
}

// total returns all the instructions of a process that makes a transfer so many times.
func total(t *testing.T, name string, times int) int {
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
	cmd.Env = append(os.Environ(), "GOGC=off", "GODEBUG=asyncpreemptoff=1", "MPJ_DEADLOCK=0", fmt.Sprintf("%s=%s %d", envWork, name, times))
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
		t.Run(name, func(t *testing.T) {
			count := (total(t, name, many) - total(t, name, few)) / (many - few)
			t.Logf("%d instructions", count)
			if count > tr.budget || count < tr.budget*9/10 {
				t.Errorf("the budget of %d must be at least the count, and at most a tenth over it", tr.budget)
			}
		})
	}
}
