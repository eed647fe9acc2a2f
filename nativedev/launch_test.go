//go:build linux

package nativedev_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

func TestMpjrunBuildsTheExample(t *testing.T) {
	testenv.Long(t)
	onEach(t, func(t *testing.T, l library) {
		args := []string{"-np", "3", "-dev", "native", "-x", "LD_DEBUG=libs", "../examples/nativecomm"}
		if !l.Conda { // an activated environment needs no flag, though Debian's libraries are there too
			args = append([]string{"-mpi", l.Tag}, args...)
		}
		cmd := l.command(t, nil, mpjrun(t), args...)
		loaded := map[string]string{"openmpi": "/libmpi.so.40", "mpich": "/libmpich.so.12"}[l.Name]
		if l.Conda {
			loaded = l.Name + "/lib/libmpi.so"
		}
		expect(t, cmd, 0, "half 0: C summed 2 ranks to 1", "half 1: C summed 1 ranks to 0", loaded)
	})
}

func TestMpjrunPassesOnItsSettings(t *testing.T) {
	onEach(t, func(t *testing.T, l library) {
		cmd := l.command(t, nil, mpjrun(t), "-np", "3", "-net", "nativedev", "-instances", "2", "-x", `WORD=a 'b' $c`, l.spmd(t), "report")
		cmd.Stdin = strings.NewReader("in")
		expect(t, cmd, 0, fmt.Sprintf(`rank=0/3 native=false word="a 'b' $c" input="in" cpus=%d`, runtime.NumCPU()), "rank=1/3", "rank=2/3")
	})
}

func TestNativeUnderHybdevInOneProcess(t *testing.T) {
	onDebians(t, func(t *testing.T, l library) {
		expect(t, l.command(t, nil, mpjrun(t), "-np", "1", "-dev", "hybdev", "-net", "nativedev", l.spmd(t), "report"), 0, "rank=0/1 native=true")
		expect(t, l.command(t, nil, mpjrun(t), "-np", "3", "-dev", "hybdev", "-net", "nativedev", l.spmd(t), "alone"), 0, "rank 2 has a native communicator")
	})
}

// Each rank's C code prints half a line, and has an exit handler that prints too.
func TestStatusAndOutputOfC(t *testing.T) {
	onEach(t, func(t *testing.T, l library) {
		for _, c := range []struct {
			scenario string
			status   int
			atExit   string
		}{{"success", 0, "C's exit handler"}, {"error", 1, "C's exit handler"}, {"abort", 7, ""}, {"stuck", 7, ""}} {
			if c.status == 7 && !testenv.IsLong() {
				continue
			}
			t.Run(c.scenario, func(t *testing.T) {
				t.Parallel()
				// Open MPI gives each process a terminal, where C would flush whole lines by itself.
				cmd := l.command(t, []string{"PRINT_FROM_C=1"}, l.Launcher, "-n", "2", l.spmd(t), c.scenario)
				if c.status == 7 { // the launcher may kill the other process before it has heard of the abort
					expect(t, cmd, c.status, "C on rank 1;")
					return
				}
				expect(t, cmd, c.status, "C on rank 0;", "C on rank 1;", c.atExit)
			})
		}
	})
}

// Open MPI's launcher kills the other processes once one has exited with a failure.
func TestOutputOfCInAProcessThatExitsLast(t *testing.T) {
	testenv.Long(t)
	onEach(t, func(t *testing.T, l library) {
		cmd := l.command(t, []string{"PRINT_FROM_C=1", "SLOW_EXIT=1"}, l.Launcher, "-n", "2", l.spmd(t), "error")
		expect(t, cmd, 1, "C on rank 0;", "C on rank 1;")
	})
}

// Without a barrier before MPI_Finalize, about half of these jobs hang.
func TestMPICHFinalizesOverTCP(t *testing.T) {
	testenv.Long(t)
	mpich.Need(t)
	for range 8 {
		expect(t, mpich.command(t, []string{"UCX_TLS=tcp,self", "MPIEXEC_TIMEOUT=30"}, mpich.Launcher, "-n", "4", mpich.spmd(t), "success"), 0)
	}
}

func TestOutputOfCOnAnotherDevice(t *testing.T) {
	mpich.Need(t)
	expect(t, mpich.command(t, []string{"PRINT_FROM_C=1"}, mpich.spmd(t), "success"), 0, "C on rank 0;", "C's exit handler")
	expect(t, mpich.command(t, []string{"PRINT_FROM_C=1"}, mpich.spmd(t), "error"), 1, "C on rank 0;")
}

func TestUnderTheLibrarysLauncher(t *testing.T) {
	onEach(t, func(t *testing.T, l library) {
		expect(t, l.command(t, nil, l.Launcher, "-n", "2", l.spmd(t), "report"), 0, "rank=0/2 native=true", "rank=1/2 native=true")
		expect(t, l.command(t, []string{"MPJ_RANKS=2"}, l.Launcher, "-n", "2", l.spmd(t), "report"), 0, "rank=3/4 native=false")
		expect(t, l.command(t, []string{"MPJ_DEV=niodev"}, l.Launcher, "-n", "2", l.spmd(t), "report"), 0, "rank=1/2 native=false")
		expect(t, l.command(t, nil, l.spmd(t), "report"), 0, "rank=0/1 native=false")
		expect(t, l.command(t, []string{"MPJ_DEV=nativedev"}, l.spmd(t), "report"), 0, "rank=0/1 native=true")
	})
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	l := openMPI
	run := func(env []string, args ...string) *exec.Cmd {
		return l.command(t, env, mpjrun(t), append([]string{"-dev", "nativedev"}, args...)...)
	}
	nothing := []string{"PKG_CONFIG_LIBDIR=" + t.TempDir(), "PKG_CONFIG_PATH=", "PATH=/usr/bin"}
	expect(t, run(nothing, "../examples/nativecomm"), 2, "finds no MPI library", "libopenmpi-dev", "libmpich-dev")
	expect(t, run(nothing, "-mpi", "mpich", "../examples/nativecomm"), 2, "install MPICH")
	expect(t, run(nil, "-mpi", "lam", "../examples/nativecomm"), 2, "choose openmpi or mpich")
	expect(t, run(nil, mpjrun(t)), 2, "built without nativedev", "-tags openmpi")
	expect(t, run(nil, "-tls", "true"), 2, "drop -tls")
	expect(t, run(nil, "-files", ".", "true"), 2, "drop -files")
	expect(t, run(nil, "true", ":", "false"), 2, "another program")
	expect(t, l.command(t, nil, mpjrun(t), "-mpi", "mpich", "true"), 2, "add -dev nativedev")
	mpich.Need(t)
	expect(t, run(nil, "-mpi", "openmpi", mpich.spmd(t)), 2, "was built for MPICH")
	expect(t, run([]string{"PATH=" + t.TempDir()}, mpich.spmd(t)), 2, "cannot find MPICH's launcher")
	openMPI.Need(t)
	expect(t, l.command(t, nil, openMPI.Launcher, "-n", "2", mpich.spmd(t), "report"), -1, "use the mpirun of the library")
}

func TestFailuresEndTheJob(t *testing.T) {
	testenv.Long(t)
	onEach(t, func(t *testing.T, l library) {
		t.Run("before joining", func(t *testing.T) { // which the other processes cannot see
			t.Parallel()
			expect(t, l.command(t, nil, mpjrun(t), "-np", "2", "-dev", "nativedev", "-mpi", l.Tag, "-timeout", "30s",
				"sh", "-c", `[ "$PMI_RANK$OMPI_COMM_WORLD_RANK" = 1 ] && sleep 0.5 || exec "$0" report`, l.spmd(t)), -1, "exit")
		})
		for _, c := range []struct {
			scenario, text string
			status         int
		}{
			{"error", "failed: on purpose", 1},
			{"panic", "nil pointer dereference", 2},
			{"abort", "called Abort with code 7", 7},
			{"stuck", "called Abort with code 7", 7},
			{"broken", "the native collective: ", 1},
			{"exit", "", -1},
			{"killed", "signal 9", -1},
			{"hang", "timed out", 124},
		} {
			t.Run(c.scenario, func(t *testing.T) {
				t.Parallel()
				limit := map[bool]string{true: "1s", false: "60s"}[c.status == 124]
				expect(t, l.command(t, nil, mpjrun(t), "-np", "3", "-dev", "nativedev", "-timeout", limit, l.spmd(t), c.scenario), c.status, c.text)
			})
		}
	})
}

func TestNoProcessOutlivesMpjrun(t *testing.T) {
	testenv.Long(t)
	onEach(t, func(t *testing.T, l library) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
			cmd := l.command(t, nil, mpjrun(t), "-np", "2", "-dev", "nativedev", l.spmd(t), "hang")
			stdout, err := cmd.StdoutPipe()
			if err != nil || cmd.Start() != nil {
				t.Fatal("mpjrun does not start")
			}
			var pids [2]int
			if _, err := fmt.Fscanf(bufio.NewReader(stdout), "pid %d\npid %d\n", &pids[0], &pids[1]); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Process.Signal(signal); err != nil || cmd.Wait() == nil {
				t.Fatalf("%v did not fail mpjrun: %v", signal, err)
			}
			for deadline := time.Now().Add(20 * time.Second); runs(pids[0]) || runs(pids[1]); time.Sleep(20 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("processes %v survive %v", pids, signal)
				}
			}
		}
	})
}

func runs(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestAcrossHosts(t *testing.T) {
	testenv.Long(t)
	onEach(t, func(t *testing.T, l library) {
		c := netns.New(t, 2)
		cmd := c.Head.Command(mpjrun(t), "-dev", "nativedev", "-timeout", "60s", "-ssh", c.SSH(t), "-host", "node0:2,node1:1",
			"-x", "WORD=a b", "-mpirun", l.Launcher+map[string]string{"mpich": " -localhost " + c.Head.Addr(0)}[l.Tag], l.spmd(t), "report")
		cmd.Env = slices.Concat(cmd.Environ(), l.Env, []string{"OMPI_MCA_btl=self,tcp", "UCX_TLS=tcp,self", "HYDRA_IFACE=eth0"})
		out := expect(t, cmd, 0)
		for rank, host := range []string{"node0", "node0", "node1"} {
			if want := fmt.Sprintf(`rank=%d/3 native=true word="a b" input="" cpus=%d host=%s`, rank, runtime.NumCPU(), host); !strings.Contains(out, want) {
				t.Errorf("the output lacks %s\n%s", want, out)
			}
		}
	})
}
