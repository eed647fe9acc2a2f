package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// An openMPI starts jobs with one release's mpirun.
type openMPI struct {
	testenv.Library
	host  *netns.Host
	flags []string
}

func eachOpenMPI(t *testing.T, test func(*testing.T, openMPI)) {
	t.Parallel()
	for _, library := range testenv.Libraries() {
		if library.Tag == "openmpi" {
			t.Run(library.Name, func(t *testing.T) {
				t.Parallel()
				library.Need(t)
				test(t, openMPI{Library: library})
			})
		}
	}
}

// start runs three processes of a program, with the variables in env set or, behind -u, unset.
func (o openMPI) start(t *testing.T, env string, program ...string) *job {
	t.Helper()
	args := slices.Concat(o.flags, []string{"-n", "3", "env"}, strings.Fields(env), program)
	return start(t, withEnv(o.host.Command(o.Launcher, args...), append(o.Env, "TMPDIR="+o.host.Home)...))
}

// encodings holds what makes the client use each one, by hiding the newer.
var encodings = map[string]string{
	"v41": "",
	"v4":  "-u PMIX_SERVER_URI41",
	"v3":  "-u PMIX_SERVER_URI41 -u PMIX_SERVER_URI4",
	"v21": "-u PMIX_SERVER_URI41 -u PMIX_SERVER_URI4 -u PMIX_SERVER_URI3",
}

func TestPMIx(t *testing.T) {
	eachOpenMPI(t, func(t *testing.T, o openMPI) {
		o.host = netns.New(t, 1).Head
		o.start(t, "MPJ_RANKS=2 SLURM_STEP_NUM_TASKS=3", app, "ring").ends(0, "").prints(ringLines(6)...)
		o.start(t, encodings["v3"], app, "spawn").ends(0, "").prints("0 got 0", "0 got 0", "0 got 0")
	})
}

func TestPMIxFailures(t *testing.T) {
	testenv.Long(t)
	eachOpenMPI(t, func(t *testing.T, o openMPI) {
		o.host = netns.New(t, 1).Head
		t.Run("statuses", func(t *testing.T) {
			t.Parallel()
			o.start(t, "", app, "fail", "abort", "7").ends(7, `(?s).*mpj: rank 2 on head called Abort with code 7.*`).printed("unblocked", 2)
			o.start(t, "", app, "fail", "exit", "9").ends(9, `(?s).*`)
			o.start(t, "MPJ_RANKS=none", app, "ring").ends(1, `(?s).*mpj: MPJ_RANKS=.*`)
		})
		for _, encoding := range []string{"v41", "v3"} {
			t.Run("a frozen process/"+encoding, func(t *testing.T) {
				t.Parallel()
				j := o.start(t, encodings[encoding]+" MPJ_HEARTBEAT=2s", app, "block")
				pids := j.ready(3)
				j.signal(pids[1], syscall.SIGSTOP)
				j.ends(1, `(?s).*mpj: process 1 \(rank 1\) on head has been silent.*`).noSurvivors(pids)
			})
		}
		t.Run("ranks save their state", func(t *testing.T) {
			t.Parallel()
			j := o.start(t, "MPJ_GRACE=50s", app, "save")
			for _, pid := range j.ready(3) {
				j.signal(pid, syscall.SIGTERM)
			}
			j.ends(1, `(?s).*mpj: rank 0 on head failed: stopped.*`).printed("saved", 3)
		})
		t.Run("mpirun is killed", func(t *testing.T) {
			t.Parallel()
			j := o.start(t, "", app, "block")
			pids := j.ready(3)
			j.signal(j.cmd.Process.Pid, syscall.SIGKILL)
			j.noSurvivors(pids)
		})
	})
}

func TestPMIxOnTwoHosts(t *testing.T) {
	testenv.Long(t)
	hello := filepath.Join(t.TempDir(), "hello")
	start(t, withEnv(exec.Command("go", "build", "-o", hello, "../../examples/hello"), "CGO_ENABLED=0")).ends(0, "")
	eachOpenMPI(t, func(t *testing.T, o openMPI) {
		c := newCluster(t, 2)
		o.host = c.Hosts[0]
		agent := "plm_rsh_agent"
		if o.Conda {
			agent = "plm_ssh_agent"
			o.flags = []string{"--prefix", filepath.Dir(filepath.Dir(o.Launcher))}
		}
		o.Env = append(o.Env, "OMPI_MCA_"+agent+"="+c.ssh, "PRTE_MCA_"+agent+"="+c.ssh)
		o.flags = append(o.flags, "--host", c.Hosts[0].Addr(0)+":2,"+c.Hosts[1].Addr(0)+":2", "--map-by", "node")
		var want []string
		for rank := range 3 {
			want = append(want, fmt.Sprintf("hello from rank %d of 3, who heard from rank %d", rank, (rank+2)%3))
		}
		for name, env := range encodings {
			// mpirun races with the ssh that it starts, and warns if it loses.
			t.Run(name, func(t *testing.T) { o.start(t, env, hello).ends(0, "(.*Warning: setpgid.*)?").prints(want...) })
		}
		o.start(t, "", app, "sleep", "fail").ends(1, `(?s).*mpj: rank 1 on node1 failed: boom.*`)

		o.flags = nil
		o.Env = append(o.Env, "PMIX_MCA_bfrops_base_default_type=2") // items name their types
		for _, name := range []string{"v41", "v3"} {
			t.Run("described/"+name, func(t *testing.T) { o.start(t, encodings[name], hello).ends(0, "").prints(want...) })
		}
	})
}
