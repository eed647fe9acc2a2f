package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// The hosts have no sshd. Srun is the stand-in of srunMain.
func TestSrunLauncher(t *testing.T) {
	t.Parallel()
	c, bin := netns.New(t, 2), t.TempDir()
	must(os.Symlink(app, filepath.Join(bin, "srun")))
	const batch = "SLURM_JOB_NODELIST=node[0-1] SLURM_TASKS_PER_NODE=2(x2) SLURM_NTASKS=4 SLURM_NNODES=2 SLURM_NTASKS_PER_NODE=2 " +
		"SLURM_CPUS_PER_TASK=3 SLURM_GPUS=4 SLURM_MEM_PER_NODE=100 SLURM_EXPORT_ENV=NONE SLURM_HINT=nomultithread SLURM_LABELIO=1 SLURM_MPI_TYPE=pmix"
	allocated := func(env string, args ...string) *exec.Cmd {
		cmd := withEnv(c.Head.Command(mpjrun, args...), append(strings.Fields(env), "PATH="+bin+":"+os.Getenv("PATH"))...)
		for i, h := range c.Hosts {
			if !strings.Contains(env, "HET_GROUP") {
				i = 0
			}
			withEnv(cmd, fmt.Sprintf("STANDIN_%s=%d %s %s", h.Name, i, h.Home, strings.Join(h.Command("env").Args, " ")))
		}
		return cmd
	}
	signalTasks := func(j *job, s syscall.Signal) {
		for _, h := range c.Hosts {
			pid, err := os.ReadFile(h.Home + "/task")
			must(err)
			j.signal(atoi(string(pid)), s)
		}
	}

	t.Run("batch job", func(t *testing.T) {
		script := `echo $MPJ_PROCESS $MPJ_FIRST_RANK $MPJ_LOCAL_PROCESS $(uname -n) $SLURM_CPUS_PER_TASK$SLURM_EXTERNAL_LAUNCHER$MPJ_AGENT_LINES; exec "$0" ring`
		start(t, allocated(batch, "-instances", "all", "sh", "-c", script, app)).ends(0, "").
			prints(append(ringLines(4), "0 0 0 node0 3", "1 1 1 node0 3", "2 2 0 node1 3", "3 3 1 node1 3")...)
	})
	t.Run("inside a step", func(t *testing.T) {
		const step = " SLURM_STEP_ID=0 SLURM_TASKS_PER_NODE=1 SLURM_JOB_CPUS_PER_NODE=2,1 SLURM_CPU_BIND=cores SLURM_UNBUFFEREDIO=1"
		start(t, allocated(batch+step, app, "ring")).ends(0, "").prints(ringLines(3)...)
	})
	t.Run("heterogeneous job", func(t *testing.T) {
		const groups = "SLURM_JOB_NODELIST=node0 SLURM_JOB_NODELIST_HET_GROUP_0=node0 SLURM_JOB_NODELIST_HET_GROUP_1=node1 SLURM_TASKS_PER_NODE_HET_GROUP_1=2"
		start(t, allocated(groups, "-launcher", "srun", app, "where")).ends(0, "").prints("0 node0 node0 0 3", "1 node1 node1 1 3", "2 node1 node1 1 3")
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
			ends(1, `mpjrun: .* srun cannot start a step on node7: .*Requested node configuration is not available`)
		j.until("the steps to end", func() bool {
			return len(slices.Concat(c.Head.Processes(), c.Hosts[0].Processes(), c.Hosts[1].Processes())) == 0
		})
	})
}
