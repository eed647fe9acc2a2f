package launch

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// tieLauncher has a library's launcher end its job if we die. It reports whether
// the launcher shares our place in a terminal's foreground, and so gets Ctrl-C itself.
func tieLauncher(cmd *exec.Cmd) bool {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetUint32(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == syscall.Getpgrp() && isTerminal(os.Stdin)
}
