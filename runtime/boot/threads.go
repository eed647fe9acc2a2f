package boot

import (
	"cmp"
	"os"
	"runtime"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// fitThreads sets GOMAXPROCS for the job, unless the user has.
func (m *member) fitThreads() {
	now := runtime.GOMAXPROCS(0)
	if want := threadsFor(m.setup, now); want != now && os.Getenv("GOMAXPROCS") == "" {
		wait.KeepThreads(want, 2*now)
	}
}

// threadsFor returns how many threads Go's scheduler should have in place of usual.
func threadsFor(s *control.Setup, usual int) int {
	cpus, local := cmp.Or(s.CPUs, wait.CPUs()), s.Starts[s.Process+1]-s.Starts[s.Process]
	switch {
	case s.HostRanks > max(cpus, local):
		// Threads beyond this process's share would only take turns with other processes'.
		return min(usual, (cpus*local+s.HostRanks-1)/s.HostRanks)
	case local == 1 && s.IsNative():
		// Launchers bind a process to one core. With no thread to spare, Go interrupts
		// every long call into C to hand its place on, which slows a large transfer by a fifth.
		return max(usual, 2)
	}
	return usual
}
