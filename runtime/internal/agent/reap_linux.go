package agent

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A container's first process becomes the parent of every orphan in it, and must reap
// them. Waiting for any child would steal the statuses that os/exec waits for. But Linux
// lists children by thread, and gives orphans to the main thread. So that thread is kept
// for the main goroutine, which starts no process once it has called ReapOrphans.
func init() {
	if os.Getpid() == 1 {
		runtime.LockOSThread()
	}
}

// ReapOrphans starts reaping, if this is the main goroutine of process 1.
func ReapOrphans() {
	// If /proc is that of another PID namespace, its numbers are not ours.
	if self, _ := os.Readlink("/proc/self"); syscall.Gettid() != 1 || self != "1" {
		return
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	own := mainThreadChildren() // the program started these before Main, and may wait for them
	go func() {
		for range exits {
			children := mainThreadChildren()
			own = slices.DeleteFunc(own, func(pid int) bool { return !slices.Contains(children, pid) })
			for _, pid := range children {
				if !slices.Contains(own, pid) {
					_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // one that still runs will signal again
				}
			}
		}
	}()
}

func mainThreadChildren() (pids []int) {
	list, _ := os.ReadFile("/proc/1/task/1/children") // without it, nothing is reaped
	for field := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
