package launch

import (
	"os/exec"
	"syscall"
)

// tie has the kernel kill cmd if the launcher dies. The kernel watches the
// starting thread, and none of ours ends, since no goroutine exits locked to one.
func tie(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
