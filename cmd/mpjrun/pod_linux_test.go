package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
)

func init() {
	// orphans leaves processes behind, and checks that they go while its own child's status is kept.
	acts["orphans"] = func(r rank) error {
		own := exec.Command("sh", "-c", "exit 3")
		if err := own.Start(); err != nil {
			return err
		}
		out, err := exec.Command("sh", "-c", "for i in 1 2 3; do sleep 0.1 & echo $!; done").Output()
		for pid := range strings.FieldsSeq(string(out)) {
			for state(atoi(pid)) != "" {
				time.Sleep(5 * time.Millisecond)
			}
		}
		r.say(os.Getpid(), own.Wait())
		return err
	}
	// save takes longer at each rank, and rank 0 ends the job as soon as it has saved.
	acts["save"] = func(r rank) error {
		signals := make(chan os.Signal, 2)
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
		r.say("ready", r.id, os.Getpid())
		for <-signals == syscall.SIGUSR1 {
			r.say("warned")
		}
		time.Sleep(time.Duration(r.id) * time.Second)
		r.say("saved")
		return errors.New("stopped")
	}
	// saver finishes if it finds its file. Otherwise it steps until any process has had SIGTERM, writes that, and returns nil.
	survivors["saver"] = func(world *mpi.Comm) error {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM)
		fmt.Println("ready", world.Rank(), os.Getpid())
		file := os.Getenv("SAVED")
		if _, err := os.Stat(file); err == nil {
			fmt.Println("resumed")
			return nil
		}
		for stop := false; !stop; time.Sleep(time.Millisecond) {
			var err error
			if stop, err = mpi.AllreduceOne(world, len(signals) > 0, mpi.LOr); err != nil {
				return err
			}
		}
		if world.Rank() != 0 {
			return nil
		}
		time.Sleep(100 * time.Millisecond) // the evicted pod's ranks have returned, and calls must still work
		if err := mpi.Send(world, []int{0}, 1, 0); err != nil {
			return err
		}
		return os.WriteFile(file, nil, 0o600)
	}
}

// asPID1 returns a command that runs a program as a container's first process, after more options of unshare(1).
func asPID1(t *testing.T, h *netns.Host, args ...string) *exec.Cmd {
	return h.Command(testenv.Program(t, "unshare"), append([]string{"--pid", "--kill-child", "--mount-proc"}, args...)...)
}

// pid1 returns the id, outside its namespace, of the process that asPID1 started.
func (j *job) pid1() int {
	j.Helper()
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", j.cmd.Process.Pid))
	must(err)
	return atoi(strings.TrimSpace(string(children)))
}

func TestProgramAsPID1(t *testing.T) {
	t.Parallel()
	h := netns.New(t, 1).Head
	start(t, asPID1(t, h, app, "orphans")).ends(0, "").prints("1 exit status 3")
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		j := start(t, asPID1(t, h, app, "block"))
		j.ready(1)
		j.signal(j.pid1(), s)
		// No signal can kill process 1, so Go's runtime exits instead, with a status of its own choice.
		if j.wait().cmd.ProcessState.Success() {
			t.Errorf("%v gave status 0: %v", s, j)
		}
	}
}

func TestRanksSaveTheirStateWithoutMpjrun(t *testing.T) {
	t.Parallel()
	h := netns.New(t, 1).Head
	var jobs []*job
	for i := range 2 {
		jobs = append(jobs, start(t, member(asPID1(t, h, app, "save"), "localhost:7000", i, 2, "MPJ_GRACE=50s")))
	}
	for _, j := range jobs {
		j.ready(1)
		j.signal(j.pid1(), syscall.SIGUSR1)
		j.printed("warned", 1)
	}
	for _, j := range jobs {
		j.signal(j.pid1(), syscall.SIGTERM)
	}
	for i, j := range jobs {
		j.ends(1, "mpj: rank 0 on head failed: stopped").prints(fmt.Sprint("ready ", i, " 1"), "warned", "saved")
	}
}

func TestEvictedPodsResume(t *testing.T) {
	t.Parallel()
	h, saved := netns.New(t, 1).Head, "SAVED="+t.TempDir()+"/saved"
	pods := func(program string) (jobs []*job) {
		for i := range 2 {
			cmd := member(asPID1(t, h, app, program), loopbackRendezvous, i, 2, saved, "MPJ_INDEX=", fmt.Sprint("JOB_COMPLETION_INDEX=", i))
			jobs = append(jobs, start(t, cmd))
		}
		for _, j := range jobs {
			j.ready(1)
		}
		return jobs
	}
	jobs := pods("saver")
	jobs[1].signal(jobs[1].pid1(), syscall.SIGTERM)
	for _, j := range jobs {
		j.ends(143, "mpj: process 1 .* got SIGTERM before its ranks returned.*")
	}
	for _, j := range pods("saver") {
		j.ends(0, "").printed("resumed", 1)
	}
	jobs = pods("block") // it catches no signal
	jobs[1].signal(jobs[1].pid1(), syscall.SIGTERM)
	jobs[0].ends(1, "mpj: process 1 .* exited or was killed in mid-job")
}

func TestLoopbackHasOnlyIPv6(t *testing.T) {
	t.Parallel()
	c := netns.New(t, 2)
	for i, h := range c.Hosts {
		must(h.IP(fmt.Sprintf("addr del 127.0.0.1/8 dev lo\naddr add fd77::%d/64 dev eth0 nodad", i+1)))
	}
	meet := func(address string, hosts ...*netns.Host) {
		for _, device := range []string{"niodev", "gmdev"} {
			var jobs []*job
			for i, h := range hosts {
				jobs = append(jobs, start(t, member(h.Command(app, "ring"), address, i, 2, "MPJ_DEV="+device, "MPJ_JOIN_TIMEOUT=20s")))
			}
			for i, j := range jobs {
				j.ends(0, "").prints(ringLines(2)[i])
			}
		}
	}
	meet("localhost:7000", c.Hosts[0], c.Hosts[0])
	meet(c.Hosts[0].Addr(0)+":7000", c.Hosts...)
	for _, h := range c.Hosts {
		must(h.IP("addr del " + h.Addr(0) + "/24 dev eth0"))
	}
	meet("[fd77::1]:7000", c.Hosts...)
	start(t, c.Hosts[0].Command(mpjrun, "-np", "2", "-dev", "niodev", app, "ring")).ends(0, "").prints(ringLines(2)...)
}
