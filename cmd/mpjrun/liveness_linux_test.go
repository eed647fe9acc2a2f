package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

var soak = flag.Duration("soak", 2*time.Second, "how long TestSoak lasts")

// everyWay starts a job of count processes on each network device, under mpjrun and as a
// rendezvous. They run at a low priority, to leave CPU time for the tests beside them.
func everyWay(t *testing.T, host *netns.Host, count int, heartbeat string, args func(way int) []string) (ways [][]*job) {
	t.Helper()
	nice := testenv.Program(t, "nice")
	for _, dev := range []string{"niodev", "gmdev"} {
		program := func() []string { return append([]string{app}, args(len(ways))...) }
		flags := []string{"-np", fmt.Sprint(count), "-dev", dev, "-heartbeat", heartbeat, nice}
		ways = append(ways, []*job{start(t, host.Command(mpjrun, append(flags, program()...)...))})
		address, jobs := fmt.Sprint("127.0.0.1:", 7000+len(ways)), make([]*job, count)
		for i := range jobs {
			jobs[i] = start(t, member(host.Command(nice, program()...), address, i, count, "MPJ_DEV="+dev, "MPJ_HEARTBEAT="+heartbeat))
		}
		ways = append(ways, jobs)
	}
	return ways
}

func TestBusyProcessIsAlive(t *testing.T) {
	t.Parallel()
	// Process 0 of a rendezvous is its coordinator, so it takes a turn at being the busy one.
	ways := everyWay(t, netns.New(t, 1).Head, 3, "800ms", func(way int) []string { return []string{"busy", fmt.Sprint(way / 2)} })
	for _, j := range slices.Concat(ways...) {
		j.ends(0, "")
	}
}

// TestSoak stops and continues whole jobs at random, while they keep every CPU busy.
func TestSoak(t *testing.T) {
	t.Parallel()
	const heartbeat = time.Second
	finish := filepath.Join(t.TempDir(), "finish")
	var pids []int
	jobs := everyWay(t, netns.New(t, 1).Head, 2, heartbeat.String(), func(int) []string { return []string{"stream", finish, "2"} })
	for _, way := range jobs {
		for _, j := range way {
			for _, pid := range j.ready(2 / len(way)) {
				pids = append(pids, pid)
			}
		}
		if len(way) == 1 {
			pids = append(pids, way[0].cmd.Process.Pid)
		}
	}
	all := slices.Concat(jobs...)
	random := rand.New(rand.NewPCG(1, 2))
	signalAll := func(s syscall.Signal) {
		random.Shuffle(len(pids), func(a, b int) { pids[a], pids[b] = pids[b], pids[a] })
		for _, pid := range pids {
			_ = syscall.Kill(pid, s) // a job that has ended is reported below
		}
	}
	ended := func(j *job) bool {
		select {
		case <-j.exited:
			return true
		default:
			return false
		}
	}
	pause := heartbeat * 3 / 2
	for end := time.Now().Add(*soak); time.Now().Before(end) && !slices.ContainsFunc(all, ended); {
		time.Sleep(time.Duration(random.Int64N(int64(min(*soak/4, 3*heartbeat)))))
		signalAll(syscall.SIGSTOP)
		time.Sleep(pause)
		signalAll(syscall.SIGCONT)
		pause = time.Duration(random.Int64N(int64(min(*soak/4, 5*heartbeat))))
	}
	write(t, finish, "")
	for _, j := range all {
		j.ends(0, "")
	}
}

// With no limit, a process may sit in a debugger while its peer's sockets fill.
func TestNoHeartbeatWaitsForAStoppedProcess(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	finish := filepath.Join(t.TempDir(), "finish")
	ways := everyWay(t, netns.New(t, 1).Head, 2, "0", func(int) []string { return []string{"stream", finish, "0"} })
	for _, s := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		for _, way := range ways {
			last := way[len(way)-1]
			last.signal(last.ready(2 / len(way))[1], s)
		}
		time.Sleep(time.Second)
	}
	write(t, finish, "")
	for _, j := range slices.Concat(ways...) {
		j.ends(0, "")
	}
}

func TestHydraJobIsSuspended(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	finish := filepath.Join(t.TempDir(), "finish")
	j := start(t, netns.New(t, 1).Head.Command(testenv.Program(t, "mpiexec.mpich"),
		"-iface", "lo", "-n", "2", "-genv", "MPJ_HEARTBEAT", "1s", app, "stream", finish, "0"))
	pids := j.ready(2)
	for _, s := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		j.signal(pids[1], s)
		time.Sleep(100 * time.Millisecond) // the receiver's window closes
		j.signal(pids[0], s)
		if s == syscall.SIGSTOP {
			time.Sleep(4 * time.Second)
		}
	}
	write(t, finish, "")
	j.ends(0, "")
}

// ssh keeps its own network, so only the devices can notice.
func TestDataNetworkIsCutInMidStream(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 2)
	must(c.AddNetwork())
	const flags = " -heartbeat 2s -iface eth1 -host node0,node1"
	const between = `mpjrun: process \d \(rank \d\) on node\d: process failed: process \d \(rank \d\) on node\d: `
	running := map[string]*job{}
	for dev, message := range map[string]string{"niodev": "(its host has been silent for 2s|connection timed out|no route).*", "gmdev": ".*no firewall drops UDP.*"} {
		running[message] = c.launch(t, "-net "+dev+flags, app, "stream", "/no/such/file", "0")
		running[message].ready(2)
	}
	must(c.Cut(c.Hosts[1], 1))
	for message, j := range running {
		j.ends(1, between+message)
	}
}

func TestFirewallIsBlamedBetweenIdleProcesses(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	testenv.Program(t, "nft")
	c := newCluster(t, 2)
	for _, h := range c.Hosts {
		must(h.Nft("table inet wall { chain input { type filter hook input priority 0; th dport 7000-7010 drop; }; }"))
	}
	const flags = " -heartbeat 2s -ports 7000-7010 -host node0,node1"
	tcp, udp := c.launch(t, "-net niodev"+flags, app, "ring"), c.launch(t, "-net gmdev"+flags, app, "ring")
	tcp.ends(1, `mpjrun: .*tried 10\.77\.0\.[12]:70..: no answer.*check the firewall.*`)
	udp.ends(1, "mpjrun: .*no firewall drops UDP.*")
}

func TestEveryRankHearsTheFirstCause(t *testing.T) {
	t.Parallel()
	head, runs := netns.New(t, 1).Head, 1
	if testenv.IsLong() {
		runs = 10
	}
	for how, want := range map[string]struct{ cause, alive string }{
		"error": {`rank 3 on \S+ failed: disk full`, "true"}, "exit": {`process 3 \(rank 3\) on \S+ exited .*`, "false"},
	} {
		lines := regexp.MustCompile(`(?m)^(process failed: ` + want.cause + `|alive: true true true ` + want.alive + `)$`)
		for range runs {
			for _, way := range everyWay(t, head, 4, "15s", func(int) []string { return []string{"cause", how} }) {
				var out string
				for _, j := range way {
					out += j.wait().stdout.String()
				}
				if len(lines.FindAllString(out, -1)) != 6 {
					t.Fatalf("three ranks should each print both of %#q:\n%s\n%v", lines, out, way[0])
				}
			}
		}
	}
}

func TestHeartbeatsHideNoDeadlock(t *testing.T) {
	t.Parallel()
	head := netns.New(t, 1).Head
	var jobs []*job
	for i := range 2 {
		jobs = append(jobs, start(t, member(head.Command(app, "all receive"), "127.0.0.1:7000", i, 2, "MPJ_CHECK=1", "MPJ_DEADLOCK=60ms")))
	}
	for _, j := range jobs {
		j.ends(1, "(?s)mpj: deadlock.*")
	}
}

func TestTimeoutNeedsNoReader(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	must(err)
	defer r.Close()
	defer w.Close()
	cmd := command("-np", "2", "-timeout", "500ms", app, "flood", "100000")
	cmd.Stdout, cmd.Stderr = w, w
	start(t, cmd).ends(124, "")
}

func TestNoProcessRunsAloneByAccident(t *testing.T) {
	t.Parallel()
	for _, env := range []string{"MPJ_COUNT=2 MPJ_INDEX=0", "MPJ_INDEX=1", "MPJ_COUNT=two"} {
		start(t, withEnv(exec.Command(app, "ring"), strings.Fields(env)...)).ends(1, "mpj: .*set MPJ_RENDEZVOUS.*").prints("")
	}
	// What a rank starts is alone, unless a launcher comes between the two.
	head := netns.New(t, 1).Head
	for _, j := range everyWay(t, head, 2, "15s", func(int) []string { return []string{"spawn"} })[1] {
		j.ends(0, "").prints("0 got 0")
	}
	launched(t, "-np", "1", app, "run", "env", "OMPI_COMM_WORLD_SIZE=3", app, "ring").ends(1, "(?s).*mpj: .*Open MPI's mpirun.*").prints("")

	hydra := []string{testenv.Program(t, "mpiexec.mpich"), "-iface", "lo", "-pmi-port", "-n", "3", app, "ring"}
	start(t, head.Command(hydra[0], hydra[1:]...)).ends(0, "").prints(ringLines(3)...)
	start(t, head.Command(app, append([]string{"run"}, hydra...)...)).ends(0, "").prints(ringLines(3)...)
}

func TestAllEndIfOneCannotStart(t *testing.T) {
	t.Parallel()
	head := netns.New(t, 1).Head
	must(head.IP("addr del 127.0.0.1/8 dev lo\naddr del ::1/128 dev lo\naddr add 10.1.0.1/32 dev lo"))
	for env, message := range map[string]string{"": "process 0 cannot open the rendezvous", "MPJ_RANKS=none": "MPJ_RANKS="} {
		// The shell hides each process's end from Hydra, which would kill the others.
		script := fmt.Sprintf(`[ $PMI_RANK = 1 ] && export %s; "$0" ring 2>&1; echo status $?; exec sleep 1000`, cmp.Or(env, "OTHER=1"))
		j := start(t, head.Command(testenv.Program(t, "mpiexec.mpich"), "-iface", "lo", "-n", "3", "sh", "-c", script, app))
		j.printed("status 1", 3).printed(message, 3).signal(j.cmd.Process.Pid, syscall.SIGTERM)
		j.wait()
	}
}
