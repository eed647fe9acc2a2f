package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/runtime/internal/machines"
)

// The values of -launcher.
const (
	launcherSSH  = "ssh"
	launcherSrun = "srun"
)

// stepVariables are what srun reads as options that would shrink an agent's step, make
// it impossible, end it early or redirect its streams. sbatch and an enclosing
// step set many of them. A name stands for all that begin with it.
var stepVariables = []string{
	"SLURM_NTASKS_PER_", "SLURM_CPUS_PER_", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_THREADS_PER_CORE",
	"SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS=", "SLURM_GPU_BIND", "SLURM_MEM_PER_",
	"SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_HINT", "SLURM_DISTRIBUTION", "SLURM_EXACT", "SLURM_EXCLUSIVE",
	"SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_BCAST",
	"SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR", "SLURM_TIMELIMIT",
}

// maxArgument is what Linux allows one argument of a command, less room for an option's name.
const maxArgument = 127 << 10

// A slurmLauncher starts all agents with one srun, or one for each component of a heterogeneous job.
// An srun for each node would use up the site's ports, and its limit on calls to the controller.
type slurmLauncher struct {
	allocation    machines.Index
	heterogeneous bool
	env           []string // srun's
}

// chooseLauncher sets j.slurm if srun is to start the agents. Without -launcher
// it is, when the job needs other hosts or other cores, and all its hosts are in a Slurm allocation.
func (j *job) chooseLauncher() error {
	asked := strings.ToLower(j.config.Launcher)
	switch {
	case asked != "" && asked != launcherSSH && asked != launcherSrun:
		return fmt.Errorf("unknown -launcher %q: choose ssh or srun", j.config.Launcher)
	case asked != "" && j.config.IsNative():
		return errors.New("nativedev's processes are started by the MPI library's launcher: drop -launcher, and give its options in -mpirun")
	case asked == launcherSrun && j.config.SSH != "":
		return errors.New("-launcher srun uses no ssh: drop -ssh or -launcher")
	case asked == launcherSSH, asked == "" && (j.config.SSH != "" || j.config.IsNative() || !j.hasRemoteHost() && !j.isConfined()):
		return nil
	}
	s, err := newSlurmLauncher(j.plan.Nodes)
	if err != nil {
		if asked == "" {
			return nil
		}
		return fmt.Errorf("-launcher srun: %w", err)
	}
	for _, entry := range os.Environ() {
		if slices.ContainsFunc(stepVariables, func(prefix string) bool { return strings.HasPrefix(entry, prefix) }) {
			j.launch.Env = append(j.launch.Env, []byte(entry)) // the program still gets it
		} else {
			s.env = append(s.env, entry)
		}
	}
	// From Slurm 23.11 on, this gives the step all that the job has on the node.
	s.env = append(s.env, "SLURM_EXTERNAL_LAUNCHER=1")
	j.slurm = s
	return nil
}

// isConfined reports whether we run in a task of a step, such as the shell of srun --pty,
// that has fewer CPUs than the job has ranks. A new step gets all that the allocation has here.
func (j *job) isConfined() bool {
	_, err := exec.LookPath("srun")
	return err == nil && os.Getenv("SLURM_STEP_ID") != "" && wait.CPUs() < j.plan.Starts[len(j.plan.Starts)-1]
}

func newSlurmLauncher(nodes []hosts.Node) (*slurmLauncher, error) {
	allocation, err := machines.FromSlurm(os.Getenv)
	if err != nil {
		return nil, err
	}
	if allocation == nil {
		return nil, errors.New("there is no Slurm allocation here: run mpjrun under sbatch or salloc")
	}
	s := &slurmLauncher{allocation: machines.NewIndex(allocation), heterogeneous: allocation[len(allocation)-1].HetGroup > 0}
	seen := map[string]bool{}
	for _, n := range nodes {
		h, ok := s.allocation.Find(n.Name)
		if !ok || seen[h.Name] || n.User != "" || n.Port != 0 {
			return nil, fmt.Errorf("%s is not a node of the allocation: name its nodes as Slurm does, with no user or port", n.Target())
		}
		seen[h.Name] = true
	}
	return s, nil
}

// startSteps gives every node its agent's call, or fails the job. The caller ends the steps.
func (j *job) startSteps(nodes []*node) (end func()) {
	steps := map[int]*step{} // by component
	for _, n := range nodes {
		h, _ := j.slurm.allocation.Find(n.Name)
		if steps[h.HetGroup] == nil {
			steps[h.HetGroup] = &step{job: j, named: map[string]*node{}}
		}
		s := steps[h.HetGroup]
		s.nodes, s.named[h.Name], n.step, n.called = append(s.nodes, n), n, s, make(chan *secure.Conn, 1)
	}
	end = func() {
		for _, n := range nodes {
			n.hangUp()
		}
		for _, s := range steps {
			s.login.end()
		}
	}
	board, err := j.openSwitchboard()
	if err != nil {
		j.failNodes(nodes, err)
		return end
	}
	defer board.close()
	var starting sync.WaitGroup
	for _, s := range steps {
		starting.Go(func() { s.start(board) })
	}
	starting.Wait()
	for _, n := range nodes {
		if err := n.awaitCall(); err != nil {
			j.failNodes(nodes, n.cannotStart(err))
			break
		}
	}
	return end
}

// command returns the srun that runs stepScript on nodes, which are of one component. folder makes a temporary folder.
func (s *slurmLauncher) command(nodes []*node, folder func(name string) (string, error)) (*exec.Cmd, error) {
	path, err := exec.LookPath("srun")
	if err != nil {
		return nil, fmt.Errorf("%w: add Slurm's commands to PATH, or use -launcher ssh", err)
	}
	var names []string
	var group string
	for _, n := range nodes {
		h, _ := s.allocation.Find(n.Name)
		names, group = append(names, h.Spelling), strconv.Itoa(h.HetGroup)
	}
	list, count := strings.Join(names, ","), strconv.Itoa(len(nodes))
	if len(list) > maxArgument {
		dir, err := folder("srun")
		if err != nil {
			return nil, err
		}
		list = filepath.Join(dir, "nodes"+group)
		if err := os.WriteFile(list, []byte(strings.Join(names, "\n")+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	args := []string{
		"--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1", "--nodelist=" + list, "--job-name=mpjrun",
		"--overlap", "--mem=0", // share the job's CPUs and memory with the step that we may be in
		"--kill-on-bad-exit=0", "--wait=0", "--no-kill", // we decide what the end of one agent or node means for the others
		"--cpu-bind=none", "--mpi=none", "--export=ALL",
	}
	if s.heterogeneous {
		args = append(args, "--het-group="+group)
	}
	cmd := exec.Command(path, append(args, "/bin/sh", "-c", stepScript)...)
	cmd.Env = s.env
	signalOnOurDeath(cmd, syscall.SIGKILL)
	detach(cmd) // srun answers SIGTERM by killing its step, even if it was started with the signal ignored
	return cmd, nil
}
