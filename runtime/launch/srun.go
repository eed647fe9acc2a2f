package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// The values of -launcher.
const (
	launcherSSH  = "ssh"
	launcherSrun = "srun"
)

// stepVariables are what srun reads as options that would shrink an agent's step, make
// it impossible on one node, or redirect its streams. sbatch and an enclosing
// step set many of them. A name stands for all that begin with it.
var stepVariables = []string{
	"SLURM_NTASKS_PER_", "SLURM_CPUS_PER_", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_THREADS_PER_CORE",
	"SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS=", "SLURM_GPU_BIND", "SLURM_MEM_PER_",
	"SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_HINT", "SLURM_DISTRIBUTION", "SLURM_EXACT", "SLURM_EXCLUSIVE",
	"SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_BCAST",
}

// A slurmLauncher starts each agent as a job step of one task, whose standard
// streams are the link. So no host has to reach mpjrun over the network.
type slurmLauncher struct {
	allocation    hosts.Index
	heterogeneous bool
	env           []string // srun's
}

// chooseLauncher sets j.slurm if srun is to start the agents. Without -launcher
// it is, when the job needs other hosts and they are all in a Slurm allocation.
func (j *job) chooseLauncher() error {
	asked := strings.ToLower(j.config.Launcher)
	switch {
	case asked != "" && asked != launcherSSH && asked != launcherSrun:
		return fmt.Errorf("unknown -launcher %q: choose ssh or srun", j.config.Launcher)
	case asked != "" && j.native():
		return errors.New("nativedev's processes are started by the MPI library's launcher: drop -launcher, and give its options in -mpirun")
	case asked == launcherSrun && j.config.SSH != "":
		return errors.New("-launcher srun uses no ssh: drop -ssh or -launcher")
	case asked == launcherSSH, asked == "" && (j.config.SSH != "" || j.native() || !j.hasRemoteHost()):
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
	s.env = append(s.env, "SLURM_EXTERNAL_LAUNCHER=1", agent.EnvLines+"=1")
	j.slurm = s
	return nil
}

func newSlurmLauncher(nodes []hosts.Node) (*slurmLauncher, error) {
	allocation, err := hosts.FromSlurm(os.Getenv)
	if err != nil {
		return nil, err
	}
	if allocation == nil {
		return nil, errors.New("there is no Slurm allocation here: run mpjrun under sbatch or salloc")
	}
	s := &slurmLauncher{allocation: hosts.NewIndex(allocation), heterogeneous: allocation[len(allocation)-1].HetGroup > 0}
	for _, n := range nodes {
		if _, ok := s.allocation.Find(n.Name); !ok || n.User != "" || n.Port != 0 {
			return nil, fmt.Errorf("%s is not a node of the allocation: name its nodes as Slurm does, with no user or port", n.Target())
		}
	}
	return s, nil
}

// command returns the srun that runs the bootstrap script on h.
func (s *slurmLauncher) command(h hosts.Host) (*exec.Cmd, error) {
	path, err := exec.LookPath("srun")
	if err != nil {
		return nil, fmt.Errorf("%w: add Slurm's commands to PATH, or use -launcher ssh", err)
	}
	node, _ := s.allocation.Find(h.Name)
	args := []string{
		"--nodes=1", "--ntasks=1", "--nodelist=" + node.Spelling, "--job-name=mpjrun",
		"--overlap", "--mem=0", // share the job's CPUs and memory with the step that we may be in
		"--cpu-bind=none", "--mpi=none", "--export=ALL",
	}
	if s.heterogeneous {
		args = append(args, "--het-group="+strconv.Itoa(node.HetGroup))
	}
	cmd := exec.Command(path, append(args, "/bin/sh", "-c", "unset SLURM_EXTERNAL_LAUNCHER; "+bootstrapScript)...)
	cmd.Env = s.env
	tie(cmd)
	detach(cmd) // srun answers SIGTERM by killing its step, even if it was started with the signal ignored
	return cmd, nil
}
