package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A library is an implementation of MPI, with its launcher.
type library string

const (
	mpjGo   library = "MPJ Go"
	openMPI library = "Open MPI"
	oshmem  library = "OpenSHMEM" // Open MPI's
	mpich   library = "MPICH"
	express library = "MPJ Express"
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

// A job is one way to start one program.
type job struct {
	binary
	np     int
	fabric fabric
	flags  string // more for the launcher
}

// A binary is a program as built for a library.
type binary struct {
	program string
	lib     library
	native  bool // the Go program on nativedev, in place of the library's twin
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

func (b binary) isOurs() bool { return b.lib == mpjGo || b.native }

func (b binary) column() string {
	if b.native {
		return "nativedev"
	}
	return string(b.lib)
}

func (b binary) String() string {
	if b.native {
		return "nativedev on " + string(b.lib)
	}
	return string(b.lib)
}

func (j job) String() string {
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
	case openMPI, oshmem:
		line = l.openMPILine(j)
	case mpich:
		line = mpichLine(j)
	case express:
		line = []string{"java", "-jar", filepath.Join(path, "lib", "starter.jar"), "-cp", path}
		path = "Osu"
	}
	line = slices.Concat(line, strings.Fields(j.flags), []string{"-np", np, path}, args)

	var cmd *exec.Cmd
	if j.fabric == hosts {
		cmd = l.cluster.Head.Command(line[0], line[1:]...)
	} else {
		cmd = exec.Command(line[0], line[1:]...)
	}
	cmd.Dir = l.dir
	cmd.Env = append(cmd.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	switch {
	case j.lib == express:
		cmd.Env = append(cmd.Env, "MPJ_HOME="+l.built[j.binary].path)
	case j.lib == mpich && j.fabric == tcp:
		cmd.Env = append(cmd.Env, "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "MPIR_CVAR_NOLOCAL=1",
			"UCX_TCP_TX_SEG_SIZE=256k", "UCX_TCP_RX_SEG_SIZE=256k", "UCX_RNDV_THRESH=256k")
	case j.lib == mpich, j.lib == oshmem:
		cmd.Env = append(cmd.Env, "UCX_TLS=sm,self")
	}
	return cmd
}

func (l *lab) mpjrunLine(j job) []string {
	line := append([]string{l.launcher}, strings.Fields(l.mpjrun)...)
	switch j.fabric {
	case tcp:
		return append(line, "-dev", "niodev")
	case hosts:
		return append(line, "-ssh", l.ssh, "-host", l.hostList(j.np))
	}
	return line
}

func (l *lab) openMPILine(j job) []string {
	line := []string{tool("mpiexec", openMPI), "--oversubscribe"}
	mca := func(name, value string) {
		if !slices.Contains(strings.Fields(j.flags), name) { // Open MPI refuses a setting given twice
			line = append(line, "--mca", name, value)
		}
	}
	iface := "lo"
	if j.fabric == hosts {
		iface = "eth0"
		line = append(line, "--host", l.hostList(j.np))
		mca("plm_rsh_agent", l.ssh)
		mca("plm_rsh_no_tree_spawn", "1")
	}
	mca("oob_tcp_if_include", iface)
	mca("btl_tcp_if_include", iface)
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

func mpichLine(j job) []string {
	line := []string{tool("mpiexec", mpich), "-iface", "lo"}
	if j.crowded() {
		return line
	}
	return append(line, "-bind-to", "core")
}

// tags holds each library's build tag, which is also the suffix of its tools in Debian.
var tags = map[library]string{openMPI: "openmpi", mpich: "mpich"}

func tool(name string, lib library) string { return name + "." + tags[lib] }
