package boot

import (
	"cmp"
	"os"
	"runtime"

	"github.com/mpjgo/mpj/internal/wait"
)

// shareThreads limits Go's scheduler to this process's share of a host whose
// ranks outnumber its CPUs. Threads beyond it would only take turns with other
// processes', and waking one makes a small collective three times as slow.
func (m *member) shareThreads() {
	s := m.setup
	cpus, local := cmp.Or(s.CPUs, wait.CPUs()), s.Starts[s.Process+1]-s.Starts[s.Process]
	if s.HostRanks <= max(cpus, local) || os.Getenv("GOMAXPROCS") != "" {
		return
	}
	if share := (cpus*local + s.HostRanks - 1) / s.HostRanks; share < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(share)
	}
}
