package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// An allocation is a cluster without sshd, whose srun is the stand-in of srunMain.
type allocation struct {
	*netns.Cluster
	site string // also holds srun
}

func newAllocation(t *testing.T, c *netns.Cluster) allocation {
	a := allocation{c, t.TempDir()}
	must(os.Symlink(app, filepath.Join(a.site, "srun")))
	return a
}

// enter gives cmd the variables in env, and what the stand-in needs.
func (a allocation) enter(cmd *exec.Cmd, env string) *exec.Cmd {
	withEnv(cmd, append(strings.Fields(env), "PATH="+a.site+":"+os.Getenv("PATH"), "STANDIN_SITE="+a.site)...)
	for i, h := range a.Hosts {
		if !strings.Contains(env, "HET_GROUP") {
			i = 0
		}
		withEnv(cmd, "STANDIN_"+h.Name+"="+standinNode(i, h))
	}
	return cmd
}

// standinNode describes h to the stand-in. A task there gets all the test's CPUs.
func standinNode(group int, h *netns.Host) string {
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	cpus := regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status)[1]
	return fmt.Sprintf("%d %s %s", group, h.Home, strings.Join(h.Command("taskset", "-c", string(cpus)).Args, " "))
}

func TestSrunLauncher(t *testing.T) {
	t.Parallel()
	c := netns.New(t, 2)
	const batch = "SLURM_JOB_NODELIST=node[0-1] SLURM_TASKS_PER_NODE=2(x2) SLURM_NTASKS=4 SLURM_NNODES=2 SLURM_NTASKS_PER_NODE=2 " +
		"SLURM_CPUS_PER_TASK=3 SLURM_GPUS=4 SLURM_MEM_PER_NODE=100 SLURM_EXPORT_ENV=NONE SLURM_HINT=nomultithread SLURM_LABELIO=1 SLURM_MPI_TYPE=pmix " +
		"SRUN_INPUT=none SRUN_OUTPUT=out SRUN_ERROR=err SLURM_KILL_BAD_EXIT=1 SLURM_WAIT=1"
	var last allocation // each job has the site to itself
	allocated := func(env string, args ...string) *exec.Cmd {
		last = newAllocation(t, c)
		return last.enter(c.Head.Command(mpjrun, args...), env)
	}
	task := func(h *netns.Host) int {
		pid, err := os.ReadFile(last.site + "/task-" + h.Name)
		must(err)
		return atoi(string(pid))
	}
	signalTasks := func(j *job, s syscall.Signal) {
		for _, h := range c.Hosts {
			j.signal(task(h), s)
		}
	}

	t.Run("batch job", func(t *testing.T) {
		script := `echo $MPJ_PROCESS $MPJ_FIRST_RANK $MPJ_LOCAL_PROCESS $(uname -n) $SLURM_CPUS_PER_TASK$SLURM_EXTERNAL_LAUNCHER$MPJ_AGENT_NODE; exec "$0" ring`
		start(t, allocated(batch, "-instances", "all", "sh", "-c", script, app)).ends(0, "").
			prints(append(ringLines(4), "0 0 0 node0 3", "1 1 1 node0 3", "2 2 0 node1 3", "3 3 1 node1 3")...)
	})
	t.Run("inside a step", func(t *testing.T) {
		const step = " SLURM_STEP_ID=0 SLURM_TASKS_PER_NODE=1 SLURM_JOB_CPUS_PER_NODE=2,1 SLURM_CPU_BIND=cores SLURM_UNBUFFEREDIO=1"
		start(t, allocated(batch+step, app, "ring")).ends(0, "").prints(ringLines(3)...)
	})
	t.Run("in a shell that is bound to one core", func(t *testing.T) {
		const shell = "SLURM_JOB_NODELIST=node0 SLURM_TASKS_PER_NODE=2 SLURM_STEP_ID=0 SLURM_CPU_BIND=cores"
		first := regexp.MustCompile(`-c (\d+)`).FindStringSubmatch(standinNode(0, c.Hosts[0]))[1]
		cmd := newAllocation(t, c).enter(c.Hosts[0].Command("taskset", "-c", first, mpjrun, "-instances", "1", "sh", "-c", `nproc; exec "$0" ring`, app), shell)
		start(t, cmd).ends(0, "").prints(append(ringLines(2), strconv.Itoa(runtime.NumCPU()))...)
	})
	t.Run("a node has no cache folder", func(t *testing.T) {
		start(t, allocated(batch+" MPJ_CACHE=/proc TMPDIR=/proc", app, "ring")).ends(1, "mpjrun: .* on node. cannot start: no folder that only you can write.*")
	})
	t.Run("a node cannot call back", func(t *testing.T) {
		must(c.Cut(c.Hosts[1], 0))
		defer func() { must(c.Mend(c.Hosts[1], 0)) }()
		start(t, allocated(batch, "-heartbeat", "3s", app, "ring")).ends(1, "mpjrun: .* on node1 cannot start: its agent cannot reach mpjrun; tried .*"+c.Head.Addr(0)+".*")
	})
	t.Run("no node can call back", func(t *testing.T) {
		testenv.Program(t, "nft")
		must(c.Head.Nft("table ip t { chain c { type filter hook input priority 0; iif eth0 meta l4proto tcp drop; }; }"))
		defer func() { must(c.Head.Nft("delete table ip t")) }()
		const failure = "mpjrun: .* its agent cannot reach mpjrun; tried .*: no answer.*"
		start(t, allocated(batch, "-np", "3", "-heartbeat", "2s", "-restarts", "1", app, "ring")).ends(1, failure+"\nmpjrun: restart 1 of 1 in 250ms\n"+failure)
	})
	t.Run("a task ends before its agent has come up", func(t *testing.T) {
		cmd := withEnv(allocated(batch, "-heartbeat", "0", app, "ring"), "STANDIN_node1=0 / false")
		start(t, cmd).ends(1, "mpjrun: srun cannot start an agent on node1: .*node1: task 1: exit status 1")
	})
	t.Run("an agent dies", func(t *testing.T) {
		j := start(t, allocated(batch, app, "block"))
		pids := j.ready(4)
		j.signal(task(c.Hosts[1]), syscall.SIGKILL)
		j.ends(1, "mpjrun: .* on node1 cannot be reached: the link to the host broke(: srun: error: node1: task 1: signal: killed)?").noSurvivors(pids)
	})
	t.Run("heterogeneous job", func(t *testing.T) {
		const groups = "SLURM_JOB_NODELIST=node0 SLURM_JOB_NODELIST_HET_GROUP_0=node0 SLURM_JOB_NODELIST_HET_GROUP_1=node1 SLURM_TASKS_PER_NODE_HET_GROUP_1=2"
		start(t, allocated(groups, "-launcher", "srun", app, "where")).ends(0, "").prints("0 node0 node0 0 3", "1 node1 node1 1 3", "2 node1 node1 1 3")
	})
	t.Run("Slurm overhears nothing", func(t *testing.T) {
		start(t, allocated(batch, "-np", "1", "sh", "-c", `echo "$1"; exec "$0" cat`, app, messageMarker)).ends(0, "").prints(messageMarker)
		heard, err := os.ReadFile(last.site + "/overheard")
		if lines := regexp.MustCompile(`(?m)^.+$`).FindAll(heard, -1); err != nil || len(lines) != 7 || len(heard) > 1000 {
			t.Errorf("want only three orders and four answers, got %.2000q, %v", heard, err)
		}
	})
	t.Run("any bytes", func(t *testing.T) {
		cmd := allocated(batch, "-np", "1", "sh", "-c", `cat; exec "$0" cat`, app)
		text := strings.Repeat(hostile+"\x00\r", 20_000)
		cmd.Stdin = strings.NewReader(text)
		if j := start(t, cmd).ends(0, ""); j.stdout.String() != text {
			t.Error(j)
		}
	})
	t.Run("the scheduler warns every task", func(t *testing.T) {
		j := start(t, allocated(batch, "-restarts", "1", app, "handle"))
		j.ready(4)
		signalTasks(j, syscall.SIGUSR1)
		j.printed("handled", 2)
		signalTasks(j, syscall.SIGTERM)
		if j.ends(143, "mpjrun: process .* was killed by SIGTERM"); strings.Count(j.stdout.String(), "handled") != 2 {
			t.Errorf("each process should get SIGUSR1 once: %v", j)
		}
	})
	t.Run("SIGTERM to everybody", func(t *testing.T) {
		cmd := allocated(batch, app, "checkpoint")
		cmd.SysProcAttr.Setpgid = true
		j := start(t, cmd)
		j.ready(4)
		signalTasks(j, syscall.SIGTERM)
		j.signal(-cmd.Process.Pid, syscall.SIGTERM)
		j.ends(7, "mpjrun: process .* exited with status 7 in mid-job").printed("saved", 2)
	})
	t.Run("restarts", func(t *testing.T) {
		start(t, allocated(batch, "-np", "3", "-restarts", "1", app, "fails-at-first", "1")).
			ends(0, "mpjrun: .* not yet\nmpjrun: restart 1 of 1 in 250ms").prints("0 after 1", "1 after 1", "2 after 1")
		start(t, allocated("SLURM_JOB_NODELIST=node[7,0] SLURM_TASKS_PER_NODE=2(x2)", "-np", "2", "-restarts", "1", app, "ring")).
			ends(0, "mpjrun: .* on node7: .*\nmpjrun: restart 1 of 1 in 250ms, without node7").prints(ringLines(2)...)
	})
	t.Run("mistakes", func(t *testing.T) {
		start(t, allocated(batch, "-launcher", "srun", "-host", "far", app)).ends(2, "mpjrun: -launcher srun: far is not a node of the allocation.*")
		j := start(t, allocated("SLURM_JOB_NODELIST=node[0,7]", app, "ring")).
			ends(1, `mpjrun: srun cannot start an agent on node7: .*Communication connection failure`)
		j.until("the steps to end", func() bool {
			return len(slices.Concat(c.Head.Processes(), c.Hosts[0].Processes(), c.Hosts[1].Processes())) == 0
		})
	})
}

// All the nodes are one namespace, with one home.
func TestSrunOnAThousandNodes(t *testing.T) {
	testenv.Long(t)
	const nodes = 1000
	c := netns.New(t, 1)
	a := newAllocation(t, c)
	run := func(count int, name string, args ...string) *job {
		cmd := a.enter(c.Head.Command(name, args...), fmt.Sprintf("SLURM_JOB_NODELIST=n[1-%d]", count))
		return start(t, withEnv(cmd, "STANDIN_ANY="+standinNode(0, c.Hosts[0])))
	}
	run(1, mpjrun, app, "ring").ends(0, "") // fills the cache
	run(nodes, mpjrun, "-shm=false", app, "ring").ends(0, "").prints(ringLines(nodes)...)

	// The stand-in does refuse an srun for each node.
	const each = `for n in $(seq 1000); do srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --nodelist=n$n --cpu-bind=none --mpi=none --mem=0 ` +
		`--kill-on-bad-exit=0 --wait=0 true </dev/null || exit; done`
	run(nodes, "sh", "-c", each).ends(1, "srun: error: RPC rate limited")
}
