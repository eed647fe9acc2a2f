package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// envConda names the folder that holds conda-forge's libraries, each in an
// environment named as the library is. .ci/run installs them.
const envConda = "MPJ_TEST_CONDA"

// A Library is an installation of an MPI.
type Library struct {
	// Name is openmpi or mpich for Debian's, and has the version for conda-forge's.
	Name string
	// Tag is the build tag that links it.
	Tag string
	// Conda says that it is conda-forge's.
	Conda bool
	// Prefix and Version are set only for those.
	Prefix, Version string
	// Launcher and Compiler are its mpiexec and mpicc.
	Launcher, Compiler string
	// Env is what to add to the environment of both. It keeps a job on shared
	// memory, and lets it run as root and on few CPUs. The launcher still
	// listens on every interface, so start it in a network namespace.
	Env []string
	// BuildEnv is what to add to the environment of a go build with Tag.
	BuildEnv []string
}

// Libraries returns the four that CI has, installed here or not: Debian's Open
// MPI and MPICH, and then conda-forge's.
func Libraries() []Library {
	openMPI := []string{
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_CC=gcc",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
	}
	mpich := []string{"MPICH_CC=gcc", "UCX_TLS=sm,self", "HYDRA_IFACE=lo"}
	return []Library{
		debian("openmpi", openMPI), debian("mpich", mpich),
		CondaLibrary("openmpi", "5.0.11", openMPI), CondaLibrary("mpich", "5.0.2", mpich),
	}
}

func debian(tag string, env []string) Library {
	return Library{Name: tag, Tag: tag, Launcher: "mpiexec." + tag, Compiler: "mpicc." + tag, Env: env, BuildEnv: []string{"CGO_ENABLED=1"}}
}

// CondaLibrary returns a package of conda-forge's. Its name is taken for its build tag.
func CondaLibrary(tag, version string, env []string) Library {
	name := tag + "-" + version
	prefix := filepath.Join(os.Getenv(envConda), name)
	bin, lib := filepath.Join(prefix, "bin"), filepath.Join(prefix, "lib")
	return Library{
		Name: name, Tag: tag, Conda: true, Prefix: prefix, Version: version,
		Launcher: filepath.Join(bin, "mpiexec"), Compiler: filepath.Join(bin, "mpicc"),
		// PATH is as activating the environment leaves it.
		Env: slices.Concat(env, []string{"PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH")}),
		// These are the variables that docs/nativedev.md gives.
		BuildEnv: []string{
			"CGO_ENABLED=1", "PKG_CONFIG=true", "CGO_CPPFLAGS=-I" + filepath.Join(prefix, "include"),
			"CGO_LDFLAGS=-L" + lib + " -Wl,-rpath," + lib + " -lmpi",
		},
	}
}

// StandardABI returns conda-forge's MPICH, as a library that has MPI 5's standard ABI.
func StandardABI() Library {
	l := Libraries()[3]
	lib := filepath.Join(l.Prefix, "lib")
	l.Name, l.Tag = "mpiabi", "mpiabi"
	l.BuildEnv = []string{"CGO_ENABLED=1", "CGO_CPPFLAGS=-I" + filepath.Join(l.Prefix, "include"), "CGO_LDFLAGS=-L" + lib + " -Wl,-rpath," + lib}
	return l
}

// Python returns the command that runs conda-forge's mpi4py on the library, in place of the one that came with it.
func (l Library) Python(t testing.TB) string {
	shared := map[string]string{"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}[l.Tag]
	folder := filepath.Join(l.Prefix, "lib")
	if l.Conda && l.Tag == "mpich" {
		shared = "libmpi.so.12"
	} else if !l.Conda {
		machine, _ := exec.Command("gcc", "-print-multiarch").Output() // Need has found gcc
		folder = "/usr/lib/" + strings.TrimSpace(string(machine))
	}
	python := Program(t, filepath.Join(os.Getenv(envConda), "mpi4py-"+l.Tag, "bin", "python"))
	return "env LD_PRELOAD=" + filepath.Join(folder, shared) + " " + python
}

// Need ends the test unless the library is installed, with all that building against it takes.
func (l Library) Need(t testing.TB) {
	t.Helper()
	if l.Conda && os.Getenv(envConda) == "" {
		Missing(t, "this test needs conda-forge's %s: install it as .ci/run does, and set %s", l.Name, envConda)
	}
	for _, name := range []string{"gcc", "pkg-config", l.Launcher, l.Compiler} {
		Program(t, name)
	}
	module := map[string]string{"openmpi": "ompi", "mpich": "mpich"}[l.Tag]
	if !l.Conda && exec.Command("pkg-config", "--exists", module).Run() != nil {
		Missing(t, "this test needs the headers of %s", l.Name)
	}
}
