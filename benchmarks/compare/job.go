package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/testenv"
)

// A library is an implementation of MPI, with its launcher.
type library string

const (
	mpjGo    library = "MPJ Go"
	openMPI  library = "Open MPI"
	oshmem   library = "OpenSHMEM" // Open MPI's
	mpich    library = "MPICH"
	openMPI5 library = "Open MPI 5" // conda-forge's, as are the next three
	mpich5   library = "MPICH 5"
	intelMPI library = "Intel MPI"
	mvapich  library = "MVAPICH"
	express  library = "MPJ Express"
)

// A fabric is what a job's messages travel through.
type fabric string

const (
	memory fabric = "memory"
	tcp    fabric = "TCP"
	hosts  fabric = "2 hosts"
)

// The programs, as folders of benchmarks/. One that speaks osu's arguments and
// output needs only a name here, with its twin in its folder c/.
const (
	osu = "osu"
	nas = "nas"
)

// mpjrun is the program in cmd/.
const mpjrun = "mpjrun"

// A job is one way to start one program.
type job struct {
	binary
	np     int
	fabric fabric
	flags  string // more for the launcher
	mixed  bool   // the Go program runs under MainMixed
}

// A binary is a program as built for a library.
type binary struct {
	program string
	lib     library
	native  bool // the Go program on nativedev, in place of the library's twin
	other   bool // built on the checkout that -against names
}

func ours(np int, f fabric) job { return peer(mpjGo, np, f) }

func peer(lib library, np int, f fabric) job {
	return job{binary: binary{program: osu, lib: lib}, np: np, fabric: f}
}

func (j job) with(flags string) job {
	j.flags = flags
	return j
}

// inGo returns the job with our program on nativedev, under the same launcher and settings.
func (j job) inGo() job {
	j.native = true
	return j
}

// inGoMixed is inGo under MainMixed.
func (j job) inGoMixed() job {
	j.mixed = true
	return j.inGo()
}

func (b binary) isOurs() bool { return b.lib == mpjGo || b.native }

func (b binary) column() string {
	if b.native {
		return "nativedev"
	}
	return string(b.lib)
}

func (b binary) String() string {
	if b.other {
		b.other = false
		return "the other " + b.String()
	}
	if b.native {
		return "nativedev on " + string(b.lib)
	}
	return string(b.lib)
}

func (j job) String() string {
	if j.mixed {
		j.flags += " under MainMixed"
	}
	return strings.TrimSpace(fmt.Sprintf("%v, %d ranks, %s %s", j.binary, j.np, j.fabric, j.flags))
}

func (j job) crowded() bool { return j.np > runtime.NumCPU() }

// command returns the launcher's command line for a job, on its best settings.
// On one host everything stays on loopback.
func (l *lab) command(j job, args ...string) *exec.Cmd {
	np, path := strconv.Itoa(j.np), l.built[j.binary].path
	var line []string
	switch j.lib {
	case mpjGo:
		line = l.mpjrunLine(j)
	case openMPI, openMPI5, oshmem:
		line = l.openMPILine(j)
	case mpich, mpich5, mvapich:
		line = l.mpichLine(j)
	case intelMPI: // it binds by itself
		line = []string{installed[j.lib].Launcher, "-launcher", "fork", "-hosts", "127.0.0.1"}
	case express:
		line = []string{"java", "-jar", filepath.Join(path, "lib", "starter.jar"), "-cp", path}
		path = "Osu"
	}
	if j.mixed {
		args = append([]string{"-mixed"}, args...)
	}
	line = slices.Concat(line, strings.Fields(j.flags), []string{"-np", np, path}, args)

	var cmd *exec.Cmd
	if j.fabric == hosts {
		cmd = l.cluster.Head.Command(line[0], line[1:]...)
	} else {
		cmd = exec.Command(line[0], line[1:]...)
	}
	cmd.Dir = l.dir
	cmd.Env = append(cmd.Environ(), installed[j.lib].Env...)
	if j.fabric == hosts {
		cmd.Env = append(cmd.Env, "HYDRA_IFACE=eth0")
	}
	switch {
	case j.lib == express:
		cmd.Env = append(cmd.Env, "MPJ_HOME="+l.built[j.binary].path)
	case (j.lib == mpich || j.lib == mpich5) && j.fabric != memory:
		if j.fabric == tcp {
			cmd.Env = append(cmd.Env, "MPIR_CVAR_NOLOCAL=1")
		}
		cmd.Env = append(cmd.Env, "UCX_TLS=tcp,self", "UCX_NET_DEVICES="+j.iface(), "FI_PROVIDER=tcp", "FI_TCP_IFACE="+j.iface(),
			"UCX_TCP_TX_SEG_SIZE=256k", "UCX_TCP_RX_SEG_SIZE=256k", "UCX_RNDV_THRESH=256k")
	case j.lib == oshmem:
		cmd.Env = append(cmd.Env, "UCX_TLS=sm,self")
	}
	return cmd
}

func (l *lab) mpjrunLine(j job) []string {
	line := []string{l.built[launcherOf(j.binary)].path}
	if j.fabric != tcp && !strings.Contains(l.mpjrun, "-dev") {
		// A row must not change its placement because the source is edited, or belongs to another checkout.
		line = append(line, "-instances", "1")
	}
	line = append(line, strings.Fields(l.mpjrun)...)
	switch j.fabric {
	case tcp:
		return append(line, "-dev", "niodev")
	case hosts:
		return append(line, "-ssh", l.ssh, "-host", l.hostList(j.np))
	}
	return line
}

func (l *lab) openMPILine(j job) []string {
	line := []string{installed[j.lib].Launcher, "--oversubscribe"}
	mca := func(name, value string) {
		if !slices.Contains(strings.Fields(j.flags), name) { // Open MPI refuses a setting given twice
			line = append(line, "--mca", name, value)
		}
	}
	if j.fabric == hosts {
		line = append(line, "--host", l.hostList(j.np))
	}
	switch {
	case j.lib != openMPI5 && j.fabric == hosts:
		mca("plm_rsh_agent", l.ssh)
		mca("plm_rsh_no_tree_spawn", "1")
		fallthrough
	case j.lib != openMPI5:
		mca("oob_tcp_if_include", j.iface())
	case j.fabric == hosts:
		line = append(line, "--prtemca", "plm_ssh_agent", l.ssh, "--prtemca", "plm_ssh_no_tree_spawn", "1")
	}
	mca("btl_tcp_if_include", j.iface())
	mca("btl_tcp_eager_limit", "262144")
	mca("pml", "ob1")
	mca("btl", map[fabric]string{memory: "self,vader", tcp: "self,tcp", hosts: "self,vader,tcp"}[j.fabric])
	if j.crowded() {
		mca("mpi_yield_when_idle", "1")
	}
	if j.crowded() || j.fabric == hosts { // the two hosts would bind to the same cores
		return append(line, "--bind-to", "none")
	}
	return append(line, "--bind-to", "core")
}

func (l *lab) mpichLine(j job) []string {
	line := []string{installed[j.lib].Launcher}
	if j.fabric == hosts {
		return append(line, "-launcher", "ssh", "-launcher-exec", l.ssh, "-hosts", l.hostList(j.np))
	}
	if line = append(line, "-iface", "lo"); j.crowded() {
		return line
	}
	return append(line, "-bind-to", "core")
}

// iface returns the interface for a job's sockets.
func (j job) iface() string {
	if j.fabric == hosts {
		return "eth0"
	}
	return "lo"
}

// installed says where each peer's tools are, and what environment they need.
var installed = func() map[library]testenv.Library {
	all := testenv.Libraries()
	intel := testenv.CondaLibrary("impi_rt", "2021.17", []string{"I_MPI_FABRICS=shm", "I_MPI_HYDRA_IFACE=lo"})
	intel.Env = append(intel.Env, "I_MPI_ROOT="+intel.Prefix)
	intel.Compiler = all[1].Compiler // it has no header, but MPICH's ABI
	return map[library]testenv.Library{
		openMPI: all[0], oshmem: all[0], mpich: all[1], openMPI5: all[2], mpich5: all[3],
		intelMPI: intel, mvapich: testenv.CondaLibrary("mvapich", "4.1", all[1].Env),
	}
}()
