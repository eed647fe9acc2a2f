package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// sharesTerminal reports whether a child shares our place in a terminal's foreground, and so gets Ctrl-C itself.
func sharesTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetUint32(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == syscall.Getpgrp() && isTerminal(os.Stdin)
}
