package netns

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// isolate starts the host's holder in new namespaces, and names the host.
func isolate(h *Host) error {
	h.holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUTS, Setpgid: true}
	if err := h.holder.Start(); err != nil {
		return err
	}
	return h.enter("uts", func() error { return unix.Sethostname([]byte(h.Name)) })
}

// Do calls f on the host's network. The sockets that it opens stay there, but
// goroutines that it starts are outside.
func (h *Host) Do(f func() error) error { return h.enter("net", f) }

func (h *Host) enter(kind string, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/" + kind)
	if err != nil {
		return err
	}
	defer home.Close()
	target, err := os.Open(h.namespace(kind))
	if err != nil {
		return err
	}
	defer target.Close()
	if err := unix.Setns(int(target.Fd()), 0); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), 0); err != nil {
			panic("netns: a thread cannot leave its host: " + err.Error())
		}
	}()
	return f()
}

// tie has the kernel kill cmd if this process dies.
func tie(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
