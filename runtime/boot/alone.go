package boot

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

const (
	// envAlone lets a program run as one rank though it finds a launcher's variables.
	envAlone = "MPJ_ALONE"
	// inheritedMark begins the value that Main gives it, for the programs that ranks start.
	inheritedMark = "inherited-"

	useHydra      = "start it with mpjrun or MPICH's mpiexec"
	useRendezvous = "set MPJ_RENDEZVOUS to the host and port of process 0, and MPJ_SECRET"
)

// launcherVariables are those that tell a process that it is one of several, by
// being above alone: 1 for a count, and 0 for an index.
var launcherVariables = []struct {
	name             string
	alone            int
	launcher, remedy string
}{
	{"OMPI_COMM_WORLD_SIZE", 1, "Open MPI's mpirun without PMIx", useHydra + ", or build it with -tags openmpi"},
	{"PMI_SIZE", 1, "a PMI launcher that passed no PMI_FD", useHydra},
	{"SLURM_STEP_NUM_TASKS", 1, "srun without PMI", "use srun --mpi=pmix or --mpi=pmi2"},
	{"PALS_LOCAL_SIZE", 1, "Cray's PALS", useHydra},
	{"MV2_COMM_WORLD_SIZE", 1, "MVAPICH's launcher", useHydra},
	{"MPJ_COUNT", 1, "a launcher that named no rendezvous", useRendezvous},
	{"MPJ_INDEX", 0, "a launcher that named no rendezvous", useRendezvous},
	{"PALS_RANKID", 0, "Cray's PALS", useHydra},
	{"PMIX_RANK", 0, "a launcher", useHydra},
	{"PMI_ID", 0, "a launcher", useHydra},
	{"PMI_RANK", 0, "a launcher", useHydra},
}

// foreignLauncher returns an error if this process is one of several that a
// launcher started in a way that we cannot join.
func foreignLauncher() error {
	for _, v := range launcherVariables {
		text := strings.TrimSpace(os.Getenv(v.name))
		if n, err := strconv.Atoi(text); n > v.alone || err != nil && text != "" {
			return fmt.Errorf("this program was started by %s (%s=%s), whose job it cannot join: %s", v.launcher, v.name, text, v.remedy)
		}
	}
	return nil
}

// launcherDigest changes when another launcher, or another run of one, starts a process.
func launcherDigest() string {
	var values []string
	for _, name := range []string{envPMI, envPMIPort, "PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID", "PALS_APID"} {
		values = append(values, os.Getenv(name))
	}
	for _, v := range launcherVariables {
		values = append(values, os.Getenv(v.name))
	}
	return fmt.Sprintf("%s%.8x", inheritedMark, sha256.Sum256(fmt.Appendf(nil, "%q", values)))
}

// forgetLaunchers keeps a program that a rank starts from taking itself for a part of this job.
func forgetLaunchers() {
	for _, name := range []string{control.EnvPipes, envRendezvous, envSecret, envPMI, envPMIPort, control.EnvNative, control.EnvReceipt} {
		os.Unsetenv(name)
	}
	if os.Getenv(envAlone) == "" {
		os.Setenv(envAlone, launcherDigest())
	}
}

// noticeNewLauncher undoes forgetLaunchers in a process that a rank started through a launcher of its own.
func noticeNewLauncher() {
	if value := os.Getenv(envAlone); strings.HasPrefix(value, inheritedMark) && value != launcherDigest() {
		os.Unsetenv(envAlone)
	}
}
