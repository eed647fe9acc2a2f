package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/pool"
)

func init() {
	survivors["shrink"] = func(world *mpi.Comm) error {
		small, err := awaitDeath(world)
		// A further death makes the sum fail, and then all shrink again.
		for sum := 0; err == nil; small, err = small.Shrink() {
			sum, err = mpi.AllreduceOne(small, 1<<world.Rank(), mpi.Sum)
			if ok, err := small.Agree(err == nil); ok && err == nil {
				fmt.Fprintf(world.Stdout(), "%d with %b\n", world.Rank(), sum)
				return nil
			}
		}
		return err
	}
	survivors["shrink after SIGTERM"] = func(world *mpi.Comm) error {
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, syscall.SIGTERM)
		go func() {
			for range signals {
				fmt.Println("warned")
			}
		}()
		return survivors["shrink"](world)
	}
	survivors["unprepared"] = func(world *mpi.Comm) error {
		if _, err := awaitDeath(world); err != nil {
			return err
		}
		return world.Barrier()
	}
	survivors["shrink after an exit"] = func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			os.Exit(0)
		}
		time.Sleep(2500 * time.Millisecond) // so that the job outlasts that process's watchdog
		small, err := world.Shrink()
		if err == nil {
			fmt.Println(small.Size(), "are left")
		}
		return err
	}
	survivors["heedless"] = func(world *mpi.Comm) error {
		fmt.Fprintln(world.Stdout(), "ready", world.Rank(), os.Getpid())
		_, _ = mpi.Recv(world, []int{0}, mpi.AnySource, 0)
		return nil
	}
	survivors["loses the results"] = func(world *mpi.Comm) error {
		results, err := pool.Map(world, count(0, 9), func(_ context.Context, n int) (int, error) { return n, nil })
		if err != nil || world.Rank() != 0 {
			return err
		}
		if mpi.Restarts() == 0 {
			return errors.New("the disk is full")
		}
		fmt.Println(len(results), "results")
		return nil
	}
	survivors["stuck after"] = func(world *mpi.Comm) error {
		small, err := awaitDeath(world)
		if err == nil {
			_, err = mpi.Recv(small, []int{0}, 1-small.Rank(), 0)
		}
		return err
	}
}

// awaitDeath connects all ranks, says that they are ready, and shrinks once one has died.
func awaitDeath(world *mpi.Comm) (*mpi.Comm, error) {
	if err := mpi.Alltoall(world, make([]int, world.Size()), make([]int, world.Size())); err != nil {
		return nil, err
	}
	fmt.Fprintln(world.Stdout(), "ready", world.Rank(), os.Getpid())
	if _, err := mpi.Recv(world, []int{0}, mpi.AnySource, 0); !errors.Is(err, mpi.ErrProcFailed) {
		return nil, fmt.Errorf("the receive ended with %q", fmt.Sprint(err))
	}
	return world.Shrink()
}

func TestSurviveUnderMpjrun(t *testing.T) {
	t.Parallel()
	const died = `mpjrun: died: process 0 \(rank 0\) on \S+ `
	for name, c := range map[string]struct {
		program string
		signal  syscall.Signal
		status  int
		stderr  string
	}{
		"killed":   {"shrink", syscall.SIGKILL, 0, died + "was killed by SIGKILL"},
		"frozen":   {"shrink", syscall.SIGSTOP, 0, died + "is frozen.*"},
		"all die":  {"unprepared", syscall.SIGKILL, 137, died + `was killed by SIGKILL\n(mpjrun: died: rank [12] .*rank 0 is dead.*\n){2}mpjrun: no rank has survived`},
		"heedless": {"heedless", syscall.SIGKILL, 137, died + `was killed by SIGKILL\nmpjrun: no survivor recovered from this death .* was killed by SIGKILL`},
		"deadlock": {"stuck after", syscall.SIGKILL, 1, died + `was killed by SIGKILL\nmpjrun: deadlock(?s).*Recv.*`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			patience, check := "MPJ_DEADLOCK=0", "-check=false"
			if name == "deadlock" {
				patience, check = "MPJ_DEADLOCK=1s", "-check"
			}
			j := start(t, withEnv(command("-np", "3", "-instances", "all", "-heartbeat", "1s", check, app, c.program), "MPJ_SURVIVE=1", patience))
			pids := j.ready(3)
			j.signal(pids[0], c.signal)
			if j.ends(c.status, c.stderr).noSurvivors(pids); c.status == 0 {
				j.printed(" with 110\n", 2)
			}
		})
	}
}

func TestDeathAfterThePoolRestartsTheJob(t *testing.T) {
	t.Parallel()
	launched(t, "-survive", "-restarts", "2", "-np", "3", "-instances", "all", app, "loses the results").
		ends(0, `mpjrun: died: rank 0 .* the disk is full\nmpjrun: no survivor recovered .*\nmpjrun: restart 1 of 2 .*`).prints("9 results")
}

func TestSurviveAnExitUnderHydra(t *testing.T) {
	t.Parallel()
	cmd := netns.New(t, 1).Head.Command(testenv.Program(t, "mpiexec.mpich"), "-iface", "lo", "-n", "3", app, "shrink after an exit")
	start(t, withEnv(cmd, "MPJ_SURVIVE=1")).ends(0, `(?s).*mpj: died: process 1 .*`).prints("2 are left", "2 are left")
}

func TestInterruptEndsASurvivingJob(t *testing.T) {
	t.Parallel()
	j := launched(t, "-survive", "-np", "3", "-instances", "all", app, "shrink")
	pids := j.ready(3)
	j.signal(j.cmd.Process.Pid, syscall.SIGINT)
	j.ends(130, `mpjrun: process .* was killed by SIGINT`).noSurvivors(pids)
}

func TestSurviveIsRefused(t *testing.T) {
	t.Parallel()
	launched(t, "-survive", "-dev", "nativedev", app).ends(2, `mpjrun: nativedev cannot survive a death, since .*`)
	start(t, withEnv(command(app), "MPJ_SURVIVE=perhaps")).ends(2, `mpjrun: MPJ_SURVIVE="perhaps": give true or false.*`)
	launched(t, "-survive", "-np", "2", "-instances", "all", "false").ends(1, `mpjrun: process .* before it joined the job.*`)
}

// survivingRendezvous starts three processes in a network namespace, and returns them and their ids.
func survivingRendezvous(t *testing.T, program string) (jobs []*job, pids []int) {
	t.Helper()
	host := netns.New(t, 1).Head
	for i := range 3 {
		jobs = append(jobs, start(t, member(host.Command(app, program), "127.0.0.1:7000", i, 3, "MPJ_SURVIVE=1", "MPJ_HEARTBEAT=1s")))
	}
	for i, j := range jobs {
		pids = append(pids, j.ready(1)[i])
	}
	return jobs, pids
}

func TestProcessThatComesBackIsShutOut(t *testing.T) {
	t.Parallel()
	jobs, pids := survivingRendezvous(t, "shrink")
	jobs[1].signal(pids[1], syscall.SIGSTOP)
	jobs[2].printed("2 with 101\n", 1).ends(0, "")
	jobs[1].signal(pids[1], syscall.SIGCONT)
	jobs[0].ends(0, `mpj: died: process 1 \(rank 1\) on \S+ has been silent.*`)
	jobs[1].ends(1, `mpj: .*`).prints(fmt.Sprint("ready 1 ", pids[1]))
}

func TestDeathWithoutRecoveryFailsARendezvous(t *testing.T) {
	t.Parallel()
	jobs, pids := survivingRendezvous(t, "heedless")
	jobs[1].signal(pids[1], syscall.SIGKILL)
	jobs[0].ends(1, `mpj: died: .*\nmpj: no survivor recovered from this death .*`)
	jobs[2].ends(1, `mpj: no survivor recovered from this death .*`)
}

func TestRendezvousEndsWithItsAuthority(t *testing.T) {
	t.Parallel()
	jobs, pids := survivingRendezvous(t, "shrink")
	jobs[0].signal(pids[0], syscall.SIGKILL)
	for _, j := range jobs[1:] {
		j.ends(1, `mpj: process 0 \(rank 0\) on \S+ exited or was killed in mid-job`)
	}
}

func TestSurviveTheLossOfAHost(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 2)
	j := c.launch(t, "-survive -heartbeat 2s -np 4 -instances 2 -host node0:2,node1:2", app, "shrink")
	pids := j.ready(4)
	must(c.Cut(c.Hosts[0], 0))
	j.ends(0, `mpjrun: died: processes 0-1 \(ranks 0-1\) on node0 cannot be reached.*`).printed(" with 1100\n", 2).noSurvivors(pids)
}

func TestOnlyOneHalfOfACutNetworkGoesOn(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 2)
	must(c.AddNetwork())
	j := c.launch(t, "-survive -heartbeat 3s -iface eth1 -host node0,node1", app, "shrink")
	pids := j.ready(2)
	must(c.Cut(c.Hosts[1], 1)) // ssh is on the other network, so each half can accuse the other
	j.ends(0, `mpjrun: died: .*`).noSurvivors(pids)
	if got := strings.Count(j.stdout.String(), " with "); got != 1 {
		t.Errorf("%d halves went on: %v", got, j)
	}
}

func TestSurviveAHostThatShutsDown(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 2)
	const flags = "-survive -np 4 -instances 2 -host node0:2,node1:2"

	t.Run("its ranks die of the signal", func(t *testing.T) {
		j := c.launch(t, flags, app, "shrink")
		pids := j.ready(4)
		j.signal(agentOf(pids[0]), syscall.SIGTERM)
		j.ends(0, `(mpjrun: died: process [01] \(rank [01]\) on node0 was killed by SIGTERM\n){2}`).printed(" with 1100\n", 2).noSurvivors(pids)
	})
	t.Run("its ranks outlive their grace", func(t *testing.T) {
		j := c.launch(t, flags+" -grace 300ms", app, "shrink after SIGTERM")
		pids := j.ready(4)
		j.signal(agentOf(pids[0]), syscall.SIGTERM)
		j.ends(0, `mpjrun: died: processes 0-1 \(ranks 0-1\) on node0 had to be killed after the host's SIGTERM: it still ran 300ms later .*`)
		if j.printed(" with 1100\n", 2).noSurvivors(pids); strings.Count(j.stdout.String(), "warned") != 2 {
			t.Errorf("only the host's two ranks should get the signal: %v", j)
		}
	})
	t.Run("mpjrun gets the signal too", func(t *testing.T) {
		j := c.launch(t, flags+" -grace 2s", app, "shrink after SIGTERM")
		pids := j.ready(4)
		j.signal(agentOf(pids[0]), syscall.SIGTERM)
		j.printed("warned", 2).signal(j.cmd.Process.Pid, syscall.SIGTERM)
		if j.ends(143, `mpjrun: the job was killed after SIGTERM.*`).noSurvivors(pids); strings.Count(j.stdout.String(), "warned") != 4 {
			t.Errorf("each rank should get the signal once: %v", j)
		}
	})
}
